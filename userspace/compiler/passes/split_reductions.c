// SPDX-License-Identifier: MIT
/*
 * Cuts a few long rows into parts that can be reduced at the same time:
 *
 *	reduce(x[r, n])  ->  reduce(reduce(reshape(pad(x), [r, p, n / p])))
 *
 * The parts' results meet in a fixed order, which atomic operations would not give.
 */
#include "compiler/compose/compose.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* Fewer do not repay a second launch, and the row's other work that no longer fuses. */
#define FEWEST_PARTS 4

/* Keeps the parts of a row aligned for wide loads. */
#define PART_MULTIPLE 8

/* The fewest elements of a last axis that repay the folding of their lanes. */
#define SHORTEST_LINE 64

/* The number of parts that @node's rows should have, or NULL to leave them whole. */
static const struct bz_expr *count_parts(struct bz_exprs *exprs, const struct bz_node *node,
					 const struct bz_parallelism *parallelism)
{
	const struct bz_shape *shape = &bz_operand(node, 0)->shape;
	const struct bz_expr *length = bz_expr_int(exprs, 1), *parts;
	int64_t rows = bz_expr_range(bz_shape_elements(exprs, &node->results->shape)).high;
	int64_t width = 1, known, wanted;

	for (int axis = 0; axis < shape->rank; axis++) {
		if (node->attributes.reduced >> axis & 1) {
			length = bz_expr_mul(length, shape->dims[axis]);
			width = 1;
		} else if (!bz_expr_is(shape->dims[axis], 1)) {
			width = BZ_MIN(rows, parallelism->task_columns);
		}
	}
	/* Several rows of an unknown length are mostly a softmax's, and short. */
	if (rows < 1 || (!bz_expr_constant(length, &known) && rows > 1 && width == 1))
		return NULL;
	wanted = parallelism->tasks / ((rows - 1) / width + 1);
	parts = bz_expr_floor_div(length, bz_expr_int(exprs, parallelism->task_elements / width));
	parts = bz_expr_min(parts, bz_expr_int(exprs, wanted));
	if (bz_expr_range(parts).high < FEWEST_PARTS)
		return NULL;
	return bz_expr_max(parts, bz_expr_int(exprs, 1));
}

/* Makes two axes of @axis, the first of size @parts. What that adds is @combiner's identity. */
static struct bz_value *cut(struct bz_builder *b, struct bz_value *x, int axis,
			    const struct bz_expr *parts, enum bz_op combiner)
{
	struct bz_exprs *exprs = &b->graph->exprs;
	const struct bz_expr *part =
		bz_expr_ceil_div(x->shape.dims[axis], bz_expr_scale(parts, PART_MULTIPLE));
	const struct bz_expr *starts[BRAZE_MAX_RANK];
	struct bz_shape padded = x->shape, halves = { 0 };

	part = bz_expr_scale(part, PART_MULTIPLE);
	for (int i = 0; i < x->shape.rank; i++) {
		starts[i] = bz_expr_int(exprs, 0);
		if (i == axis)
			bz_shape_append(&halves, parts);
		bz_shape_append(&halves, i == axis ? part : x->shape.dims[i]);
	}
	padded.dims[axis] = bz_expr_mul(parts, part);
	if (!bz_shape_equal(&padded, &x->shape))
		x = bz_build_pad(b, x,
				 bz_compose_splat(b, x->dtype, &(struct bz_shape){ 0 },
						  bz_scalar_identity(combiner, x->dtype)),
				 &padded, starts);
	return bz_build_reshape(b, x, &halves);
}

/*
 * The last axis, as a bit, if the row is an unknown number of lines of a known length along it.
 * Those make parts that need no padding.
 */
static uint32_t line_axis(const struct bz_shape *shape, uint32_t reduced)
{
	int first = __builtin_ctz(reduced), last = 31 - __builtin_clz(reduced);
	int64_t size;

	if (last != shape->rank - 1 || bz_expr_constant(shape->dims[first], &size) ||
	    !bz_expr_constant(shape->dims[last], &size) || size < SHORTEST_LINE)
		return 0;
	return (1u << 31) >> __builtin_clz(reduced);
}

/* The leading axes of a row that are shorter than the parts still wanted count as parts already. */
static struct bz_value *split(struct bz_builder *b, const struct bz_node *node,
			      const void *parallelism)
{
	struct bz_exprs *exprs = &b->graph->exprs;
	enum bz_op combiner = node->attributes.combiner;
	uint32_t first = node->attributes.reduced, second = 0, line;
	const struct bz_expr *parts;
	struct bz_value *x;
	int axis;

	if (node->op != BZ_OP_REDUCE || !first || bz_operand(node, 0)->shape.rank == BRAZE_MAX_RANK)
		return NULL;
	parts = count_parts(exprs, node, parallelism);
	if (!parts)
		return NULL;
	x = bz_operand(node, 0);
	line = line_axis(&x->shape, first);
	if (line)
		return bz_build_reduce(b, combiner, bz_build_reduce(b, combiner, x, line),
				       first & ~line);
	for (;; first &= first - 1) {
		axis = __builtin_ctz(first);
		second |= 1u << axis;
		if (!(first & (first - 1)) || bz_expr_range(x->shape.dims[axis]).high >
						      PART_MULTIPLE * bz_expr_range(parts).high)
			break;
		parts = bz_expr_ceil_div(parts,
					 bz_expr_max(x->shape.dims[axis], bz_expr_int(exprs, 1)));
	}
	if (bz_expr_range(parts).high > 1) {
		x = cut(b, x, axis, parts, combiner);
		first <<= 1;
	} else {
		second &= ~(1u << axis);
	}
	return bz_build_reduce(b, combiner, bz_build_reduce(b, combiner, x, first), second);
}

bool bz_pass_split_reductions(struct bz_graph *graph, const struct bz_target *target)
{
	return bz_rewrite_with(graph, split, &target->parallelism);
}
