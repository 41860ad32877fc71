// SPDX-License-Identifier: MIT
#include "compiler/ir/verify.h"

#include "base/error.h"
#include "compiler/ir/block_contract.h"
#include "compiler/ir/control.h"

struct check {
	struct bz_graph *graph;
	struct bz_block *block;
	const struct bz_node *node;
	const struct bz_attributes *attributes;
	const struct bz_shape *in; /* This is the first operand's shape. */
	const struct bz_shape *out;
};

/* Raises an error such as "add of float32[2], float32[3]: @problem". */
static _Noreturn void reject(const struct check *c, const char *problem)
{
	struct bz_text text = { .arena = c->graph->arena };

	for (size_t i = 0; i < c->node->operand_count; i++) {
		const struct bz_value *operand = bz_operand(c->node, i);

		bz_text_printf(&text, "%s%s%s", i ? ", " : " of ", bz_dtypes[operand->dtype].name,
			       bz_shape_string(text.arena, &operand->shape));
	}
	bz_raise(BRAZE_ERROR_MODEL, "%s%s: %s", bz_ops[c->node->op].name, bz_text_string(&text),
		 problem);
}

static void demand(const struct check *c, bool holds, const char *problem)
{
	if (!holds)
		reject(c, problem);
}

static void require(const struct check *c, const struct bz_expr *left, enum bz_relation relation,
		    const struct bz_expr *right)
{
	bz_graph_require(c->graph, c->block,
			 (struct bz_guard){ left, relation, right, c->node->origin });
}

static void check_types(const struct check *c)
{
	const struct bz_node *node = c->node;
	enum braze_dtype result = node->results->dtype, data;
	size_t first = node->op == BZ_OP_SELECT;

	if (!node->operand_count) {
		demand(c,
		       node->op == BZ_OP_CONSTANT || node->op == BZ_OP_PROFILE ||
			       result == BRAZE_INT64,
		       "must give int64");
		return;
	}
	if (bz_multiplies_bytes(node) || bz_op_contracts_blocks(node->op))
		return;
	data = bz_operand(node, first)->dtype;
	demand(c, !first || bz_operand(node, 0)->dtype == BRAZE_BOOL, "the condition is not bool");
	demand(c, bz_dtype_is(data, bz_ops[node->op].classes), "not defined for this element type");
	for (size_t i = first + 1; i < node->operand_count; i++) {
		if (i >= bz_first_index(node->op))
			demand(c, bz_operand(node, i)->dtype == BRAZE_INT64,
			       "indices must be int64");
		else
			demand(c, bz_operand(node, i)->dtype == data, "the element types differ");
	}
	if (node->op == BZ_OP_BITCAST)
		demand(c, result != BRAZE_BOOL && bz_dtypes[result].size == bz_dtypes[data].size,
		       "the result must be a number of the same size");
	if (node->op == BZ_OP_ARGSORT)
		data = BRAZE_INT64;
	demand(c,
	       bz_op_converts(node->op) || result == (bz_op_compares(node->op) ? BRAZE_BOOL : data),
	       "wrong element type for the result");
}

static void check_shapes_from(const struct check *c, size_t first)
{
	for (size_t i = first; i < c->node->operand_count; i++)
		demand(c, bz_shape_equal(&bz_operand(c->node, i)->shape, c->out),
		       "the shapes differ");
}

/* Adds @axis to the set @seen. */
static void check_axis(const struct check *c, int axis, int rank, uint32_t *seen)
{
	demand(c, axis >= 0 && axis < rank, "an axis is out of range");
	demand(c, !(*seen >> axis & 1), "an axis is repeated");
	*seen |= 1U << axis;
}

static void check_listed_elements(const struct check *c, const void *elements)
{
	int64_t size;

	for (int axis = 0; axis < c->out->rank; axis++)
		demand(c, bz_expr_constant(c->out->dims[axis], &size), "the shape is not fixed");
	demand(c, elements || bz_expr_is(bz_shape_elements(&c->graph->exprs, c->out), 0),
	       "the elements are missing");
}

static void check_broadcast(const struct check *c)
{
	const int *axes = c->attributes->axes;
	uint32_t seen = 0;

	for (int i = 0; i < c->in->rank; i++) {
		check_axis(c, axes[i], c->out->rank, &seen);
		demand(c, !i || axes[i - 1] < axes[i], "the axes do not ascend");
		demand(c, c->in->dims[i] == c->out->dims[axes[i]] || bz_expr_is(c->in->dims[i], 1),
		       "only an axis of size 1 can grow");
	}
}

