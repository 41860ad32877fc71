// SPDX-License-Identifier: MIT
/* Softmax and the normalisation layers. */
#include "compiler/onnx/operators.h"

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

/*
 * Applies @op to @x and a @parameter that is aligned with its last axes, and may have another
 * precision.
 */
static struct bz_value *per_feature(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				    struct bz_value *parameter)
{
	parameter = bz_compose_cast(b, parameter, x->dtype);
	return bz_build_binary(b, op, x, bz_compose_dynamic_broadcast(b, parameter, &x->shape));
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

/* Unlike the other normalisations, this one's result has the type of its scale. */
static struct bz_value *lower_root_mean_square(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *scale = call->inputs[1];
	uint32_t axes = trailing_axes(call, -1);
	struct bz_normalised normalised = bz_compose_normalise_power(b, x, axes, epsilon_of(call));

	call->outputs[1] = bz_compose_keep_axes(b, normalised.inverse_deviation, &x->shape, axes);
	return bz_compose_cast(b, per_feature(b, BZ_OP_MUL, normalised.value, scale), scale->dtype);
}

/* Gives each of the @channels the element of its group, on the last axis of @x. */
static struct bz_value *by_channel(struct bz_builder *b, struct bz_value *x,
				   const struct bz_expr *channels)
{
	int last = x->shape.rank - 1;
	struct bz_value *size =
		bz_compose_size(b, bz_expr_floor_div(channels, x->shape.dims[last]));

	return bz_compose_take(b, x, bz_div(b, bz_count_up(b, channels, BRAZE_INT64), size), last);
}

static struct bz_value *mean_of_groups(struct bz_onnx_call *call, struct bz_value *x,
				       int64_t groups)
{
	struct bz_builder *b = call->builder;

	x = bz_compose_mean(b, x, bz_onnx_axes_from(CHANNEL_AXIS + 1, x->shape.rank), false);
	return bz_compose_mean(b, bz_onnx_divide_axis(call, x, CHANNEL_AXIS, groups),
			       1u << (CHANNEL_AXIS + 1), false);
}

/*
 * Only the small tensors of statistics know of the groups. So @x may stay in the layout of the
 * convolutions around it, where a group's channels are no whole vector.
 */
static struct bz_value *normalise_groups(struct bz_onnx_call *call, struct bz_value *x,
					 int64_t groups, bool has_weights_per_group)
{
	const struct bz_expr *channels =
		x->shape.dims[bz_normalise_axis(CHANNEL_AXIS, x->shape.rank)];
	struct bz_value *weights[] = { call->inputs[1], call->inputs[2] }, *statistic;
	struct bz_builder *b = call->builder;

	for (size_t i = 0; has_weights_per_group && i < BZ_COUNT_OF(weights); i++) {
		weights[i] = bz_compose_reshape(
			b, weights[i], &(struct bz_shape){ 1, { bz_onnx_number(call, groups) } });
		weights[i] = by_channel(b, weights[i], channels);
	}
	statistic = by_channel(b, mean_of_groups(call, x, groups), channels);
	x = bz_sub(b, x, bz_compose_broadcast_at(b, statistic, &x->shape, 0));
	statistic = inverse_deviation(call, mean_of_groups(call, bz_mul(b, x, x), groups));
	x = bz_mul(b, x,
		   bz_compose_broadcast_at(b, by_channel(b, statistic, channels), &x->shape, 0));
	return per_channel(b, BZ_OP_ADD, per_channel(b, BZ_OP_MUL, x, weights[0]), weights[1]);
}

/* Before opset 21 the scale and the bias were per group. */
static struct bz_value *lower_group(struct bz_onnx_call *call)
{
	return normalise_groups(call, call->inputs[0], bz_onnx_count(call, "num_groups", 0),
				call->opset < 21);
}

static struct bz_value *lower_mean_variance(struct bz_onnx_call *call)
{
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", BZ_ONNX_ATTRIBUTE);
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *deviation;
	uint32_t axes = listed.count ? bz_onnx_axes(listed, x->shape.rank, NULL) :
				       bz_onnx_axes_from(0, x->shape.rank);

	if (!listed.items)
		axes &= ~(1u << CHANNEL_AXIS);
	x = bz_sub(b, x, bz_compose_mean(b, x, axes, true));
	deviation = bz_build_unary(b, BZ_OP_SQRT, bz_compose_mean(b, bz_mul(b, x, x), axes, true));
	return bz_div(b, x, bz_add_number(b, deviation, bz_onnx_float(call, "epsilon", 1e-9f)));
}

static struct bz_value *lower_lp(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *norm;
	int64_t p = bz_onnx_count(call, "p", 2);

	if (p > 2)
		bz_raise(BRAZE_ERROR_MODEL, "attribute p must be 1 or 2");
	norm = p == 1 ? bz_build_unary(b, BZ_OP_ABS, x) : bz_mul(b, x, x);
	norm = bz_compose_reduce(b, BZ_OP_ADD, norm, 1u << bz_onnx_axis(call, -1, x->shape.rank),
				 true);
	norm = p == 1 ? norm : bz_build_unary(b, BZ_OP_SQRT, norm);
	return bz_where(b, bz_compose_with(b, BZ_OP_NE, norm, 0), bz_div(b, x, norm), 0);
}

/* PyTorch exports a group normalisation as that of an image reshaped to [batch, @groups, -1]. */
static struct bz_value *image_in_groups(const struct bz_value *x, int64_t *groups)
{
	struct bz_value *image = bz_made_by(x, BZ_OP_RESHAPE) ? bz_operand(x->node, 0) : NULL;
	int64_t channels;

