// SPDX-License-Identifier: MIT
/* What ONNX Runtime's optimisers leave in convolutional and diffusion networks. */
#include <string.h>

#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/operators.h"

static const char *const activations[] = {
	"",
	"Clip",
	"Elu",
	"HardSigmoid",
	"HardSwish",
	"LeakyRelu",
	"ParametricSoftplus",
	"Relu",
	"ScaledTanh",
	"Selu",
	"Sigmoid",
	"Softplus",
	"Softsign",
	"Tanh",
	"ThresholdedRelu",
	NULL,
};

/* FusedConv lists the activation's parameters, and FusedGemm has an attribute for each. */
static struct bz_value *activate(struct bz_onnx_call *call, struct bz_value *x)
{
	static const char *const names[] = { "alpha", "beta", "gamma" };
	const char *name = activations[bz_onnx_choice(call, "activation", activations)];
	const struct bz_onnx_attribute *list =
		bz_onnx_attribute(call, "activation_params", BZ_ONNX_FLOATS);
	struct bz_builder *b = call->builder;
	bz_onnx_attributes attributes = { 0 };

	for (size_t i = 0; i < BZ_COUNT_OF(names); i++) {
		const struct bz_onnx_attribute *own = bz_onnx_attribute(
			call, bz_format(b->graph->arena, "activation_%s", names[i]), BZ_ONNX_FLOAT);

		if (own || (list && i < list->reals.count))
			bz_vec_push(b->graph->arena, &attributes,
				    (struct bz_onnx_attribute){
					    .name = names[i],
					    .type = BZ_ONNX_FLOAT,
					    .real = own ? own->real : list->reals.items[i] });
	}
	if (strcmp(name, "Clip") != 0)
		return *name ? bz_onnx_apply(call, name, &attributes, &x, 1) : x;
	if (attributes.count != 2)
		bz_raise(BRAZE_ERROR_MODEL, "Clip needs 2 activation_params");
	return bz_min_number(b, bz_max_number(b, x, attributes.items[0].real),
			     attributes.items[1].real);
}

static struct bz_value *channels_first(struct bz_onnx_call *call, struct bz_value *x)
{
	return bz_compose_move_axis(call->builder, x, bz_normalise_axis(-1, x->shape.rank),
				    bz_normalise_axis(1, x->shape.rank));
}

static struct bz_value *channels_last(struct bz_onnx_call *call, struct bz_value *x)
{
	return bz_compose_move_axis(call->builder, x, 1, x->shape.rank - 1);
}

static struct bz_value *lower_fused_conv(struct bz_onnx_call *call)
{
	struct bz_value *y = bz_onnx_apply(call, "Conv", NULL, call->inputs, 3);

	return activate(call, call->inputs[3] ? bz_add(call->builder, y, call->inputs[3]) : y);
}

static struct bz_value *lower_nhwc_conv(struct bz_onnx_call *call)
{
	for (size_t i = 0; i < 2; i++)
		call->inputs[i] = channels_first(call, call->inputs[i]);
	return channels_last(call, bz_onnx_apply(call, "Conv", NULL, call->inputs, 3));
}

static struct bz_value *lower_nhwc_max_pool(struct bz_onnx_call *call)
{
	struct bz_value *x = channels_first(call, call->inputs[0]);

	return channels_last(call, bz_onnx_apply(call, "MaxPool", NULL, &x, 1));
}

static struct bz_value *lower_fused_gemm(struct bz_onnx_call *call)
{
	return activate(call, bz_onnx_apply(call, "Gemm", NULL, call->inputs, 3));
}

static struct bz_value *lower_bias_add(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;

	return bz_add(b, bz_add(b, call->inputs[0], call->inputs[1]), call->inputs[2]);
}

static struct bz_value *lower_bias_split_gelu(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_add(b, bz_onnx_input(call, 0, 3), call->inputs[1]);

	x = bz_onnx_divide_axis(call, x, 2, 2);
	return bz_mul(b, bz_compose_pick(b, x, 2, 0),
		      bz_compose_gelu(b, bz_compose_pick(b, x, 2, 1)));
}

static struct bz_value *normalise_groups(struct bz_onnx_call *call, struct bz_value *x)
{
	bool is_last = bz_onnx_int(call, "channels_last", 1);
	struct bz_builder *b = call->builder;
	struct bz_value *operands[] = { is_last ? channels_first(call, x) : x,
					bz_compose_cast(b, call->inputs[1], x->dtype),
					bz_compose_cast(b, call->inputs[2], x->dtype) };
	struct bz_onnx_attribute listed[] = {
		{ "num_groups", .type = BZ_ONNX_INT, .integer = bz_onnx_count(call, "groups", 0) },
		{ "epsilon", .type = BZ_ONNX_FLOAT, .real = bz_onnx_float(call, "epsilon", 1e-5f) },
	};
	bz_onnx_attributes attributes = { .items = listed, .count = BZ_COUNT_OF(listed) };

	x = bz_onnx_apply(call, "GroupNormalization", &attributes, operands, BZ_COUNT_OF(operands));
	if (bz_onnx_required_int(call, "activation"))
		x = bz_mul(b, x, bz_compose_sigmoid(b, x));
	return is_last ? channels_last(call, x) : x;
}

static struct bz_value *lower_group_norm(struct bz_onnx_call *call)
{
	return normalise_groups(call, bz_onnx_input(call, 0, 4));
}

/* The skip may lack the spatial axes. */
static struct bz_value *lower_skip_group_norm(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *skip = call->inputs[3];

	if (!bz_onnx_int(call, "channels_last", 1))
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the channels must be last");
	if (skip->shape.rank == 2)
		skip = bz_compose_unsqueeze(b, bz_compose_unsqueeze(b, skip, 1), 1);
	call->outputs[1] = bz_add(b, bz_onnx_input(call, 0, 4), skip);
	if (call->inputs[4])
		call->outputs[1] = bz_add(b, call->outputs[1], call->inputs[4]);
	return normalise_groups(call, call->outputs[1]);
}

static struct bz_value *lower_bias_softmax(struct bz_onnx_call *call)
{
	int rank = call->inputs[0]->shape.rank;

	bz_onnx_broadcast(call, call->inputs, 2, 0);
	return bz_compose_softmax(call->builder,
				  bz_add(call->builder, call->inputs[0], call->inputs[1]),
				  bz_onnx_axes_from(bz_onnx_axis(call, 1, rank), rank));
}

const struct bz_onnx_operator bz_onnx_fused_layers[] = {
	{ "com.microsoft.BiasAdd", 3, 3, lower_bias_add, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.BiasSoftmax", 2, 2, lower_bias_softmax, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.BiasSplitGelu", 2, 2, lower_bias_split_gelu, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.FusedConv", 2, 4, lower_fused_conv, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.FusedGemm", 2, 3, lower_fused_gemm, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.GroupNorm", 3, 3, lower_group_norm, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.NhwcConv", 2, 3, lower_nhwc_conv, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.NhwcMaxPool", 1, 1, lower_nhwc_max_pool, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.SkipGroupNorm", 4, 5, lower_skip_group_norm, 0, BZ_ONNX_ALL_WIDENED },
	{ 0 },
};
