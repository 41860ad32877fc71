// SPDX-License-Identifier: MIT
/* Broadcasting, indexing and matmuls. The formulas of compose.h are in math.c. */
#include "compiler/compose/compose.h"

#include <inttypes.h>

#include "base/error.h"
#include "compiler/compose/index.h"

int bz_normalise_axis(int64_t axis, int rank)
{
	if (axis < -rank || axis >= rank)
		bz_raise(BRAZE_ERROR_MODEL, "axis %" PRId64 " is out of range for %d axes", axis,
			 rank);
	return axis < 0 ? axis + rank : axis;
}

struct bz_shape bz_shape_broadcast(const struct bz_shape *a, const struct bz_shape *b)
{
	const struct bz_shape *shorter = a->rank < b->rank ? a : b;
	struct bz_shape shape = a->rank < b->rank ? *b : *a;
	const struct bz_expr **dims = shape.dims + shape.rank - shorter->rank;

	for (int i = 0; i < shorter->rank; i++) {
		const struct bz_expr *other = shorter->dims[i];
		int64_t left, right;

		if (bz_expr_is(dims[i], 1))
			dims[i] = other;
		else if (bz_expr_constant(dims[i], &left) && bz_expr_constant(other, &right) &&
			 right != 1 && left != right)
			bz_raise(BRAZE_ERROR_MODEL,
				 "sizes %" PRId64 " and %" PRId64 " do not broadcast", left, right);
	}
	return shape;
}

struct bz_value *bz_compose_splat(struct bz_builder *b, enum braze_dtype dtype,
				  const struct bz_shape *shape, union bz_scalar value)
{
	void *element = bz_alloc(b->graph->arena, 1, bz_dtypes[dtype].size);

	bz_scalar_store(dtype, element, 0, value);
	return bz_compose_broadcast(
		b, bz_build_constant(b, dtype, &(struct bz_shape){ 0 }, element), shape);
}

struct bz_value *bz_compose_like(struct bz_builder *b, const struct bz_value *like, double value)
{
	union bz_scalar real = { .real = value };

	return bz_compose_splat(b, like->dtype, &like->shape,
				bz_scalar_cast(like->dtype, BRAZE_FLOAT64, real));
}

struct bz_value *bz_compose_cast(struct bz_builder *b, struct bz_value *x, enum braze_dtype dtype)
{
	return x->dtype == dtype ? x : bz_build_cast(b, x, dtype);
}

struct bz_value *bz_compose_reshape(struct bz_builder *b, struct bz_value *x,
				    const struct bz_shape *shape)
{
	return bz_shape_equal(&x->shape, shape) ? x : bz_build_reshape(b, x, shape);
}

struct bz_value *bz_compose_widen(struct bz_builder *b, struct bz_value *x)
{
	return bz_dtype_is_half(x->dtype) ? bz_build_cast(b, x, BRAZE_FLOAT32) : x;
}

bool bz_computes_in_half(const struct bz_node *node)
{
	enum bz_op op = node->op == BZ_OP_SCATTER ? node->attributes.combiner : node->op;

	return bz_ops[op].kind < BZ_KIND_EFFECT && bz_ops[op].kind != BZ_KIND_SOURCE &&
	       bz_ops[op].kind != BZ_KIND_INDEX_MAP && op != BZ_OP_COPY && op != BZ_OP_SELECT &&
	       op != BZ_OP_BITCAST && bz_dtype_is_half(bz_operand(node, 0)->dtype);
}

struct bz_value *bz_compose_in_float32(struct bz_builder *b, const struct bz_node *node,
				       struct bz_value *const *operands)
{
	const struct bz_value *result = node->results;

	return bz_build(b, node->op, operands, node->operand_count, &node->attributes,
			bz_dtype_is_half(result->dtype) ? BRAZE_FLOAT32 : result->dtype,
			&result->shape);
}

