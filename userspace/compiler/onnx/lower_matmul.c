// SPDX-License-Identifier: MIT
/* MatMul, Gemm, Einsum and determinants. */
#include <math.h>

#include "compiler/compose/einsum.h"
#include "compiler/compose/index.h"
#include "compiler/compose/loop.h"
#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/qdq.h"

static struct bz_value *lower_matmul(struct bz_onnx_call *call)
{
	struct bz_value *quantised = bz_onnx_qdq_matmul(call, false, false);

	if (quantised)
		return quantised;
	bz_onnx_broadcast(call, call->inputs, 2, 2);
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
	bool transposes_a = bz_onnx_int(call, "transA", 0),
	     transposes_b = bz_onnx_int(call, "transB", 0);
	struct bz_value *product;

	if (y->shape.rank != 2)
		bz_raise(BRAZE_ERROR_MODEL, "B must have 2 axes, but has %d", y->shape.rank);
	if (transposes_a && x->shape.rank > 1)
		x = bz_compose_transpose_matrix(b, x);
	if (transposes_b)
		y = bz_compose_transpose_matrix(b, y);
	product =
		bz_onnx_qdq_matmul(call, transposes_a, transposes_b) ?: bz_compose_matmul(b, x, y);
	product = scaled_by(call, "alpha", product);
	if (!bias || bz_onnx_float(call, "beta", 1) == 0)
		return product;
	bias = bz_compose_dynamic_broadcast(b, scaled_by(call, "beta", bias), &product->shape);
	return bz_build_binary(b, BZ_OP_ADD, product, bias);
}

static struct bz_value *lower_einsum(struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *equation =
		bz_onnx_attribute(call, "equation", BZ_ONNX_STRING);
	struct bz_builder *b = call->builder;

	if (!equation)
		bz_raise(BRAZE_ERROR_MODEL, "attribute equation is missing");
	return bz_compose_einsum(
		b, bz_strndup(b->graph->arena, equation->bytes.data ?: "", equation->bytes.size),
		call->inputs, call->input_count);
}

/* Each row may have its own matrix, so this is a reduction that reads each matrix in place. */
static struct bz_value *lower_grouped_matmul(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_onnx_input(call, 0, 2), *weights = bz_onnx_input(call, 1, 3);
	struct bz_value *groups = bz_onnx_input(call, 2, 2), *bias = bz_onnx_input(call, 3, 2), *y;

	if (!bz_onnx_int(call, "transB", 0))
		weights = bz_compose_transpose_matrix(b, weights);
	x = bz_compose_unsqueeze(b, bz_compose_unsqueeze(b, x, 1), 1);
	y = bz_build_reduce(b, BZ_OP_ADD, bz_mul(b, x, bz_compose_take(b, weights, groups, 0)),
			    1u << 3);
	return bias ? bz_add(b, y, bz_compose_take(b, bias, groups, 0)) : y;
}

/* Gaussian elimination of [batch, n, n], a column a trip, with the largest pivot swapped in. */
static void eliminate(struct bz_loop_draft *loop)
{
	struct bz_builder *b = &loop->body;
	struct bz_value *x = loop->carried[0], *k = loop->trip,
			*column = bz_compose_take(b, x, k, 2);
	struct bz_value *rows = bz_build_iota(b, &column->shape, 1), *best, *order, *pivot,
			*factors;

	best = bz_where(b, bz_le(b, k, rows), bz_build_unary(b, BZ_OP_ABS, column), -1);
	best = bz_compose_find_extreme(b, BZ_OP_MAX, best, 1, false);
	order = bz_compose_select(b, bz_eq(b, rows, bz_compose_unsqueeze(b, best, 1)), k, rows);
	order = bz_compose_select(b, bz_eq(b, rows, k), bz_compose_unsqueeze(b, best, 1), order);
	x = bz_compose_take_along(b, x, bz_compose_broadcast_at(b, order, &x->shape, 0), 1);
	column = bz_compose_take(b, x, k, 2);
	pivot = bz_compose_take(b, column, k, 1);
	factors = bz_div(b, column, bz_compose_unsqueeze(b, pivot, 1));
	factors = bz_where(b, bz_compose_with(b, BZ_OP_NE, column, 0), factors, 0);
	factors = bz_compose_unsqueeze(b, bz_where(b, bz_lt(b, k, rows), factors, 0), 2);
	loop->carried[0] = bz_sub(
		b, x, bz_mul(b, factors, bz_compose_unsqueeze(b, bz_compose_take(b, x, k, 1), 1)));
	factors = bz_where(b, bz_eq(b, best, k), bz_compose_like(b, pivot, 1), -1);
	loop->carried[1] = bz_mul(b, loop->carried[1], bz_mul(b, pivot, factors));
}

static struct bz_value *lower_determinant(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *first[2];
	int row = bz_normalise_axis(-2, x->shape.rank);
	struct bz_shape shape = { 0 };
	struct bz_loop_draft loop;

	bz_onnx_require(call, x->shape.dims[row], BZ_EQUAL, x->shape.dims[row + 1]);
	for (int i = 0; i < row; i++)
		bz_shape_append(&shape, x->shape.dims[i]);
	first[0] = bz_compose_merge_axes(b, x, 0, row);
	first[1] =
		bz_compose_splat(b, x->dtype, &(struct bz_shape){ 1, { first[0]->shape.dims[0] } },
				 bz_scalar_identity(BZ_OP_MUL, x->dtype));
	loop = bz_loop_begin(b, x->shape.dims[row], first, 2);
	eliminate(&loop);
	return bz_compose_reshape(b, bz_loop_end(&loop, NULL, 0) + 1, &shape);
}

const struct bz_onnx_operator bz_onnx_matmuls[] = {
	{ "Det", 1, 1, lower_determinant, 0, BZ_ONNX_WIDENED },
	{ "Einsum", 1, BZ_VARIADIC, lower_einsum, 0, BZ_ONNX_WIDENED },
	{ "Gemm", 2, 3, lower_gemm, 0, BZ_ONNX_WIDENED },
	{ "GroupedMatMul", 3, 4, lower_grouped_matmul, 0, BZ_ONNX_WIDENED },
	{ "MatMul", 2, 2, lower_matmul, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
