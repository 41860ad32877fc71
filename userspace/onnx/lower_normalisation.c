// SPDX-License-Identifier: MIT
/* Softmax and the normalisation layers. */
#include "onnx/operators.h"

#define CHANNEL_AXIS 1

static float epsilon_of(struct bz_onnx_call *call)
{
	return bz_onnx_float(call, "epsilon", 1e-5f);
}

static uint32_t trailing_axes(struct bz_onnx_call *call, int64_t first)
{
	int rank = call->inputs[0]->shape.rank;

	return bz_onnx_axes_from(bz_onnx_axis(call, first, rank), rank);
}

/* Before opset 13, softmax saw its input as a matrix. */
static uint32_t softmax_axes(struct bz_onnx_call *call)
{
	if (call->opset < 13)
		return trailing_axes(call, 1);
	return 1u << bz_onnx_axis(call, -1, call->inputs[0]->shape.rank);
}

static struct bz_value *lower_softmax(struct bz_onnx_call *call)
{
	return bz_compose_softmax(call->builder, call->inputs[0], softmax_axes(call));
}

static struct bz_value *lower_log_softmax(struct bz_onnx_call *call)
{
	return bz_compose_log_softmax(call->builder, call->inputs[0], softmax_axes(call));
}

/* @x @op a @parameter that is aligned with its last axes, and may be of another precision. */
static struct bz_value *per_feature(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				    struct bz_value *parameter)
{
	parameter = bz_compose_cast(b, parameter, x->dtype);
	return bz_build_binary(b, op, x, bz_compose_broadcast(b, parameter, &x->shape));
}

static struct bz_value *per_channel(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				    struct bz_value *parameter)
{
	int axis = x->shape.rank > CHANNEL_AXIS ? CHANNEL_AXIS : 0;

	parameter = bz_compose_cast(b, parameter, x->dtype);
	return bz_build_binary(b, op, x, bz_compose_broadcast_at(b, parameter, &x->shape, axis));
}

static struct bz_value *lower_layer(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *bias = call->inputs[2];
	uint32_t axes = trailing_axes(call, -1);
	struct bz_normalised normalised = bz_compose_normalise(b, x, axes, epsilon_of(call));
	struct bz_value *statistics[] = { normalised.mean, normalised.inverse_deviation };
	struct bz_value *y = per_feature(b, BZ_OP_MUL, normalised.value, call->inputs[1]);

	for (size_t i = 0; i < BZ_COUNT_OF(statistics) && i + 1 < call->output_count; i++)
		call->outputs[i + 1] =
			bz_compose_cast(b, bz_compose_keep_axes(b, statistics[i], &x->shape, axes),
					bz_onnx_dtype(bz_onnx_int(call, "stash_type", 1)));
	return bias ? per_feature(b, BZ_OP_ADD, y, bias) : y;
}

static struct bz_value *inverse_deviation(struct bz_onnx_call *call, struct bz_value *variance)
{
	struct bz_builder *b = call->builder;
	struct bz_value *deviation = bz_build_unary(
		b, BZ_OP_SQRT, bz_compose_with(b, BZ_OP_ADD, variance, epsilon_of(call)));

	return bz_build_binary(b, BZ_OP_DIV, bz_compose_like(b, deviation, 1), deviation);
}

/* Unlike the others, its result has the type of its scale. */
static struct bz_value *lower_root_mean_square(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_compose_widen(b, call->inputs[0]), *scale = call->inputs[1];
	uint32_t axes = trailing_axes(call, -1);
	struct bz_value *power =
		bz_compose_mean(b, bz_build_binary(b, BZ_OP_MUL, x, x), axes, false);
	struct bz_value *gain =
		bz_compose_spread(b, inverse_deviation(call, power), &x->shape, axes);
	struct bz_value *y =
		per_feature(b, BZ_OP_MUL, bz_build_binary(b, BZ_OP_MUL, x, gain), scale);

	return bz_compose_cast(b, y, scale->dtype);
}

static struct bz_value *lower_instance(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	int rank = x->shape.rank;
	uint32_t axes = bz_onnx_axes_from(bz_normalise_axis(CHANNEL_AXIS, rank) + 1, rank);

	x = bz_compose_normalise(b, x, axes, epsilon_of(call)).value;
	x = per_channel(b, BZ_OP_MUL, x, call->inputs[1]);
	return per_channel(b, BZ_OP_ADD, x, call->inputs[2]);
}

static struct bz_value *lower_batch(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *bias = call->inputs[2], *mean = call->inputs[3];
	struct bz_value *scale = bz_compose_cast(b, call->inputs[1], x->dtype);
	struct bz_value *variance = bz_compose_cast(b, call->inputs[4], x->dtype);

	if (bz_onnx_int(call, "training_mode", 0))
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "training_mode is not supported");
	scale = bz_build_binary(b, BZ_OP_MUL, scale, inverse_deviation(call, variance));
	x = per_channel(b, BZ_OP_SUB, x, mean);
	x = per_channel(b, BZ_OP_MUL, x, scale);
	return per_channel(b, BZ_OP_ADD, x, bias);
}

const struct bz_onnx_operator bz_onnx_normalisations[] = {
	{ "BatchNormalization", 5, 5, lower_batch, 0, BZ_ONNX_WIDENED },
	{ "InstanceNormalization", 3, 3, lower_instance, 0, BZ_ONNX_WIDENED },
	{ "LayerNormalization", 2, 3, lower_layer, 0, BZ_ONNX_WIDENED },
	{ "LogSoftmax", 1, 1, lower_log_softmax, 0, BZ_ONNX_WIDENED },
	{ "RMSNormalization", 2, 2, lower_root_mean_square, 0, BZ_ONNX_AS_GIVEN },
	{ "Softmax", 1, 1, lower_softmax, 0, BZ_ONNX_WIDENED },
	{ 0 },
};