struct bz_value *bz_compose_broadcast_at(struct bz_builder *b, struct bz_value *x,
					 const struct bz_shape *shape, int first)
{
	struct bz_shape result = *shape;
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (first < 0 || first + x->shape.rank > shape->rank)
		bz_raise(BRAZE_ERROR_MODEL, "a tensor of %d axes does not broadcast to %d axes",
			 x->shape.rank, shape->rank - BZ_MAX(first, 0));
	for (int i = 0; i < x->shape.rank; i++) {
		axes[i] = first + i;
		if (!bz_expr_is(x->shape.dims[i], 1))
			result.dims[first + i] = x->shape.dims[i];
	}
	return bz_shape_equal(&x->shape, &result) ? x : bz_build_broadcast(b, x, &result, axes);
}

struct bz_value *bz_compose_broadcast(struct bz_builder *b, struct bz_value *x,
				      const struct bz_shape *shape)
{
	return bz_compose_broadcast_at(b, x, shape, shape->rank - x->shape.rank);
}

struct bz_value *bz_compose_broadcast_symbolic(struct bz_builder *b, struct bz_value *x,
					       const struct bz_shape *shape)
{
	struct bz_shape result = x->shape;

	for (int i = 1; i <= BZ_MIN(result.rank, shape->rank); i++) {
		const struct bz_expr **own = &result.dims[result.rank - i];
		const struct bz_expr *wanted = shape->dims[shape->rank - i];

		if (!bz_expr_is(*own, 1) && bz_expr_may_broadcast(*own, wanted) &&
		    !bz_graph_requires_equal(b->graph, b->block, *own, wanted))
			*own = wanted;
	}
	if (bz_shape_equal(&x->shape, &result))
		return x;
	return bz_build(b, BZ_OP_DYNAMIC_BROADCAST, &x, 1, NULL, x->dtype, &result);
}

struct bz_value *bz_compose_dynamic_broadcast(struct bz_builder *b, struct bz_value *x,
					      const struct bz_shape *shape)
{
	return bz_compose_broadcast(b, bz_compose_broadcast_symbolic(b, x, shape), shape);
}

struct bz_value *bz_compose_narrow(struct bz_builder *b, struct bz_value *x, int axis,
				   const struct bz_expr *start, const struct bz_expr *size)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	for (int i = 0; i < shape.rank; i++) {
		starts[i] = i == axis ? start : bz_expr_int(&b->graph->exprs, 0);
		steps[i] = 1;
	}
	shape.dims[axis] = size;
	return bz_build_slice(b, x, &shape, starts, steps);
}

struct bz_value *bz_compose_reverse(struct bz_builder *b, struct bz_value *x, uint32_t axes)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };

	for (int i = 0; i < x->shape.rank; i++) {
		steps[i] = axes >> i & 1 ? -1 : 1;
		starts[i] = bz_expr_scale(bz_expr_offset(x->shape.dims[i], -1), steps[i] < 0);
	}
	return axes ? bz_build_slice(b, x, &x->shape, starts, steps) : x;
}

struct bz_value *bz_compose_pad_axis(struct bz_builder *b, struct bz_value *x, int axis,
				     const struct bz_expr *start, const struct bz_expr *size,
				     union bz_scalar fill)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	if (bz_expr_is(start, 0) && size == shape.dims[axis])
		return x;
	for (int i = 0; i < shape.rank; i++)
		starts[i] = i == axis ? start : bz_expr_int(&b->graph->exprs, 0);
	shape.dims[axis] = size;
	return bz_build_pad(b, x, bz_compose_splat(b, x->dtype, &(struct bz_shape){ 0 }, fill),
			    &shape, starts);
}

struct bz_value *bz_compose_split_axis(struct bz_builder *b, struct bz_value *x, int axis,
				       const struct bz_expr *outer, const struct bz_expr *inner)
{
	struct bz_shape shape = { 0 };

	for (int i = 0; i < x->shape.rank; i++) {
		if (i == axis)
			bz_shape_append(&shape, outer);
		bz_shape_append(&shape, i == axis ? inner : x->shape.dims[i]);
	}
	return bz_build_reshape(b, x, &shape);
}

