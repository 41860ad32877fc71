// SPDX-License-Identifier: MIT
#include "compiler/compose/index.h"
#include "compiler/onnx/operators.h"

#define CLASS_AXIS 1

enum reduction {
	MEAN,
	SUM,
	NONE,
};

static struct bz_value *likelihood_loss(struct bz_onnx_call *call, struct bz_value *logarithms)
{
	enum reduction reduction =
		bz_onnx_choice(call, "reduction", (const char *[]){ "mean", "sum", "none", NULL });
	const struct bz_onnx_attribute *ignored =
		bz_onnx_attribute(call, "ignore_index", BZ_ONNX_INT);
	int axis = bz_normalise_axis(CLASS_AXIS, logarithms->shape.rank);
	struct bz_builder *b = call->builder;
	struct bz_value *labels =
		bz_compose_indices(b, bz_onnx_input(call, 1, logarithms->shape.rank - 1));
	struct bz_value *counts = bz_eq(b, labels, labels), *weights = bz_onnx_input(call, 2, 1),
			*loss;
	uint32_t all = bz_onnx_axes_from(0, labels->shape.rank);

	if (ignored) {
		union bz_scalar label = { .integer = ignored->integer };

		counts = bz_build_binary(b, BZ_OP_NE, labels,
					 bz_compose_splat(b, BRAZE_INT64, &labels->shape, label));
		labels = bz_where(b, counts, labels, 0);
	}
	loss = bz_compose_take_along(b, logarithms, bz_compose_unsqueeze(b, labels, axis), axis);
	loss = bz_build_unary(b, BZ_OP_NEG, bz_compose_pick(b, loss, axis, 0));
	weights = weights ? bz_compose_take(b, weights, labels, 0) : bz_compose_like(b, loss, 1);
	loss = bz_where(b, counts, bz_mul(b, loss, weights), 0);
	if (reduction == NONE)
		return loss;
	loss = bz_build_reduce(b, BZ_OP_ADD, loss, all);
	if (reduction == SUM)
		return loss;
	return bz_div(b, loss, bz_build_reduce(b, BZ_OP_ADD, bz_where(b, counts, weights, 0), all));
}

static struct bz_value *lower_likelihood(struct bz_onnx_call *call)
{
	return likelihood_loss(call, call->inputs[0]);
}

static struct bz_value *lower_cross_entropy(struct bz_onnx_call *call)
{
	struct bz_value *scores = call->inputs[0];

	call->outputs[1] = bz_compose_log_softmax(
		call->builder, scores, 1u << bz_normalise_axis(CLASS_AXIS, scores->shape.rank));
	return likelihood_loss(call, call->outputs[1]);
}

const struct bz_onnx_operator bz_onnx_losses[] = {
	{ "NegativeLogLikelihoodLoss", 2, 3, lower_likelihood, 0, BZ_ONNX_WIDENED },
	{ "SoftmaxCrossEntropyLoss", 2, 3, lower_cross_entropy, 0, BZ_ONNX_ALL_WIDENED },
	{ 0 },
};
