// SPDX-License-Identifier: MIT
#include "compiler/ir/builder.h"

#include "base/error.h"
#include "compiler/ir/verify.h"

struct bz_builder bz_builder_at_end(struct bz_graph *graph)
{
	return (struct bz_builder){ .graph = graph, .block = &graph->body };
}

struct bz_builder bz_builder_before(struct bz_graph *graph, struct bz_node *node)
{
	return (struct bz_builder){ graph, node->block, node, node->origin };
}

struct bz_node *bz_build_node(struct bz_builder *b, const struct bz_blueprint *plan)
{
	struct bz_graph *graph = b->graph;
	struct bz_node *node = bz_new(graph->arena, struct bz_node);

	if (graph->value_count + plan->result_count > BZ_MAX_VALUES)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the model takes more than %zu primitives",
			 BZ_MAX_VALUES);
	node->op = plan->op;
	node->origin = b->origin;
	if (plan->attributes)
		node->attributes = *plan->attributes;
	node->operand_count = plan->operand_count;
	node->operands = bz_new_array(graph->arena, struct bz_use, plan->operand_count);
	for (size_t i = 0; i < plan->operand_count; i++)
		node->operands[i].value = plan->operands[i];
	for (size_t i = 0; i < plan->block_count; i++)
		bz_vec_push(graph->arena, &node->blocks, plan->blocks[i]);
	node->result_count = plan->result_count;
	node->results = bz_new_array(graph->arena, struct bz_value, plan->result_count);
	for (size_t i = 0; i < plan->result_count; i++)
		node->results[i] = (struct bz_value){ .dtype = plan->results[i].dtype,
						      .shape = plan->results[i].shape,
						      .node = node };

	/* Nothing is linked before this, so a refused node leaves the graph whole. */
	bz_node_verify(graph, b->block, node);
	for (size_t i = 0; i < plan->operand_count; i++) {
		node->operands[i] = (struct bz_use){ .node = node };
		bz_use_set(&node->operands[i], plan->operands[i]);
	}
	for (size_t i = 0; i < plan->result_count; i++)
		node->results[i].id = graph->value_count++;
	bz_node_move(node, b->block, b->before);
	return node;
}

struct bz_value *bz_build(struct bz_builder *b, enum bz_op op, struct bz_value *const *operands,
			  size_t operand_count, const struct bz_attributes *attributes,
			  enum braze_dtype dtype, const struct bz_shape *shape)
{
	struct bz_type type = { dtype, *shape };

	return bz_build_node(b, &(struct bz_blueprint){ op, attributes, operands, operand_count,
							.results = &type, .result_count = 1 })
		->results;
}

struct bz_value *bz_build_constant(struct bz_builder *b, enum braze_dtype dtype,
				   const struct bz_shape *shape, const void *data)
{
	struct bz_attributes attributes = { .data = data };

	return bz_build(b, BZ_OP_CONSTANT, NULL, 0, &attributes, dtype, shape);
}

struct bz_value *bz_build_sizes(struct bz_builder *b, const struct bz_shape *shape,
				const struct bz_expr *const *sizes)
{
	struct bz_attributes attributes = { .sizes = sizes };

	return bz_build(b, BZ_OP_SIZES, NULL, 0, &attributes, BRAZE_INT64, shape);
}

struct bz_value *bz_build_iota(struct bz_builder *b, const struct bz_shape *shape, int axis)
{
	struct bz_attributes attributes = { .axis = axis };

	return bz_build(b, BZ_OP_IOTA, NULL, 0, &attributes, BRAZE_INT64, shape);
}

static int complexity(const struct bz_expr *e)
{
	const struct bz_atom *atom = bz_expr_atom(e);
	int64_t value;

	if (bz_expr_constant(e, &value))
		return 0;
	return atom && atom->kind == BZ_ATOM_SYMBOL ? 1 : 2;
}