struct bz_value *bz_compose_merge_axes(struct bz_builder *b, struct bz_value *x, int first,
				       int count)
{
	const struct bz_expr *size = bz_expr_int(&b->graph->exprs, 1);
	struct bz_shape shape = { 0 };

	for (int i = 0; i < first; i++)
		bz_shape_append(&shape, x->shape.dims[i]);
	for (int i = first; i < first + count; i++)
		size = bz_expr_mul(size, x->shape.dims[i]);
	bz_shape_append(&shape, size);
	for (int i = first + count; i < x->shape.rank; i++)
		bz_shape_append(&shape, x->shape.dims[i]);
	return bz_compose_reshape(b, x, &shape);
}

struct bz_value *bz_compose_pick(struct bz_builder *b, struct bz_value *x, int axis, int64_t index)
{
	struct bz_exprs *exprs = &b->graph->exprs;
	struct bz_shape shape = { 0 };

	for (int i = 0; i < x->shape.rank; i++)
		if (i != axis)
			bz_shape_append(&shape, x->shape.dims[i]);
	x = bz_compose_narrow(b, x, axis, bz_expr_int(exprs, index), bz_expr_int(exprs, 1));
	return bz_build_reshape(b, x, &shape);
}

struct bz_value *bz_compose_repeat(struct bz_builder *b, struct bz_value *x, int axis,
				   const struct bz_expr *count)
{
	struct bz_shape shape;

	if (bz_expr_is(count, 1))
		return x;
	x = bz_compose_unsqueeze(b, x, axis + 1);
	shape = x->shape;
	shape.dims[axis + 1] = count;
	return bz_compose_merge_axes(b, bz_compose_broadcast(b, x, &shape), axis, 2);
}

struct bz_value *bz_compose_stack(struct bz_builder *b, struct bz_value *const *parts, size_t count,
				  int axis)
{
	struct bz_value **layers = bz_new_array(b->graph->arena, struct bz_value *, count);

	for (size_t i = 0; i < count; i++)
		layers[i] = bz_compose_unsqueeze(b, parts[i], axis);
	return bz_build_concat(b, layers, count, axis);
}

static bool is_identity(const int *axes, int rank)
{
	for (int i = 0; i < rank; i++)
		if (axes[i] != i)
			return false;
	return true;
}

struct bz_value *bz_compose_transpose(struct bz_builder *b, struct bz_value *x, const int *axes)
{
	bool merges = bz_made_by(x, BZ_OP_TRANSPOSE) && !x->node->after.count;
	int merged[BRAZE_MAX_RANK] = { 0 };

	for (int i = 0; i < x->shape.rank; i++)
		merged[i] = merges ? x->node->attributes.axes[axes[i]] : axes[i];
	x = merges ? bz_operand(x->node, 0) : x;
	return is_identity(merged, x->shape.rank) ? x : bz_build_transpose(b, x, merged);
}

struct bz_value *bz_compose_move_axis(struct bz_builder *b, struct bz_value *x, int from, int to)
{
	int axes[BRAZE_MAX_RANK] = { 0 };

	for (int i = 0, next = 0; i < x->shape.rank; i++) {
		next += next == from;
		axes[i] = i == to ? from : next++;
	}
	return from == to ? x : bz_build_transpose(b, x, axes);
}

struct bz_value *bz_compose_size(struct bz_builder *b, const struct bz_expr *size)
{
	const struct bz_expr **element = bz_new(b->graph->arena, const struct bz_expr *);

	*element = size;
	return bz_build_sizes(b, &(struct bz_shape){ 0 }, element);
}

struct bz_value *bz_compose_transpose_matrix(struct bz_builder *b, struct bz_value *x)
{
	int axes[BRAZE_MAX_RANK] = { 0 };
	int row = bz_normalise_axis(-2, x->shape.rank);

