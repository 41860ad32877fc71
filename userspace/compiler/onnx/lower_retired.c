// SPDX-License-Identifier: MIT
/* Experimental operators that ONNX dropped in opset 10, and that older files still have. */
#include "compiler/onnx/operators.h"

static struct bz_value *times(struct bz_onnx_call *call, struct bz_value *x, const char *attribute)
{
	return bz_mul_number(call->builder, x, bz_onnx_float(call, attribute, 1));
}

static struct bz_value *lower_affine(struct bz_onnx_call *call)
{
	return bz_add_number(call->builder, times(call, call->inputs[0], "alpha"),
			     bz_onnx_float(call, "beta", 0));
}

static struct bz_value *lower_scale(struct bz_onnx_call *call)
{
	return times(call, call->inputs[0], "scale");
}

static struct bz_value *lower_image_scaler(struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *bias = bz_onnx_attribute(call, "bias", BZ_ONNX_FLOATS);
	struct bz_value *x = times(call, bz_onnx_input(call, 0, 4), "scale"), *biases;
	struct bz_builder *b = call->builder;

	if (!bias || !bias->reals.count)
		return x;
	biases = bz_build_constant(
		b, BRAZE_FLOAT32,
		&(struct bz_shape){ 1, { bz_onnx_number(call, (int64_t)bias->reals.count) } },
		bias->reals.items);
	return bz_add(
		b, x,
		bz_compose_broadcast_at(b, bz_compose_cast(b, biases, x->dtype), &x->shape, 1));
}

/* The selector is true for Softplus, and false for Tanh. */
static struct bz_value *lower_scaled_activation(struct bz_onnx_call *call)
{
	struct bz_value *x = times(call, call->inputs[0], "beta");

	return times(call, bz_onnx_apply(call, call->selector ? "Softplus" : "Tanh", NULL, &x, 1),
		     "alpha");
}

/* The border is left, top, right and bottom. A scale gives the height and width instead. */
static struct bz_value *lower_crop(struct bz_onnx_call *call)
{
	struct bz_onnx_list border = bz_onnx_sizes(call, "border", BZ_ONNX_ATTRIBUTE);
	struct bz_onnx_list scale = bz_onnx_sizes(call, "scale", BZ_ONNX_ATTRIBUTE);
	struct bz_value *x = bz_onnx_input(call, 0, 4);

	if (border.count != 4 || (scale.count && scale.count != 2))
		bz_raise(BRAZE_ERROR_MODEL, "border must have 4 numbers, and scale 2 or none");
	for (int i = 0; i < 2; i++) {
		const struct bz_expr *start = border.items[1 - i], *size = x->shape.dims[2 + i];
		const struct bz_expr *end = scale.count ? bz_expr_add(start, scale.items[i]) :
							  bz_expr_sub(size, border.items[3 - i]);

		bz_onnx_require(call, end, BZ_AT_MOST, size);
		x = bz_compose_narrow(call->builder, x, 2 + i, start,
				      bz_onnx_size(call, bz_expr_sub(end, start)));
	}
	return x;
}

static struct bz_value *lower_dynamic_slice(struct bz_onnx_call *call)
{
	return bz_onnx_apply(call, "Slice", NULL, call->inputs, call->input_count);
}

const struct bz_onnx_operator bz_onnx_retired[] = {
	{ "Affine", 1, 1, lower_affine, 0, BZ_ONNX_WIDENED },
	{ "Crop", 1, 1, lower_crop, 0, BZ_ONNX_AS_GIVEN },
	{ "DynamicSlice", 3, 4, lower_dynamic_slice, 0, BZ_ONNX_AS_GIVEN },
	{ "ImageScaler", 1, 1, lower_image_scaler, 0, BZ_ONNX_WIDENED },
	{ "ParametricSoftplus", 1, 1, lower_scaled_activation, true, BZ_ONNX_WIDENED },
	{ "Scale", 1, 1, lower_scale, 0, BZ_ONNX_WIDENED },
	{ "ScaledTanh", 1, 1, lower_scaled_activation, false, BZ_ONNX_WIDENED },
	{ 0 },
};