/* Returns the simpler of two sizes that must be equal. The verifier compares two constants. */
static const struct bz_expr *simpler(const struct bz_expr *a, const struct bz_expr *b)
{
	return complexity(b) < complexity(a) ? b : a;
}

/* Gives @x the sizes of @shape, behind guards that they equal its own. */
static struct bz_value *coerce(struct bz_builder *b, struct bz_value *x,
			       const struct bz_shape *shape)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK];
	int64_t steps[BRAZE_MAX_RANK];

	if (x->shape.rank != shape->rank || bz_shape_equal(&x->shape, shape))
		return x;
	for (int axis = 0; axis < shape->rank; axis++) {
		const struct bz_expr *have = x->shape.dims[axis], *want = shape->dims[axis];

		if (have != want && !complexity(have) && !complexity(want))
			return x;
		bz_graph_require(b->graph, b->block,
				 (struct bz_guard){ have, BZ_EQUAL, want, b->origin });
		starts[axis] = bz_expr_int(&b->graph->exprs, 0);
		steps[axis] = 1;
	}
	return bz_build_slice(b, x, shape, starts, steps);
}

static struct bz_shape common_shape(struct bz_value *const *values, size_t count)
{
	struct bz_shape shape = values[0]->shape;

	for (size_t i = 1; i < count; i++)
		for (int axis = 0; axis < shape.rank && values[i]->shape.rank == shape.rank; axis++)
			shape.dims[axis] = simpler(shape.dims[axis], values[i]->shape.dims[axis]);
	return shape;
}

static struct bz_value *elementwise(struct bz_builder *b, enum bz_op op, struct bz_value **operands,
				    size_t count, enum braze_dtype dtype)
{
	struct bz_shape shape = common_shape(operands, count);

	if (bz_ops[op].kind != BZ_KIND_ELEMENTWISE)
		bz_raise(BRAZE_ERROR_MODEL, "%s is not elementwise", bz_ops[op].name);
	for (size_t i = 0; i < count; i++)
		operands[i] = coerce(b, operands[i], &shape);
	return bz_build(b, op, operands, count, NULL, dtype, &shape);
}

struct bz_value *bz_build_cast(struct bz_builder *b, struct bz_value *x, enum braze_dtype dtype)
{
	return elementwise(b, BZ_OP_CAST, &x, 1, dtype);
}

struct bz_value *bz_build_bitcast(struct bz_builder *b, struct bz_value *x, enum braze_dtype dtype)
{
	return elementwise(b, BZ_OP_BITCAST, &x, 1, dtype);
}

struct bz_value *bz_build_unary(struct bz_builder *b, enum bz_op op, struct bz_value *x)
{
	return elementwise(b, op, &x, 1, x->dtype);
}

struct bz_value *bz_build_binary(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				 struct bz_value *y)
{
	struct bz_value *operands[] = { x, y };

	return elementwise(b, op, operands, 2, bz_op_compares(op) ? BRAZE_BOOL : x->dtype);
}

struct bz_value *bz_build_select(struct bz_builder *b, struct bz_value *condition,
				 struct bz_value *x, struct bz_value *y)
{
	struct bz_value *operands[] = { condition, x, y };

	return elementwise(b, BZ_OP_SELECT, operands, 3, x->dtype);
}

static struct bz_attributes with_axes(const int *axes, int count)
{
	struct bz_attributes attributes = { 0 };

	for (int i = 0; i < count; i++)
		attributes.axes[i] = axes[i];
	return attributes;
}

struct bz_value *bz_build_broadcast(struct bz_builder *b, struct bz_value *x,
				    const struct bz_shape *shape, const int *axes)
{
	struct bz_attributes attributes = with_axes(axes, x->shape.rank);
	struct bz_shape kept = x->shape;

	for (int i = 0; i < kept.rank; i++)
		if (axes[i] >= 0 && axes[i] < shape->rank && !bz_expr_is(kept.dims[i], 1))
			kept.dims[i] = shape->dims[axes[i]];
	x = coerce(b, x, &kept);
	return bz_build(b, BZ_OP_BROADCAST, &x, 1, &attributes, x->dtype, shape);
}

