// SPDX-License-Identifier: MIT
/* What ONNX Runtime's optimiser leaves in transformers. braze fuses these itself. */
#include "compiler/compose/index.h"
#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/operators.h"

static struct bz_value *plus(struct bz_onnx_call *call, struct bz_value *x, size_t input)
{
	return call->inputs[input] ? bz_add(call->builder, x, call->inputs[input]) : x;
}

/* The selector is true for the tanh approximation. */
static struct bz_value *lower_gelu(struct bz_onnx_call *call)
{
	return (call->selector ? bz_compose_tanh_gelu :
				 bz_compose_gelu)(call->builder, plus(call, call->inputs[0], 1));
}

static struct bz_value *lower_quick_gelu(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];

	return bz_mul(
		b, x,
		bz_compose_sigmoid(b, bz_mul_number(b, x, bz_onnx_float(call, "alpha", 1.702f))));
}

static struct bz_value *lower_fused_matmul(struct bz_onnx_call *call)
{
	static const char *const transposes[] = { "transA", "transB" };
	struct bz_builder *b = call->builder;

	if (bz_onnx_int(call, "transBatchA", 0) || bz_onnx_int(call, "transBatchB", 0))
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "transBatchA and transBatchB are not supported");
	for (size_t i = 0; i < BZ_COUNT_OF(transposes); i++)
		if (bz_onnx_int(call, transposes[i], 0) && call->inputs[i]->shape.rank > 1)
			call->inputs[i] = bz_compose_transpose_matrix(b, call->inputs[i]);
	bz_onnx_broadcast(call, call->inputs, 2, 2);
	return bz_mul_number(b, bz_compose_matmul(b, call->inputs[0], call->inputs[1]),
			     bz_onnx_float(call, "alpha", 1));
}

/*
 * Normalises along the last axis, and multiplies by input @scale. If @centred, the next input is a
 * bias.
 */
static struct bz_value *normalise(struct bz_onnx_call *call, struct bz_value *x, bool centred,
				  size_t scale)
{
	uint32_t axes = 1u << bz_normalise_axis(-1, x->shape.rank);

	if (!call->inputs[scale])
		bz_raise(BRAZE_ERROR_MODEL, "gamma is missing");
	x = (centred ? bz_compose_normalise : bz_compose_normalise_power)(
		    call->builder, x, axes, bz_onnx_float(call, "epsilon", 1e-12f))
		    .value;
	x = bz_mul(call->builder, x, call->inputs[scale]);
	return centred ? plus(call, x, scale + 1) : x;
}

/* The selector is true for layer normalisation, and false for RMS normalisation. */
static struct bz_value *lower_skip_normalisation(struct bz_onnx_call *call)
{
	call->outputs[3] = plus(call, plus(call, call->inputs[0], 1), call->selector ? 4 : 3);
	return normalise(call, call->outputs[3], call->selector, 2);
}

static struct bz_value *embedding(struct bz_onnx_call *call, size_t table, struct bz_value *indices)
{
	if (!call->inputs[table])
		bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", table);
	indices = bz_compose_forward_indices(call->builder, indices);
	return bz_compose_widen(
		call->builder,
		bz_compose_take(call->builder, bz_onnx_input(call, table, 2), indices, 0));
}

static struct bz_value *lower_embed_normalisation(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *words = bz_onnx_input(call, 0, 2), *mask = bz_onnx_input(call, 7, 2);
	struct bz_value *sum = embedding(call, 2, words);
	enum braze_dtype dtype = call->inputs[2]->dtype;

	sum = bz_add(
		b, sum,
		embedding(call, 3,
			  call->inputs[8] ?: bz_count_up(b, words->shape.dims[1], BRAZE_INT64)));
	if (call->inputs[1])
		sum = bz_add(b, sum, embedding(call, 4, call->inputs[1]));
	for (size_t i = 5; i <= 6; i++)
		call->inputs[i] = call->inputs[i] ? bz_compose_widen(b, call->inputs[i]) : NULL;
	mask = mask ? bz_eq_number(b, mask, 1) : bz_zeros(b, BRAZE_BOOL, &words->shape);
	call->outputs[1] = bz_build_reduce(b, BZ_OP_ADD, bz_build_cast(b, mask, BRAZE_INT32), 2);
	call->outputs[2] = bz_compose_cast(b, sum, dtype);
	return bz_compose_cast(b, normalise(call, sum, true, 5), dtype);
}

const struct bz_onnx_operator bz_onnx_transformer_layers[] = {
	{ "com.microsoft.BiasGelu", 2, 2, lower_gelu, false, BZ_ONNX_WIDENED },
	{ "com.microsoft.EmbedLayerNormalization", 1, 9, lower_embed_normalisation, 0,
	  BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.FastGelu", 1, 2, lower_gelu, true, BZ_ONNX_WIDENED },
	{ "com.microsoft.FusedMatMul", 2, 2, lower_fused_matmul, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.Gelu", 1, 1, lower_gelu, false, BZ_ONNX_WIDENED },
	{ "com.microsoft.QuickGelu", 1, 1, lower_quick_gelu, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.SkipLayerNormalization", 3, 5, lower_skip_normalisation, true,
	  BZ_ONNX_ALL_WIDENED },
	{ "com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, lower_skip_normalisation, false,
	  BZ_ONNX_ALL_WIDENED },
	{ 0 },
};
