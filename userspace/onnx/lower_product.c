// SPDX-License-Identifier: MIT
/* Matrix products. */
#include <math.h>

#include "onnx/operators.h"

static struct bz_value *lower_matmul(struct bz_onnx_call *call)
{
	return bz_compose_matmul(call->builder, call->inputs[0], call->inputs[1]);
}

static struct bz_value *scaled_by(struct bz_onnx_call *call, const char *name, struct bz_value *x)
{
	float factor = bz_onnx_float(call, name, 1);

	if (!bz_dtype_is(x->dtype, BZ_CLASS_FLOAT) && factor != truncf(factor))
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "%s must be a whole number for %s", name,
			 bz_dtypes[x->dtype].name);
	return factor == 1 ? x : bz_compose_with(call->builder, BZ_OP_MUL, x, factor);
}

static struct bz_value *lower_gemm(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *y = call->inputs[1], *bias = call->inputs[2];
	struct bz_value *product;

	if (y->shape.rank != 2)
		bz_raise(BRAZE_ERROR_MODEL, "B must have 2 axes, but has %d", y->shape.rank);
	if (bz_onnx_int(call, "transA", 0) && x->shape.rank > 1)
		x = bz_compose_transpose_matrix(b, x);
	if (bz_onnx_int(call, "transB", 0))
		y = bz_compose_transpose_matrix(b, y);
	product = scaled_by(call, "alpha", bz_compose_matmul(b, x, y));
	if (!bias || bz_onnx_float(call, "beta", 1) == 0)
		return product;
	bias = bz_compose_broadcast(b, scaled_by(call, "beta", bias), &product->shape);
	return bz_build_binary(b, BZ_OP_ADD, product, bias);
}

const struct bz_onnx_operator bz_onnx_products[] = {
	{ "Gemm", 2, 3, lower_gemm, 0, BZ_ONNX_WIDENED },
	{ "MatMul", 2, 2, lower_matmul, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