struct bz_value *bz_build_reshape(struct bz_builder *b, struct bz_value *x,
				  const struct bz_shape *shape)
{
	return bz_build(b, BZ_OP_RESHAPE, &x, 1, NULL, x->dtype, shape);
}

struct bz_value *bz_build_transpose(struct bz_builder *b, struct bz_value *x, const int *axes)
{
	struct bz_attributes attributes = with_axes(axes, x->shape.rank);
	struct bz_shape shape = x->shape;

	for (int i = 0; i < shape.rank; i++)
		if (axes[i] >= 0 && axes[i] < shape.rank)
			shape.dims[i] = x->shape.dims[axes[i]];
	return bz_build(b, BZ_OP_TRANSPOSE, &x, 1, &attributes, x->dtype, &shape);
}

struct bz_value *bz_build_slice(struct bz_builder *b, struct bz_value *x,
				const struct bz_shape *shape, const struct bz_expr *const *starts,
				const int64_t *steps)
{
	struct bz_attributes attributes = { 0 };

	for (int i = 0; i < shape->rank; i++) {
		attributes.starts[i] = starts[i];
		attributes.steps[i] = steps[i];
	}
	return bz_build(b, BZ_OP_SLICE, &x, 1, &attributes, x->dtype, shape);
}

struct bz_value *bz_build_window(struct bz_builder *b, struct bz_value *x,
				 const struct bz_shape *shape, const int *axes,
				 const int64_t *steps)
{
	struct bz_attributes attributes = with_axes(axes, shape->rank);

	for (int i = 0; i < shape->rank; i++)
		attributes.steps[i] = steps[i];
	return bz_build(b, BZ_OP_WINDOW, &x, 1, &attributes, x->dtype, shape);
}

struct bz_value *bz_build_pad(struct bz_builder *b, struct bz_value *x, struct bz_value *fill,
			      const struct bz_shape *shape, const struct bz_expr *const *starts)
{
	struct bz_value *operands[] = { x, fill };
	struct bz_attributes attributes = { 0 };

	for (int i = 0; i < shape->rank; i++)
		attributes.starts[i] = starts[i];
	return bz_build(b, BZ_OP_PAD, operands, 2, &attributes, x->dtype, shape);
}

static struct bz_value **copy_operands(struct bz_builder *b, struct bz_value *const *operands,
				       size_t count)
{
	return bz_memdup(b->graph->arena, operands, count * sizeof(struct bz_value *));
}

struct bz_value *bz_build_concat(struct bz_builder *b, struct bz_value *const *parts, size_t count,
				 int axis)
{
	struct bz_value **operands = copy_operands(b, parts, count);
	const struct bz_expr *total = bz_expr_int(&b->graph->exprs, 0);
	struct bz_attributes attributes = { .axis = axis };
	struct bz_shape shape;

	if (!count)
		bz_raise(BRAZE_ERROR_MODEL, "concat: there is nothing to join");
	shape = common_shape(parts, count);
	if (axis < 0 || axis >= shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "concat: rank %d has no axis %d", shape.rank, axis);
	for (size_t i = 0; i < count && parts[i]->shape.rank == shape.rank; i++) {
		shape.dims[axis] = parts[i]->shape.dims[axis];
		total = bz_expr_add(total, shape.dims[axis]);
		operands[i] = coerce(b, parts[i], &shape);
	}
	shape.dims[axis] = total;
	return bz_build(b, BZ_OP_CONCAT, operands, count, &attributes, parts[0]->dtype, &shape);
}

