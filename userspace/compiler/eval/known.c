// SPDX-License-Identifier: MIT
#include "compiler/eval/known.h"

bool bz_shape_is_within(const struct bz_shape *shape, size_t limit, size_t *count)
{
	*count = 1;
	for (int i = 0; i < shape->rank; i++) {
		int64_t size;

		if (!bz_expr_constant(shape->dims[i], &size) || (uint64_t)size > limit ||
		    __builtin_mul_overflow(*count, size, count))
			return false;
	}
	return *count <= limit;
}

bool bz_views_constant(const struct bz_value *value)
{
	while (bz_made_by(value, BZ_OP_RESHAPE) || bz_made_by(value, BZ_OP_TRANSPOSE) ||
	       bz_made_by(value, BZ_OP_SLICE) || bz_made_by(value, BZ_OP_BROADCAST))
		value = bz_operand(value->node, 0);
	return bz_made_by(value, BZ_OP_CONSTANT);
}

bool bz_views_windows(const struct bz_value *value)
{
	while (bz_made_by(value, BZ_OP_RESHAPE) || bz_made_by(value, BZ_OP_TRANSPOSE) ||
	       bz_made_by(value, BZ_OP_CAST))
		value = bz_operand(value->node, 0);
	return bz_made_by(value, BZ_OP_WINDOW);
}

bool bz_is_all_zeros(const struct bz_value *value)
{
	const char *bytes = bz_splat_element(value);
	size_t count = 1;

	if (!bytes && bz_made_by(value, BZ_OP_CONSTANT) &&
	    bz_shape_is_within(&value->shape, BZ_SMALL_ELEMENTS, &count))
		bytes = value->node->attributes.data;
	for (size_t i = 0; bytes && i < count * bz_dtypes[value->dtype].size; i++)
		if (bytes[i])
			return false;
	return bytes;
}

bool bz_known_tensor(struct bz_arena *arena, const struct bz_value *value, struct bz_tensor *tensor)
{
	struct bz_tensor scalar = { .dtype = value->dtype, .data = bz_splat_element(value) };
	size_t count;

	if (!scalar.data && !bz_made_by(value, BZ_OP_CONSTANT) && !bz_made_by(value, BZ_OP_IOTA))
		return false;
	if (!bz_shape_is_within(&value->shape, BZ_SMALL_ELEMENTS, &count))
		return false;
	*tensor = bz_node_evaluate(arena, &(struct bz_bindings){ 0 }, value->node, &scalar);
	return true;
}

const struct bz_expr *const *bz_known_sizes(struct bz_graph *graph, const struct bz_value *value,
					    size_t *count)
{
	const struct bz_expr **sizes;
	struct bz_tensor tensor;

	if (value->dtype != BRAZE_INT64 ||
	    !bz_shape_is_within(&value->shape, BZ_SMALL_ELEMENTS, count))
		return NULL;
	if (bz_made_by(value, BZ_OP_SIZES))
		return value->node->attributes.sizes;
	if (!bz_known_tensor(graph->arena, value, &tensor))
		return NULL;

	sizes = bz_new_array(graph->arena, const struct bz_expr *, *count);
	for (size_t i = 0; i < *count; i++)
		sizes[i] = bz_expr_int(&graph->exprs,
				       bz_scalar_load(BRAZE_INT64, tensor.data, i).integer);
	return sizes;
}

bool bz_is_quantised(const struct bz_value *value)
{
	return bz_made_by(value, BZ_OP_CONSTANT) &&
	       (value->dtype == BRAZE_INT8 || value->dtype == BRAZE_UINT8) &&
	       !bz_shape_is_within(&value->shape, BZ_SMALL_ELEMENTS, &(size_t){ 0 });
}