static void check_dynamic_broadcast(const struct check *c)
{
	demand(c, c->in->rank == c->out->rank, "the rank changes");
	for (int i = 0; i < c->in->rank; i++)
		require(c, c->in->dims[i], BZ_BROADCASTS_TO, c->out->dims[i]);
}

static void check_reshape(const struct check *c)
{
	const struct bz_expr *from = bz_shape_elements(&c->graph->exprs, c->in);
	const struct bz_expr *to = bz_shape_elements(&c->graph->exprs, c->out);
	int64_t count;

	if (from != to && bz_expr_constant(from, &count) && bz_expr_constant(to, &count))
		demand(c, false,
		       bz_format(c->graph->arena, "%s holds another number of elements",
				 bz_shape_string(c->graph->arena, c->out)));
	require(c, from, BZ_EQUAL, to);
}

static void check_transpose(const struct check *c)
{
	const int *axes = c->attributes->axes;
	uint32_t seen = 0;

	demand(c, c->in->rank == c->out->rank, "the rank changes");
	for (int i = 0; i < c->out->rank; i++) {
		check_axis(c, axes[i], c->in->rank, &seen);
		demand(c, c->out->dims[i] == c->in->dims[axes[i]], "wrong shape for the result");
	}
}

static void check_starts(const struct check *c)
{
	demand(c, c->in->rank == c->out->rank, "the rank changes");
	for (int i = 0; i < c->out->rank; i++)
		demand(c, c->attributes->starts[i], "a start is missing");
}

static void check_slice(const struct check *c)
{
	const struct bz_expr *zero = bz_expr_int(&c->graph->exprs, 0);

	check_starts(c);
	for (int i = 0; i < c->out->rank; i++) {
		const struct bz_expr *size = c->out->dims[i], *first = c->attributes->starts[i];
		const struct bz_expr *last, *low, *end, *any;
		int64_t step = c->attributes->steps[i];

		demand(c, step != 0, "a step is zero");
		last = bz_expr_add(first, bz_expr_scale(bz_expr_offset(size, -1), step));
		low = step > 0 ? first : last;
		end = bz_expr_offset(step > 0 ? last : first, 1);
		/* An empty slice may start anywhere. */
		any = bz_expr_min(size, bz_expr_offset(zero, 1));
		if (!bz_expr_proves_le(zero, low))
			require(c, zero, BZ_AT_MOST, bz_expr_mul(any, low));
		if (!bz_expr_proves_le(end, c->in->dims[i]))
			require(c, end == size ? end : bz_expr_mul(any, end), BZ_AT_MOST,
				c->in->dims[i]);
	}
}

static void check_window(const struct check *c)
{
	const struct bz_expr *one = bz_expr_int(&c->graph->exprs, 1);
	uint32_t moved = 0;

	for (int j = 0; j < c->out->rank; j++) {
		check_axis(c, c->attributes->axes[j], c->in->rank, &(uint32_t){ 0 });
		demand(c, c->attributes->steps[j] > 0, "a step is not positive");
		moved |= 1U << c->attributes->axes[j];
	}
	demand(c, moved == (1U << c->in->rank) - 1, "an axis of the operand is left out");
	for (int i = 0; i < c->in->rank; i++) {
		const struct bz_expr *end = one, *any = one;

		for (int j = 0; j < c->out->rank; j++) {
			if (c->attributes->axes[j] != i)
				continue;
			end = bz_expr_add(end, bz_expr_scale(bz_expr_offset(c->out->dims[j], -1),
							     c->attributes->steps[j]));
			any = bz_expr_min(any, c->out->dims[j]);
		}
		if (!bz_expr_proves_le(end, c->in->dims[i]))
			require(c, bz_expr_mul(any, end), BZ_AT_MOST, c->in->dims[i]);
	}
}

static void check_concat(const struct check *c)
{
	const struct bz_expr *total = bz_expr_int(&c->graph->exprs, 0);
	int axis = c->attributes->axis;

	check_axis(c, axis, c->out->rank, &(uint32_t){ 0 });
	for (size_t i = 0; i < c->node->operand_count; i++) {
		struct bz_shape part = bz_operand(c->node, i)->shape;

		demand(c, part.rank == c->out->rank, "the ranks differ");
		total = bz_expr_add(total, part.dims[axis]);
		part.dims[axis] = c->out->dims[axis];
		demand(c, bz_shape_equal(&part, c->out), "the shapes differ on another axis");
	}
	demand(c, total == c->out->dims[axis], "wrong shape for the result");
}

