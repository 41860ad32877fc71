// SPDX-License-Identifier: MIT
#include <math.h>

#include "compiler/onnx/operators.h"

#define SELU_ALPHA 1.6732632423543772f
#define SELU_GAMMA 1.0507009873554805f

static struct bz_value *times(struct bz_builder *b, struct bz_value *x, double factor)
{
	return bz_compose_with(b, BZ_OP_MUL, x, factor);
}

/* Returns the input times @gate. */
static struct bz_value *gated(struct bz_onnx_call *call, struct bz_value *gate)
{
	return bz_build_binary(call->builder, BZ_OP_MUL, call->inputs[0], gate);
}

static struct bz_value *lower_relu(struct bz_onnx_call *call)
{
	return bz_compose_relu(call->builder, call->inputs[0]);
}

static struct bz_value *lower_leaky_relu(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];

	return bz_compose_leaky_relu(b, BZ_OP_LT, x,
				     bz_compose_like(b, x, bz_onnx_float(call, "alpha", 0.01f)));
}

static struct bz_value *lower_prelu(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];

	return bz_compose_leaky_relu(b, BZ_OP_LT, x,
				     bz_compose_dynamic_broadcast(b, call->inputs[1], &x->shape));
}

static struct bz_value *lower_thresholded_relu(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	struct bz_value *threshold = bz_compose_like(b, x, bz_onnx_float(call, "alpha", 1));
	struct bz_value *passes = bz_build_binary(b, BZ_OP_LT, threshold, x);

	return bz_build_select(b, passes, x, bz_compose_like(b, x, 0));
}

static struct bz_value *exponential_unit(struct bz_onnx_call *call, struct bz_value *exponent,
					 double alpha)
{
	struct bz_value *x = call->inputs[0];

	return bz_compose_elu(call->builder, x, exponent, bz_compose_like(call->builder, x, alpha));
}

static struct bz_value *lower_elu(struct bz_onnx_call *call)
{
	return exponential_unit(call, call->inputs[0], bz_onnx_float(call, "alpha", 1));
}

static struct bz_value *lower_selu(struct bz_onnx_call *call)
{
	float alpha = bz_onnx_float(call, "alpha", SELU_ALPHA);

	return times(call->builder, exponential_unit(call, call->inputs[0], alpha),
		     bz_onnx_float(call, "gamma", SELU_GAMMA));
}

static struct bz_value *lower_celu(struct bz_onnx_call *call)
{
	float alpha = bz_onnx_float(call, "alpha", 1);

	return exponential_unit(
		call, bz_compose_with(call->builder, BZ_OP_DIV, call->inputs[0], alpha), alpha);
}

static struct bz_value *lower_sigmoid(struct bz_onnx_call *call)
{
	return bz_compose_sigmoid(call->builder, call->inputs[0]);
}

static struct bz_value *lower_swish(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *scaled = times(b, call->inputs[0], bz_onnx_float(call, "alpha", 1));

	return gated(call, bz_compose_sigmoid(b, scaled));
}

static struct bz_value *hard_sigmoid(struct bz_builder *b, struct bz_value *x, double alpha,
				     double beta)
{
	struct bz_value *line = bz_compose_with(b, BZ_OP_ADD, times(b, x, alpha), beta);

	return bz_compose_with(b, BZ_OP_MIN, bz_compose_relu(b, line), 1);
}

static struct bz_value *lower_hard_sigmoid(struct bz_onnx_call *call)
{
	return hard_sigmoid(call->builder, call->inputs[0], bz_onnx_float(call, "alpha", 0.2f),
			    bz_onnx_float(call, "beta", 0.5f));
}

static struct bz_value *lower_hard_swish(struct bz_onnx_call *call)
{
	return gated(call, hard_sigmoid(call->builder, call->inputs[0], 1.0 / 6, 0.5));
}

/* max(x, 0) + log1p(exp(-|x|)), whose exponential cannot overflow. */
static struct bz_value *lower_softplus(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	struct bz_value *below = bz_build_unary(b, BZ_OP_NEG, bz_build_unary(b, BZ_OP_ABS, x));
	struct bz_value *excess = bz_compose_log1p(b, bz_build_unary(b, BZ_OP_EXP, below));

	return bz_build_binary(b, BZ_OP_ADD, bz_compose_relu(b, x), excess);
}