	for (int i = 0; i < row; i++)
		axes[i] = i;
	axes[row] = row + 1;
	axes[row + 1] = row;
	return bz_build_transpose(b, x, axes);
}

struct bz_value *bz_compose_take(struct bz_builder *b, struct bz_value *data,
				 struct bz_value *indices, int axis)
{
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = { 0 };

	for (int i = 0; i < data->shape.rank; i++) {
		axes[i] = i == axis ? BZ_INDEXED : shape.rank;
		if (i != axis)
			bz_shape_append(&shape, data->shape.dims[i]);
		else
			for (int j = 0; j < indices->shape.rank; j++)
				bz_shape_append(&shape, indices->shape.dims[j]);
	}
	indices = bz_compose_indices(b, indices);
	indices = bz_compose_broadcast_at(b, indices, &shape, axis);
	return bz_build_gather(b, (struct bz_value *[]){ data, indices }, 2, axes);
}

struct bz_value *bz_compose_binary(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				   struct bz_value *y)
{
	struct bz_shape shape = bz_shape_broadcast(&x->shape, &y->shape);

	x = bz_compose_broadcast(b, x, &shape);
	y = bz_compose_broadcast(b, y, &shape);
	return bz_build_binary(b, op, x, y);
}

struct bz_value *bz_compose_select(struct bz_builder *b, struct bz_value *condition,
				   struct bz_value *x, struct bz_value *y)
{
	struct bz_shape shape = bz_shape_broadcast(&x->shape, &y->shape);

	shape = bz_shape_broadcast(&shape, &condition->shape);
	condition = bz_compose_broadcast(b, condition, &shape);
	x = bz_compose_broadcast(b, x, &shape);
	y = bz_compose_broadcast(b, y, &shape);
	return bz_build_select(b, condition, x, y);
}

struct bz_value *bz_compose_with(struct bz_builder *b, enum bz_op op, struct bz_value *x, double y)
{
	return bz_build_binary(b, op, x, bz_compose_like(b, x, y));
}

static struct bz_shape batch_shape(const struct bz_value *matrices)
{
	struct bz_shape shape = { .rank = matrices->shape.rank - 2 };

	for (int i = 0; i < shape.rank; i++)
		shape.dims[i] = matrices->shape.dims[i];
	return shape;
}

static struct bz_value *with_batch(struct bz_builder *b, struct bz_value *matrices,
				   struct bz_shape batch)
{
	for (int i = matrices->shape.rank - 2; i < matrices->shape.rank; i++)
		bz_shape_append(&batch, matrices->shape.dims[i]);
	return bz_compose_broadcast(b, matrices, &batch);
}

struct bz_value *bz_compose_matmul(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	struct bz_shape batch, other;
	struct bz_value *product;

	if (x->shape.rank == 0 || y->shape.rank == 0)
		bz_raise(BRAZE_ERROR_MODEL, "a matrix product takes no scalars");
	if (y->shape.rank == 2)
		return bz_build_contract(b, x, y);

	if (y->shape.rank == 1) {
		struct bz_shape shape = y->shape;

		bz_shape_append(&shape, bz_expr_int(&b->graph->exprs, 1));
		product = bz_build_contract(b, x, bz_build_reshape(b, y, &shape));
		shape = product->shape;
		shape.dims[--shape.rank] = NULL;
		return bz_build_reshape(b, product, &shape);
	}

	batch = batch_shape(y);
	if (x->shape.rank == 1) {
		bz_shape_append(&batch, x->shape.dims[0]);
		return bz_build_contract(b, bz_compose_broadcast(b, x, &batch), y);
	}
	other = batch_shape(x);
	batch = bz_shape_broadcast(&other, &batch);
	x = with_batch(b, x, batch);
	y = with_batch(b, y, batch);
	return bz_build_contract(b, x, y);
}