/* @walked is the shape of the indices. */
static void check_indexing(const struct check *c, const struct bz_shape *walked)
{
	size_t first = bz_first_index(c->node->op), indexed = 0;
	uint32_t seen = 0;

	for (size_t i = first; i < c->node->operand_count; i++)
		demand(c, bz_shape_equal(&bz_operand(c->node, i)->shape, walked),
		       "the shapes differ");
	for (int i = 0; i < c->in->rank; i++) {
		int axis = c->attributes->axes[i];

		if (axis == BZ_INDEXED) {
			indexed++;
			continue;
		}
		check_axis(c, axis, walked->rank, &seen);
		if (c->node->op == BZ_OP_SCATTER)
			demand(c, walked->dims[axis] == c->in->dims[i],
			       "the updates differ from the data on an axis that is not indexed");
		require(c, walked->dims[axis], BZ_AT_MOST, c->in->dims[i]);
	}
	demand(c, indexed && first + indexed == c->node->operand_count,
	       "each indexed axis needs one index operand");
}

static void check_combiner(const struct check *c)
{
	enum bz_op combiner = c->attributes->combiner;

	demand(c,
	       combiner == BZ_OP_ADD || combiner == BZ_OP_MUL || combiner == BZ_OP_MIN ||
		       combiner == BZ_OP_MAX,
	       "the combiner must be add, mul, min or max");
	demand(c, bz_dtype_is(c->node->results->dtype, bz_ops[combiner].classes),
	       "not defined for this element type");
}

static void check_scatter(const struct check *c)
{
	demand(c, c->node->operand_count > 1, "the updates are missing");
	demand(c, bz_shape_equal(c->in, c->out), "wrong shape for the result");
	if (c->attributes->combiner != BZ_OP_COPY)
		check_combiner(c);
	check_indexing(c, &bz_operand(c->node, 1)->shape);
}

static void check_along_axis(const struct check *c)
{
	check_axis(c, c->attributes->axis, c->out->rank, &(uint32_t){ 0 });
	check_shapes_from(c, 0);
}

static void check_reduce(const struct check *c)
{
	struct bz_shape kept = { 0 };

	check_combiner(c);
	demand(c, !(c->attributes->reduced >> c->in->rank), "an axis is out of range");
	for (int i = 0; i < c->in->rank; i++)
		if (!(c->attributes->reduced >> i & 1))
			kept.dims[kept.rank++] = c->in->dims[i];
	demand(c, bz_shape_equal(&kept, c->out), "wrong shape for the result");
}

static bool operand_is(const struct check *c, size_t operand, enum braze_dtype dtype)
{
	return bz_operand(c->node, operand)->dtype == dtype;
}

static void check_block_contract(const struct check *c)
{
	struct bz_shape product = *c->in;

	demand(c,
	       operand_is(c, BZ_BLOCK_X, BRAZE_FLOAT32) &&
		       operand_is(c, BZ_BLOCK_FIELDS, BRAZE_UINT8) &&
		       operand_is(c, BZ_BLOCK_SCALES, BRAZE_FLOAT32) &&
		       (operand_is(c, BZ_BLOCK_ZEROS, BRAZE_FLOAT32) ||
			operand_is(c, BZ_BLOCK_ZEROS, BRAZE_UINT8)) &&
		       c->node->results->dtype == BRAZE_FLOAT32,
	       "the fields must be uint8, the zeros uint8 or float32, and the rest float32");
	demand(c, bz_find_block_layout(c->node, &(struct bz_block_layout){ 0 }),
	       "the inner sizes must be constants that make whole blocks of 2, 4 or 8 bits");
	product.dims[product.rank - 1] = bz_operand(c->node, BZ_BLOCK_FIELDS)->shape.dims[0];
	for (size_t i = BZ_BLOCK_FIELDS; i < BZ_BLOCK_OPERANDS; i++) {
		const struct bz_shape *matrix = &bz_operand(c->node, i)->shape;

		demand(c, matrix->rank == 2 && matrix->dims[0] == product.dims[product.rank - 1],
		       "the fields, scales and zeros must be matrices with as many rows");
	}
	demand(c, bz_shape_equal(&product, c->out), "wrong shape for the result");
}