static struct bz_value *lower_mish(struct bz_onnx_call *call)
{
	return gated(call, bz_build_unary(call->builder, BZ_OP_TANH, lower_softplus(call)));
}

static struct bz_value *lower_softsign(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];

	return bz_build_binary(b, BZ_OP_DIV, x,
			       bz_compose_with(b, BZ_OP_ADD, bz_build_unary(b, BZ_OP_ABS, x), 1));
}

static struct bz_value *lower_gelu(struct bz_onnx_call *call)
{
	if (bz_onnx_choice(call, "approximate", (const char *[]){ "none", "tanh", NULL }))
		return bz_compose_tanh_gelu(call->builder, call->inputs[0]);
	return bz_compose_gelu(call->builder, call->inputs[0]);
}

static struct bz_value *lower_swiglu(struct bz_onnx_call *call)
{
	return bz_build_binary(call->builder, BZ_OP_MUL, lower_swish(call), call->inputs[1]);
}

static struct bz_value *lower_geglu(struct bz_onnx_call *call)
{
	return bz_build_binary(call->builder, BZ_OP_MUL, lower_gelu(call), call->inputs[1]);
}

static struct bz_value *lower_shrink(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	float bias = bz_onnx_float(call, "bias", 0), limit = bz_onnx_float(call, "lambd", 0.5f);
	struct bz_value *above = bz_build_binary(b, BZ_OP_LT, bz_compose_like(b, x, limit), x);
	struct bz_value *below = bz_compose_with(b, BZ_OP_LT, x, -limit);
	struct bz_value *lowered = bz_compose_with(b, BZ_OP_SUB, x, bias);
	struct bz_value *raised = bz_compose_with(b, BZ_OP_ADD, x, bias);

	return bz_build_select(b, below, raised,
			       bz_build_select(b, above, lowered, bz_compose_like(b, x, 0)));
}

const struct bz_onnx_operator bz_onnx_activations[] = {
	{ "Celu", 1, 1, lower_celu, 0, BZ_ONNX_WIDENED },
	{ "Elu", 1, 1, lower_elu, 0, BZ_ONNX_WIDENED },
	{ "GeGLU", 2, 2, lower_geglu, 0, BZ_ONNX_WIDENED },
	{ "Gelu", 1, 1, lower_gelu, 0, BZ_ONNX_WIDENED },
	{ "HardSigmoid", 1, 1, lower_hard_sigmoid, 0, BZ_ONNX_WIDENED },
	{ "HardSwish", 1, 1, lower_hard_swish, 0, BZ_ONNX_WIDENED },
	{ "LeakyRelu", 1, 1, lower_leaky_relu, 0, BZ_ONNX_WIDENED },
	{ "Mish", 1, 1, lower_mish, 0, BZ_ONNX_WIDENED },
	{ "PRelu", 2, 2, lower_prelu, 0, BZ_ONNX_AS_GIVEN },
	{ "Relu", 1, 1, lower_relu, 0, BZ_ONNX_AS_GIVEN },
	{ "Selu", 1, 1, lower_selu, 0, BZ_ONNX_WIDENED },
	{ "Shrink", 1, 1, lower_shrink, 0, BZ_ONNX_WIDENED },
	{ "Sigmoid", 1, 1, lower_sigmoid, 0, BZ_ONNX_WIDENED },
	{ "Softplus", 1, 1, lower_softplus, 0, BZ_ONNX_WIDENED },
	{ "Softsign", 1, 1, lower_softsign, 0, BZ_ONNX_WIDENED },
	{ "SwiGLU", 2, 2, lower_swiglu, 0, BZ_ONNX_WIDENED },
	{ "Swish", 1, 1, lower_swish, 0, BZ_ONNX_WIDENED },
	{ "ThresholdedRelu", 1, 1, lower_thresholded_relu, 0, BZ_ONNX_WIDENED },
	{ 0 },
};