	if (!image || image->shape.rank < 3 || x->shape.rank != 3 ||
	    image->shape.dims[0] != x->shape.dims[0] ||
	    !bz_expr_constant(image->shape.dims[CHANNEL_AXIS], &channels) ||
	    !bz_expr_constant(x->shape.dims[CHANNEL_AXIS], groups))
		return NULL;
	return *groups && channels && channels % *groups == 0 ? image : NULL;
}

static struct bz_value *lower_instance(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	int rank = x->shape.rank;
	uint32_t axes = bz_onnx_axes_from(bz_normalise_axis(CHANNEL_AXIS, rank) + 1, rank);
	int64_t groups;
	struct bz_value *image = image_in_groups(x, &groups);

	if (image)
		return bz_compose_reshape(b, normalise_groups(call, image, groups, true),
					  &x->shape);
	x = bz_compose_normalise(b, x, axes, epsilon_of(call)).value;
	x = per_channel(b, BZ_OP_MUL, x, call->inputs[1]);
	return per_channel(b, BZ_OP_ADD, x, call->inputs[2]);
}

/* Returns the running statistic in input @index, moved towards that of this batch. */
static struct bz_value *running(struct bz_onnx_call *call, size_t index, struct bz_value *current)
{
	struct bz_builder *b = call->builder;
	struct bz_value *old = bz_compose_cast(b, call->inputs[index], current->dtype);
	double momentum = bz_onnx_float(call, "momentum", 0.9f);

	old = bz_mul_number(b, old, momentum);
	return bz_compose_cast(b, bz_add(b, old, bz_mul_number(b, current, 1 - momentum)),
			       call->inputs[index]->dtype);
}

static struct bz_value *lower_batch(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_compose_widen(b, call->inputs[0]), *bias = call->inputs[2],
			*mean = call->inputs[3];
	struct bz_value *scale = bz_compose_cast(b, call->inputs[1], x->dtype);
	struct bz_value *variance = bz_compose_cast(b, call->inputs[4], x->dtype);

	if (bz_onnx_int(call, "training_mode", 0)) {
		uint32_t axes = bz_onnx_axes_from(0, x->shape.rank) & ~(1u << CHANNEL_AXIS);
		struct bz_value *centred;

		mean = bz_compose_mean(b, x, axes, false);
		centred = per_channel(b, BZ_OP_SUB, x, mean);
		variance = bz_compose_mean(b, bz_mul(b, centred, centred), axes, false);
		call->outputs[1] = running(call, 3, mean);
		call->outputs[2] = running(call, 4, variance);
	}
	scale = bz_build_binary(b, BZ_OP_MUL, scale, inverse_deviation(call, variance));
	x = per_channel(b, BZ_OP_SUB, x, mean);
	x = per_channel(b, BZ_OP_MUL, x, scale);
	return bz_compose_cast(b, per_channel(b, BZ_OP_ADD, x, bias), call->inputs[0]->dtype);
}

const struct bz_onnx_operator bz_onnx_normalisations[] = {
	{ "BatchNormalization", 5, 5, lower_batch, 0, BZ_ONNX_AS_GIVEN },
	{ "GroupNormalization", 3, 3, lower_group, 0, BZ_ONNX_WIDENED },
	{ "InstanceNormalization", 3, 3, lower_instance, 0, BZ_ONNX_WIDENED },
	{ "LayerNormalization", 2, 3, lower_layer, 0, BZ_ONNX_WIDENED },
	{ "LogSoftmax", 1, 1, lower_log_softmax, 0, BZ_ONNX_WIDENED },
	{ "LpNormalization", 1, 1, lower_lp, 0, BZ_ONNX_WIDENED },
	{ "MeanVarianceNormalization", 1, 1, lower_mean_variance, 0, BZ_ONNX_WIDENED },
	{ "RMSNormalization", 2, 2, lower_root_mean_square, 0, BZ_ONNX_AS_GIVEN },
	{ "SimplifiedLayerNormalization", 2, 2, lower_root_mean_square, 0, BZ_ONNX_AS_GIVEN },
	{ "Softmax", 1, 1, lower_softmax, 0, BZ_ONNX_WIDENED },
	{ 0 },
};