static void check_contract(const struct check *c)
{
	const struct bz_shape *right = &bz_operand(c->node, 1)->shape;
	struct bz_shape product = *c->in;
	int batch = right->rank - 2;

	demand(c, batch >= 0 && c->in->rank > batch, "the ranks do not fit");
	for (int i = 0; i < batch; i++)
		demand(c, c->in->dims[i] == right->dims[i], "the batch axes differ");
	demand(c, c->in->dims[c->in->rank - 1] == right->dims[batch], "the inner sizes differ");
	product.dims[product.rank - 1] = right->dims[batch + 1];
	demand(c, bz_shape_equal(&product, c->out), "wrong shape for the result");
}

static void check_operation(const struct check *c)
{
	switch (c->node->op) {
	case BZ_OP_CONSTANT:
		check_listed_elements(c, c->attributes->data);
		break;
	case BZ_OP_SIZES:
		check_listed_elements(c, c->attributes->sizes);
		break;
	case BZ_OP_IOTA:
	case BZ_OP_ARGSORT:
		check_along_axis(c);
		break;
	case BZ_OP_SCAN:
		check_along_axis(c);
		check_combiner(c);
		break;
	case BZ_OP_SCATTER:
		check_scatter(c);
		break;
	case BZ_OP_WINDOW:
		check_window(c);
		break;
	case BZ_OP_BROADCAST:
		check_broadcast(c);
		break;
	case BZ_OP_DYNAMIC_BROADCAST:
		check_dynamic_broadcast(c);
		break;
	case BZ_OP_RESHAPE:
		check_reshape(c);
		break;
	case BZ_OP_TRANSPOSE:
		check_transpose(c);
		break;
	case BZ_OP_SLICE:
		check_slice(c);
		break;
	case BZ_OP_STORE:
		demand(c, !c->block->depth && !bz_operand(c->node, 0)->node,
		       "must be to an input, from the graph's body");
		check_shapes_from(c, 1);
		check_slice(c);
		break;
	case BZ_OP_PAD:
		check_starts(c);
		demand(c, !bz_operand(c->node, 1)->shape.rank, "the fill must have rank 0");
		break;
	case BZ_OP_CONCAT:
		check_concat(c);
		break;
	case BZ_OP_GATHER:
		check_indexing(c, c->out);
		break;
	case BZ_OP_REDUCE:
		check_reduce(c);
		break;
	case BZ_OP_BLOCK_CONTRACT:
	case BZ_OP_BLOCK_CONTRACT_INT8:
		check_block_contract(c);
		break;
	case BZ_OP_CONTRACT:
		check_contract(c);
		break;
	default:
		check_shapes_from(c, 0);
	}
}

static void check_sizes(const struct check *c, const struct bz_value *value)
{
	const struct bz_shape *shape = &value->shape;

	demand(c, shape->rank >= 0 && shape->rank <= BRAZE_MAX_RANK,
	       "the result has too many axes");
	for (int axis = 0; axis < shape->rank; axis++) {
		demand(c, bz_expr_range(shape->dims[axis]).high >= 0, "a size is negative");
		require(c, bz_expr_int(&c->graph->exprs, 0), BZ_AT_MOST, shape->dims[axis]);
	}
	bz_check_bytes(c->graph->arena, value->dtype, shape);
}

void bz_node_verify(struct bz_graph *graph, struct bz_block *block, const struct bz_node *node)
{
	struct check c = { graph, block, node, .attributes = &node->attributes };
	int operands = bz_ops[node->op].operands;

	demand(&c,
	       operands == BZ_VARIADIC ?
		       node->operand_count > 0 :
		       node->operand_count == (size_t)operands ||
			       (node->op == BZ_OP_PROFILE && !node->operand_count),
	       "wrong number of operands");
	demand(&c, node->result_count, "needs a result");
	for (size_t i = 0; i < node->result_count; i++)
		check_sizes(&c, &node->results[i]);
	if (bz_ops[node->op].kind == BZ_KIND_CONTROL) {
		const char *problem = bz_control_problem(node);

		demand(&c, !problem, problem);
		return;
	}
	demand(&c, node->result_count == 1 && !node->blocks.count,
	       "takes one result and no blocks");
	c.in = c.out = &node->results->shape;
	if (node->operand_count)
		c.in = &bz_operand(node, 0)->shape;
	check_types(&c);
	check_operation(&c);
}
