// SPDX-License-Identifier: MIT
/*
 * Turns the contractions that a register tile does not suit into a sum of products, which fuses
 * like any other reduction:
 *
 *	contract(x[m, k], y[k, n])  ->  reduce(add, mul(x[m, k, *], y[*, k, n]), axis 1)
 *
 * These are the ones on integers other than an int8 matmul, those with one column, and those with
 * one row whose B would have to be packed on every run only to be read once. A target that
 * prepacks nothing keeps those with one row whose B is one large matrix, for its GEMV.
 *
 * An int8 matmul that stays has its K padded to whole steps of the tile.
 */
#include "compiler/compose/block_matmul.h"
#include "compiler/eval/known.h"
#include "compiler/ir/block_contract.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* A GEMV needs at least so many columns and weights. A longer K is split as a reduction. */
#define GEMV_COLUMNS 64
#define GEMV_WEIGHTS 4096
#define GEMV_DEPTH 65536

static bool has_rows(const struct bz_value *x, const struct bz_value *y)
{
	for (int row = y->shape.rank - 2; row < x->shape.rank - 1; row++)
		if (!bz_expr_is(x->shape.dims[row], 1))
			return true;
	return false;
}

static bool suits_gemv(const struct bz_value *y)
{
	const struct bz_expr *const *dims = y->shape.dims + y->shape.rank - 2;
	double depth = bz_expr_estimate(dims[0]), columns = bz_expr_estimate(dims[1]);

	for (const struct bz_expr *const *batch = y->shape.dims; batch < dims; batch++)
		if (!bz_expr_is(*batch, 1))
			return false;
	return columns >= GEMV_COLUMNS && depth * columns >= GEMV_WEIGHTS &&
	       bz_expr_range(dims[0]).high <= GEMV_DEPTH;
}

static bool suits_tile(const struct bz_node *node, const struct bz_target *target)
{
	const struct bz_value *x = bz_operand(node, 0), *y = bz_operand(node, 1);

	if ((x->dtype != BRAZE_FLOAT32 && x->dtype != BRAZE_FLOAT64 &&
	     !bz_multiplies_bytes(node)) ||
	    bz_expr_is(y->shape.dims[y->shape.rank - 1], 1))
		return false;
	return has_rows(x, y) || (target->prepacks_weights ? bz_views_constant(y) : suits_gemv(y));
}

static struct bz_value *sum_of_products(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *x = bz_compose_cast(b, bz_operand(node, 0), node->results->dtype);
	struct bz_value *y = bz_compose_cast(b, bz_operand(node, 1), node->results->dtype);
	int batch = y->shape.rank - 2, depth = x->shape.rank - 1;
	struct bz_shape space = x->shape;

	bz_shape_append(&space, y->shape.dims[batch + 1]);

	x = bz_compose_spread(b, x, &space, 1u << (depth + 1));
	y = bz_compose_spread(b, y, &space, (1u << depth) - (1u << batch));
	return bz_build_reduce(b, BZ_OP_ADD, bz_build_binary(b, BZ_OP_MUL, x, y), 1u << depth);
}

static struct bz_value *in_whole_steps(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	const struct bz_expr *zero = bz_expr_int(&b->graph->exprs, 0), *size;
	int last = x->shape.rank - 1;

	size = bz_expr_ceil_div(x->shape.dims[last], bz_expr_int(zero->pool, BZ_INT8_PER_STEP));
	size = bz_expr_scale(size, BZ_INT8_PER_STEP);
	if (size == x->shape.dims[last])
		return NULL;
	x = bz_compose_pad_axis(b, x, last, zero, size, (union bz_scalar){ 0 });
	y = bz_compose_pad_axis(b, y, y->shape.rank - 2, zero, size, (union bz_scalar){ 0 });
	return bz_build_byte_product(b, x, y);
}

static struct bz_value *expand(struct bz_builder *b, const struct bz_node *node, const void *target)
{
	if (node->op != BZ_OP_CONTRACT)
		return NULL;
	if (!suits_tile(node, target))
		return sum_of_products(b, node);
	return bz_multiplies_bytes(node) ?
		       in_whole_steps(b, bz_operand(node, 0), bz_operand(node, 1)) :
		       NULL;
}

/* The tile takes groups of whole vectors, and at least four bytes of fields at a time. */
static struct bz_value *expand_blocks(struct bz_builder *b, const struct bz_node *node,
				      const void *context)
{
	const struct bz_target *target = context;
	int64_t group;

	if (!bz_op_contracts_blocks(node->op))
		return NULL;
	group = bz_block_layout_of(node).group;
	if ((group == BZ_GROUP_ELEMENTS || group == BZ_GROUP_ELEMENTS / 2) &&
	    !bz_expr_is(bz_shape_elements(&b->graph->exprs, &node->results->shape), 0) &&
	    !bz_expr_is(bz_operand(node, BZ_BLOCK_FIELDS)->shape.dims[0], 1))
		return node->op == BZ_OP_BLOCK_CONTRACT || target->has_block_int8 ?
			       NULL :
			       bz_round_before_block_contract(b, node);
	return bz_expand_block_contract(b, node);
}

bool bz_pass_expand_blocks(struct bz_graph *graph, const struct bz_target *target)
{
	return bz_rewrite_with(graph, expand_blocks, target);
}

bool bz_pass_expand_contract(struct bz_graph *graph, const struct bz_target *target)
{
	return bz_rewrite_with(graph, expand, target);
}
