// SPDX-License-Identifier: MIT
/* Operators that rearrange, repeat or join whole tensors. */
#include "onnx/operators.h"

static const struct bz_expr *product_of(struct bz_onnx_call *call, const struct bz_shape *shape,
					int first, int end)
{
	const struct bz_expr *product = bz_onnx_number(call, 1);

	for (int i = first; i < end; i++)
		product = bz_expr_mul(product, shape->dims[i]);
	return product;
}

/* Here the codes 0 (as in the input) and -1 (what is left) become real sizes. */
static struct bz_value *lower_reshape(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_required_list(call, "shape", 1);
	bool zero_copies = !bz_onnx_int(call, "allowzero", 0);
	struct bz_value *x = call->inputs[0];
	struct bz_shape shape = { 0 };
	int open = -1;

	for (size_t i = 0; i < sizes.count; i++) {
		const struct bz_expr *size = sizes.items[i];

		if (bz_expr_is(size, -1)) {
			if (open >= 0)
				bz_raise(BRAZE_ERROR_MODEL, "shape has more than one -1");
			open = shape.rank;
			size = bz_onnx_number(call, 1);
		} else if (zero_copies && bz_expr_is(size, 0)) {
			size = x->shape.dims[bz_normalise_axis(i, x->shape.rank)];
		}
		bz_shape_append(&shape, bz_onnx_size(call, size));
	}
	if (open >= 0)
		shape.dims[open] = bz_expr_floor_div(product_of(call, &x->shape, 0, x->shape.rank),
						     product_of(call, &shape, 0, shape.rank));
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_flatten(struct bz_onnx_call *call)
{
	struct bz_value *x = call->inputs[0];
	int rank = x->shape.rank;
	int axis = bz_onnx_int(call, "axis", 1) == rank ? rank : bz_onnx_axis(call, 1, rank);
	struct bz_shape shape = { 0 };

	bz_shape_append(&shape, product_of(call, &x->shape, 0, axis));
	bz_shape_append(&shape, product_of(call, &x->shape, axis, rank));
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_squeeze(struct bz_onnx_call *call)
{
	struct bz_onnx_list list = bz_onnx_list(call, "axes", 1);
	struct bz_value *x = call->inputs[0];
	uint32_t axes = bz_onnx_axes(list, x->shape.rank, NULL);
	struct bz_shape shape = { 0 };

	for (int i = 0; i < x->shape.rank; i++) {
		const struct bz_expr *size = x->shape.dims[i];
		int64_t fixed;

		if (axes >> i & 1) {
			bz_onnx_require(call, size, BZ_EQUAL, bz_onnx_number(call, 1));
			continue;
		}
		/* With no axes listed, a size of 1 at run time would change the rank. */
		if (!list.count && !bz_expr_constant(size, &fixed))
			bz_onnx_require(call, bz_onnx_number(call, 2), BZ_AT_MOST, size);
		if (list.count || !bz_expr_is(size, 1))
			bz_shape_append(&shape, size);
	}
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_unsqueeze(struct bz_onnx_call *call)
{
	struct bz_onnx_list list = bz_onnx_required_list(call, "axes", 1);
	struct bz_value *x = call->inputs[0];
	struct bz_shape shape = x->shape;
	uint32_t axes;

	for (size_t i = 0; i < list.count; i++)
		bz_shape_append(&shape, NULL);
	axes = bz_onnx_axes(list, shape.rank, NULL);
	for (int i = 0, kept = 0; i < shape.rank; i++)
		shape.dims[i] = axes >> i & 1 ? bz_onnx_number(call, 1) : x->shape.dims[kept++];
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_transpose(struct bz_onnx_call *call)
{
	struct bz_onnx_list permutation = bz_onnx_list(call, "perm", 1);
	struct bz_value *x = call->inputs[0];
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (permutation.items && permutation.count != (size_t)x->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "perm lists %zu axes, but the input has %d",
			 permutation.count, x->shape.rank);
	for (int i = 0; i < x->shape.rank; i++)
		axes[i] = x->shape.rank - 1 - i;
	bz_onnx_axes(permutation, x->shape.rank, axes);
	return bz_build_transpose(call->builder, x, axes);
}

static struct bz_value *lower_expand(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_required_list(call, "shape", 1);
	struct bz_value *x = call->inputs[0];
	struct bz_shape asked = { 0 }, shape;

	for (size_t i = 0; i < sizes.count; i++)
		bz_shape_append(&asked, bz_onnx_size(call, sizes.items[i]));
	shape = bz_shape_broadcast(&x->shape, &asked);
	x = bz_compose_broadcast(call->builder, x, &shape);
	for (int i = 0; i < asked.rank; i++)
		if (!bz_expr_is(asked.dims[i], 1))
			bz_onnx_require(call, x->shape.dims[shape.rank - asked.rank + i], BZ_EQUAL,
					asked.dims[i]);
	return x;
}

/* Broadcasts along a new axis before @axis, and merges the two. */
static struct bz_value *repeat_axis(struct bz_builder *b, struct bz_value *x, int axis,
				    const struct bz_expr *repeats)
{
	struct bz_shape apart = { 0 }, merged = x->shape;

	merged.dims[axis] = bz_expr_mul(repeats, x->shape.dims[axis]);
	if (bz_expr_is(x->shape.dims[axis], 1))
		return bz_compose_broadcast(b, x, &merged);
	for (int i = 0; i < x->shape.rank; i++) {
		if (i == axis)
			bz_shape_append(&apart, repeats);
		bz_shape_append(&apart, x->shape.dims[i]);
	}
	return bz_build_reshape(b, bz_compose_spread(b, x, &apart, 1u << axis), &merged);
}

static struct bz_value *lower_tile(struct bz_onnx_call *call)
{
	struct bz_onnx_list repeats = bz_onnx_required_list(call, "repeats", 1);
	struct bz_value *x = call->inputs[0];

	if (repeats.count != (size_t)x->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "repeats lists %zu axes, but the input has %d",
			 repeats.count, x->shape.rank);
	for (int i = 0; i < x->shape.rank; i++)
		if (!bz_expr_is(repeats.items[i], 1))
			x = repeat_axis(call->builder, x, i, bz_onnx_size(call, repeats.items[i]));
	return x;
}

static struct bz_value *lower_concat(struct bz_onnx_call *call)
{
	int axis =
		bz_normalise_axis(bz_onnx_required_int(call, "axis"), call->inputs[0]->shape.rank);

	return bz_build_concat(call->builder, call->inputs, call->input_count, axis);
}

static struct bz_value *lower_pad(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_onnx_list pads = bz_onnx_required_list(call, "pads", 1);
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", 3);
	struct bz_value *x = call->inputs[0], *fill = call->inputs[2];
	size_t count = listed.items ? listed.count : (size_t)x->shape.rank;
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	bz_onnx_choice(call, "mode", (const char *[]){ "constant", NULL });
	for (int i = 0; i < shape.rank; i++) {
		axes[i] = i;
		starts[i] = bz_onnx_number(call, 0);
	}
	bz_onnx_axes(listed, shape.rank, axes);
	if (pads.count != 2 * count)
		bz_raise(BRAZE_ERROR_MODEL, "pads has %zu numbers for %zu axes", pads.count, count);
	for (size_t i = 0; i < count; i++) {
		const struct bz_expr *growth = bz_expr_add(pads.items[i], pads.items[count + i]);

		starts[axes[i]] = pads.items[i];
		shape.dims[axes[i]] = bz_onnx_size(call, bz_expr_add(shape.dims[axes[i]], growth));
	}
	fill = fill ? bz_onnx_scalar(call, fill) :
		      bz_compose_like(b, &(struct bz_value){ .dtype = x->dtype },
				      bz_onnx_float(call, "value", 0));
	return bz_build_pad(b, x, fill, &shape, starts);
}

const struct bz_onnx_operator bz_onnx_layouts[] = {
	{ "Concat", 1, BZ_VARIADIC, lower_concat, 0, BZ_ONNX_AS_GIVEN },
	{ "Expand", 2, 2, lower_expand, 0, BZ_ONNX_AS_GIVEN },
	{ "Flatten", 1, 1, lower_flatten, 0, BZ_ONNX_AS_GIVEN },
	{ "Pad", 1, 4, lower_pad, 0, BZ_ONNX_AS_GIVEN },
	{ "Reshape", 2, 2, lower_reshape, 0, BZ_ONNX_AS_GIVEN },
	{ "Squeeze", 1, 2, lower_squeeze, 0, BZ_ONNX_AS_GIVEN },
	{ "Tile", 2, 2, lower_tile, 0, BZ_ONNX_AS_GIVEN },
	{ "Transpose", 1, 1, lower_transpose, 0, BZ_ONNX_AS_GIVEN },
	{ "Unsqueeze", 1, 2, lower_unsqueeze, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