struct bz_value *bz_build_gather(struct bz_builder *b, struct bz_value *const *operands,
				 size_t count, const int *axes)
{
	struct bz_value **coerced = copy_operands(b, operands, count);
	struct bz_attributes attributes;
	struct bz_shape shape;

	if (count < 2)
		bz_raise(BRAZE_ERROR_MODEL, "gather: there are no indices");
	attributes = with_axes(axes, operands[0]->shape.rank);
	shape = common_shape(operands + 1, count - 1);
	for (size_t i = 1; i < count; i++)
		coerced[i] = coerce(b, operands[i], &shape);
	return bz_build(b, BZ_OP_GATHER, coerced, count, &attributes, operands[0]->dtype, &shape);
}

struct bz_value *bz_build_scatter(struct bz_builder *b, enum bz_op combiner,
				  struct bz_value *const *operands, size_t count, const int *axes)
{
	struct bz_value **coerced = copy_operands(b, operands, count);
	struct bz_attributes attributes;
	const struct bz_shape *data;
	struct bz_shape shape;

	if (count < 3)
		bz_raise(BRAZE_ERROR_MODEL, "scatter: there are no indices");
	data = &operands[0]->shape;
	attributes = with_axes(axes, data->rank);
	attributes.combiner = combiner;
	shape = common_shape(operands + 1, count - 1);
	for (int i = 0; i < data->rank; i++)
		if (axes[i] >= 0 && axes[i] < shape.rank)
			shape.dims[axes[i]] = data->dims[i];
	for (size_t i = 1; i < count; i++)
		coerced[i] = coerce(b, operands[i], &shape);
	return bz_build(b, BZ_OP_SCATTER, coerced, count, &attributes, operands[0]->dtype, data);
}

struct bz_value *bz_build_scan(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
			       int axis)
{
	struct bz_attributes attributes = { .axis = axis, .combiner = combiner };

	return bz_build(b, BZ_OP_SCAN, &x, 1, &attributes, x->dtype, &x->shape);
}

struct bz_value *bz_build_argsort(struct bz_builder *b, struct bz_value *x, int axis)
{
	struct bz_attributes attributes = { .axis = axis };

	return bz_build(b, BZ_OP_ARGSORT, &x, 1, &attributes, BRAZE_INT64, &x->shape);
}

struct bz_value *bz_build_reduce(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				 uint32_t reduced)
{
	struct bz_attributes attributes = { .reduced = reduced, .combiner = combiner };
	struct bz_shape shape = { 0 };

	for (int axis = 0; axis < x->shape.rank; axis++)
		if (!(reduced >> axis & 1))
			shape.dims[shape.rank++] = x->shape.dims[axis];
	return bz_build(b, BZ_OP_REDUCE, &x, 1, &attributes, x->dtype, &shape);
}

static struct bz_value *contract(struct bz_builder *b, struct bz_value *x, struct bz_value *y,
				 enum braze_dtype dtype)
{
	struct bz_shape left = x->shape, right = y->shape;
	int batch = right.rank - 2, last = left.rank - 1;

	if (batch >= 0 && last >= batch) {
		for (int i = 0; i <= batch; i++) {
			int axis = i < batch ? i : last;

			left.dims[axis] = right.dims[i] = simpler(left.dims[axis], right.dims[i]);
		}
		x = coerce(b, x, &left);
		y = coerce(b, y, &right);
		left.dims[last] = right.dims[batch + 1];
	}
	return bz_build(b, BZ_OP_CONTRACT, (struct bz_value *[]){ x, y }, 2, NULL, dtype, &left);
}

struct bz_value *bz_build_contract(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	return contract(b, x, y, x->dtype);
}

struct bz_value *bz_build_byte_product(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	return contract(b, x, y, BRAZE_INT32);
}

struct bz_value *bz_build_write(struct bz_builder *b, struct bz_value *target,
				struct bz_value *source)
{
	struct bz_value *operands[] = { target, coerce(b, source, &target->shape) };

	return bz_build(b, BZ_OP_WRITE, operands, 2, NULL, target->dtype, &target->shape);
}

struct bz_value *bz_build_profile(struct bz_builder *b, struct bz_value *x)
{
	return bz_build(b, BZ_OP_PROFILE, &x, 1, NULL, x->dtype, &x->shape);
}
