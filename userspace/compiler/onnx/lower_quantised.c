// SPDX-License-Identifier: MIT
/* Quantisation, dequantisation, and quantised matmuls and convolutions. */
#include <inttypes.h>
#include <limits.h>

#include "compiler/compose/block_matmul.h"
#include "compiler/compose/quantised.h"
#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/window.h"

/* Broadcasts @parameter, which has an element for each block of @size on @axis, to @shape. */
static struct bz_value *per_block(struct bz_onnx_call *call, struct bz_value *parameter,
				  const struct bz_shape *shape, int axis, int64_t size)
{
	const struct bz_expr *block = bz_onnx_number(call, size);

	if (parameter->shape.rank != shape->rank)
		bz_raise(BRAZE_ERROR_MODEL, "a scale or zero point of blocks needs %d axes",
			 shape->rank);
	bz_onnx_require(call, parameter->shape.dims[axis], BZ_EQUAL,
			bz_expr_ceil_div(shape->dims[axis], block));
	parameter = bz_compose_repeat(call->builder, parameter, axis, block);
	return bz_compose_narrow(call->builder, parameter, axis, bz_onnx_number(call, 0),
				 shape->dims[axis]);
}

static bool is_single(const struct bz_onnx_call *call, const struct bz_value *x)
{
	return bz_expr_is(bz_shape_elements(&call->builder->graph->exprs, &x->shape), 1);
}

/*
 * Returns input @index, or NULL. It is a per-tensor scale or zero point for @x, or a per-axis one.
 */
static struct bz_value *per_axis(struct bz_onnx_call *call, size_t index, const struct bz_value *x,
				 int64_t axis)
{
	struct bz_value *parameter = call->inputs[index];

	if (!parameter || is_single(call, parameter))
		return parameter ? bz_onnx_scalar(call, parameter) : NULL;
	if (parameter->shape.rank > 1)
		return parameter;
	return bz_compose_broadcast_at(call->builder, parameter, &x->shape,
				       bz_normalise_axis(axis, x->shape.rank));
}

static struct bz_value *linear_parameter(struct bz_onnx_call *call, size_t index)
{
	const struct bz_value *x = call->inputs[0];

	if (call->inputs[index] && !is_single(call, call->inputs[index]) &&
	    bz_onnx_int(call, "block_size", 0))
		return per_block(call, call->inputs[index], &x->shape,
				 bz_onnx_axis(call, 1, x->shape.rank),
				 bz_onnx_count(call, "block_size", 0));
	return per_axis(call, index, x, bz_onnx_int(call, "axis", 1));
}

static struct bz_value *lower_quantise(struct bz_onnx_call *call)
{
	struct bz_value *scale = linear_parameter(call, 1), *zero = linear_parameter(call, 2);
	enum braze_dtype dtype =
		zero ? zero->dtype : bz_onnx_type(call, "output_dtype", BRAZE_UINT8);

	scale = bz_compose_cast(call->builder, scale,
				bz_onnx_type(call, "precision", scale->dtype));
	return bz_compose_quantise(call->builder, call->inputs[0], scale, zero, dtype);
}

static struct bz_value *lower_dequantise(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *scale = linear_parameter(call, 1), *zero = linear_parameter(call, 2);
	struct bz_value *y =
		bz_compose_dequantise(b, call->inputs[0], bz_compose_widen(b, scale), zero);

	call->dequantises = true;
	return bz_compose_cast(b, y, bz_onnx_type(call, "output_dtype", scale->dtype));
}

static struct bz_value *lower_dynamic_quantise(struct bz_onnx_call *call)
{
	struct bz_quantised q = bz_compose_quantise_to_fit(call->builder, call->inputs[0]);

	call->outputs[1] = q.scale;
	call->outputs[2] = q.zero;
	return q.value;
}

/* In a list of inputs, this marks one that the operator does not have. */
#define NO_INPUT (BZ_ONNX_MAX_ARITY - 1)

/* Returns those inputs, with a scale or zero point of one element as a scalar. */
static struct bz_quantised bytes_at(struct bz_onnx_call *call, size_t value, size_t scale,
				    size_t zero)
{
	struct bz_quantised q = { call->inputs[value], call->inputs[scale], call->inputs[zero] };
	struct bz_value **parameters[] = { &q.scale, &q.zero };

	if (!bz_dtype_is(q.value->dtype, BZ_CLASS_INTEGER) || bz_dtypes[q.value->dtype].size != 1 ||
	    (q.zero && q.zero->dtype != q.value->dtype))
		bz_raise(BRAZE_ERROR_MODEL,
			 "input %zu and its zero point must both be int8 or uint8", value);
	for (size_t i = 0; i < BZ_COUNT_OF(parameters); i++)
		if (*parameters[i] && is_single(call, *parameters[i]))
			*parameters[i] = bz_onnx_scalar(call, *parameters[i]);
	return q;
}

/* A factor's scale and zero point may be for each row of the left one, or column of the right. */
static struct bz_quantised factor(struct bz_onnx_call *call, size_t value, size_t scale,
				  size_t zero)
{
	struct bz_quantised q = bytes_at(call, value, scale, zero);
	struct bz_value **parameters[] = { &q.scale, &q.zero };

	for (size_t i = 0; !value && i < BZ_COUNT_OF(parameters); i++)
		if (*parameters[i] && (*parameters[i])->shape.rank == 1)
			*parameters[i] = bz_compose_unsqueeze(call->builder, *parameters[i], 1);
	return q;
}

/* Broadcasts the batch axes of A and B, and of any scales and zero points that have them. */
static void broadcast_batches(struct bz_onnx_call *call, struct bz_quantised *x,
			      struct bz_quantised *y)
{
	struct bz_value **all[] = {
		&x->value, &y->value, &x->scale, &y->scale, &x->zero, &y->zero
	};
	struct bz_value *present[BZ_COUNT_OF(all)];
	size_t count = 0;

	for (size_t i = 0; i < BZ_COUNT_OF(all); i++)
		if (*all[i])
			present[count++] = *all[i];
	bz_onnx_broadcast(call, present, count, 2);
	for (size_t i = BZ_COUNT_OF(all); i-- > 0;)
		if (*all[i])
			*all[i] = present[--count];
}

static struct bz_value *lower_integer_matmul(struct bz_onnx_call *call)
{
	struct bz_quantised x = factor(call, 0, NO_INPUT, 2), y = factor(call, 1, NO_INPUT, 3);

	broadcast_batches(call, &x, &y);
	return bz_compose_integer_matmul(call->builder, &x, &y);
}

static struct bz_value *plus_bias(struct bz_onnx_call *call, struct bz_value *y, size_t bias)
{
	return call->inputs[bias] ? bz_add(call->builder, y,
					   bz_compose_widen(call->builder, call->inputs[bias])) :
				    y;
}

static struct bz_value *lower_integer_matmul_to_float(struct bz_onnx_call *call)
{
	struct bz_quantised x = factor(call, 0, 2, 4), y = factor(call, 1, 3, 5);

	broadcast_batches(call, &x, &y);
	return bz_compose_cast(
		call->builder,
		plus_bias(call, bz_compose_quantised_matmul(call->builder, &x, &y), 6),
		x.scale->dtype);
}

static struct bz_value *lower_dynamic_matmul(struct bz_onnx_call *call)
{
	struct bz_quantised x = bz_compose_quantise_to_fit(call->builder, call->inputs[0]),
			    y = factor(call, 1, 2, 3);

	broadcast_batches(call, &x, &y);
	return plus_bias(call, bz_compose_quantised_matmul(call->builder, &x, &y), 4);
}

/*
 * Returns the int32 @sums of factors with the scales @left and @right, as @dtype. The inputs from
 * @first on are the result's scale and zero point.
 */
static struct bz_value *requantise(struct bz_onnx_call *call, struct bz_value *sums,
				   struct bz_value *left, struct bz_value *right, size_t first,
				   enum braze_dtype dtype)
{
	struct bz_builder *b = call->builder;
	struct bz_value *scale = bz_compose_widen(b, left), *zero = call->inputs[first + 1];

	zero = zero ? bz_onnx_scalar(call, zero) : NULL;
	scale = bz_mul(b, scale, bz_compose_widen(b, right));
	scale = bz_div(b, scale, bz_compose_widen(b, bz_onnx_scalar(call, call->inputs[first])));
	sums = bz_mul(b, bz_build_cast(b, sums, scale->dtype), scale);
	return bz_compose_quantise(b, sums, bz_compose_like(b, scale, 1), zero, dtype);
}

static struct bz_value *lower_linear_matmul(struct bz_onnx_call *call)
{
	struct bz_quantised x = factor(call, 0, 1, 2), y = factor(call, 3, 4, 5);

	broadcast_batches(call, &x, &y);
	return requantise(call, bz_compose_integer_matmul(call->builder, &x, &y), x.scale, y.scale,
			  6, call->inputs[7]->dtype);
}

/* The bias is in units of both scales, and so is added to the int32 sums. */
static struct bz_value *lower_linear_gemm(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_quantised x = factor(call, 0, 1, 2), y = factor(call, 3, 4, 5);
	struct bz_value *sums, *scale, *zero = call->inputs[8];

	x.value = bz_onnx_input(call, 0, 2);
	y.value = bz_onnx_input(call, 3, 2);
	if (bz_onnx_int(call, "transA", 0))
		x.value = bz_compose_transpose_matrix(b, x.value);
	if (bz_onnx_int(call, "transB", 0))
		y.value = bz_compose_transpose_matrix(b, y.value);
	sums = plus_bias(call, bz_compose_integer_matmul(b, &x, &y), 6);
	scale = bz_mul_number(b, x.scale, bz_onnx_float(call, "alpha", 1));
	if (!call->inputs[7])
		return bz_mul(b, bz_build_cast(b, sums, scale->dtype), bz_mul(b, scale, y.scale));
	return requantise(call, sums, scale, y.scale, 7, zero ? zero->dtype : x.value->dtype);
}

static struct bz_value *convolve(struct bz_onnx_call *call, struct bz_quantised x,
				 const struct bz_quantised *w, struct bz_value *bias)
{
	x.zero = x.zero ? bz_onnx_scalar(call, x.zero) : NULL;
	if (w->zero && w->zero->shape.rank > 1)
		bz_raise(BRAZE_ERROR_MODEL, "the weights' zero point cannot have %d axes",
			 w->zero->shape.rank);
	return bz_onnx_convolve_bytes(call, &x, w, bias);
}

static struct bz_value *lower_integer_conv(struct bz_onnx_call *call)
{
	struct bz_quantised x = bytes_at(call, 0, NO_INPUT, 2), w = bytes_at(call, 1, NO_INPUT, 3);

	return convolve(call, x, &w, NULL);
}

static struct bz_value *lower_linear_conv(struct bz_onnx_call *call)
{
	struct bz_quantised x = bytes_at(call, 0, 1, 2), w = bytes_at(call, 3, 4, 5);
	struct bz_value *sums = convolve(call, x, &w, bz_onnx_input(call, 8, 1));
	struct bz_value *scale = bz_onnx_scalar(call, x.scale);

	return requantise(call, sums, scale, per_axis(call, 4, sums, 1), 6, call->inputs[7]->dtype);
}

static int field_bits(struct bz_onnx_call *call)
{
	int64_t bits = bz_onnx_int(call, "bits", 4);

	if (bits != 2 && bits != 4 && bits != CHAR_BIT)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "fields of %" PRId64 " bits are not supported, only of 2, 4 and 8", bits);
	return (int)bits;
}

static const struct bz_expr *counted(struct bz_onnx_call *call, const char *name)
{
	return bz_onnx_number(call, bz_onnx_count(call, name, 0));
}

/* Files give a matrix's parts flat or with axes, so only the number of elements must match. */
static struct bz_value *matrix_part(struct bz_onnx_call *call, const char *name, struct bz_value *x,
				    const struct bz_shape *shape)
{
	struct bz_exprs *exprs = &call->builder->graph->exprs;
	int64_t given, needed;

	if (bz_expr_constant(bz_shape_elements(exprs, &x->shape), &given) &&
	    bz_expr_constant(bz_shape_elements(exprs, shape), &needed) && given != needed)
		bz_raise(BRAZE_ERROR_MODEL,
			 "%s has %" PRId64 " elements, but N, K, bits and block_size need %" PRId64,
			 name, given, needed);
	return bz_compose_reshape(call->builder, x, shape);
}

/* This `accuracy_level` lets the activations be rounded to int8. */
#define INT8_ACCURACY 4

static struct bz_value *lower_packed_matmul(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *zeros = call->inputs[3];
	const struct bz_expr *block = counted(call, "block_size"), *depth = counted(call, "K");
	struct bz_shape blocks = { 2, { counted(call, "N"), bz_expr_ceil_div(depth, block) } },
			bytes = blocks;
	struct bz_block_matrix matrix = { .bits = field_bits(call) };
	const struct bz_expr *fields = bz_onnx_number(call, CHAR_BIT / matrix.bits);
	enum bz_op op = bz_onnx_int(call, "accuracy_level", 0) == INT8_ACCURACY ?
				BZ_OP_BLOCK_CONTRACT_INT8 :
				BZ_OP_BLOCK_CONTRACT;

	if (call->inputs[4])
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "g_idx is not supported");
	if (call->inputs[1]->dtype != BRAZE_UINT8)
		bz_raise(BRAZE_ERROR_MODEL, "B must be uint8");
	bz_onnx_require(call, x->shape.dims[bz_normalise_axis(-1, x->shape.rank)], BZ_EQUAL, depth);
	bz_shape_append(&bytes, bz_expr_floor_div(block, fields));
	bz_onnx_require(call, bz_expr_mul(bytes.dims[2], fields), BZ_EQUAL, block);
	matrix.bytes = matrix_part(call, "B", call->inputs[1], &bytes);
	matrix.scales = matrix_part(call, "scales", call->inputs[2], &blocks);
	if (zeros && zeros->dtype == BRAZE_UINT8) {
		zeros = matrix_part(
			call, "zero_points", zeros,
			&(struct bz_shape){
				2, { blocks.dims[0], bz_expr_ceil_div(blocks.dims[1], fields) } });
		matrix.zeros = bz_compose_unpack(b, zeros, matrix.bits,
						 bz_expr_mul(zeros->shape.dims[1], fields));
	} else if (zeros) {
		matrix.zeros = matrix_part(call, "zero_points", zeros, &blocks);
	} else {
		matrix.zeros = bz_compose_like(b, matrix.scales, 1 << (matrix.bits - 1));
	}
	return plus_bias(call, bz_compose_block_matmul(b, op, x, &matrix), 5);
}

/* The rows are gathered while still packed. uint8 data holds fields along its last axis. */
static struct bz_value *lower_packed_gather(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *indices = call->inputs[1],
			*zeros = bz_onnx_input(call, 3, x->shape.rank);
	struct bz_value *scales = bz_onnx_input(call, 2, x->shape.rank);
	int gathered = bz_normalise_axis(bz_onnx_int(call, "gather_axis", 0), x->shape.rank);
	int axis = bz_normalise_axis(bz_onnx_int(call, "quantize_axis", 1), x->shape.rank),
	    bits = field_bits(call);
	int64_t block = bz_onnx_count(call, "block_size", 128);
	bool in_bytes = !call->has_int4;

	if (axis == gathered || (in_bytes && axis != x->shape.rank - 1))
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"quantize_axis must differ from gather_axis, and for uint8 data be the last");
	axis += axis > gathered ? indices->shape.rank - 1 : 0;
	x = bz_compose_take(b, x, indices, gathered);
	scales = bz_compose_take(b, scales, indices, gathered);
	zeros = zeros ? bz_compose_take(b, zeros, indices, gathered) : NULL;
	if (in_bytes) {
		x = bz_compose_unpack(b, x, bits,
				      bz_expr_scale(x->shape.dims[axis], CHAR_BIT / bits));
		zeros = zeros ? bz_compose_unpack(b, zeros, bits, scales->shape.dims[axis]) :
				bz_compose_like(b, scales, 1 << (bits - 1));
	}
	scales = per_block(call, scales, &x->shape, axis, block);
	return bz_compose_dequantise(b, x, scales,
				     zeros ? per_block(call, zeros, &x->shape, axis, block) : NULL);
}

/* The code books of bitsandbytes: a 4-bit float, and the quantiles of a normal distribution. */
static const float code_books[][16] = {
	{ 0, 1.0f / 192, 2.0f / 3, 1, 1.0f / 3, 0.5f, 1.0f / 6, 0.25f, -0.0f, -1.0f / 192,
	  -2.0f / 3, -1, -1.0f / 3, -0.5f, -1.0f / 6, -0.25f },
	{ -1, -0.69619280f, -0.52507305f, -0.39491749f, -0.28444138f, -0.18477343f, -0.09105004f, 0,
	  0.07958030f, 0.16093020f, 0.24611230f, 0.33791524f, 0.44070983f, 0.56261700f, 0.72295684f,
	  1 },
};

static struct bz_value *lower_code_book_matmul(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_shape shape = { 2, { counted(call, "N"), counted(call, "K") } };
	const struct bz_expr *count = bz_shape_elements(&b->graph->exprs, &shape);
	struct bz_value *codes = bz_compose_merge_axes(b, call->inputs[1], 0,
						       call->inputs[1]->shape.rank),
			*y;
	uint64_t type = (uint64_t)bz_onnx_required_int(call, "quant_type");

	if (type >= BZ_COUNT_OF(code_books) || bz_onnx_int(call, "transB", 1) != 1)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "quant_type must be 0 or 1, and transB 1");
	/* Here the high four bits of a byte come first. */
	y = bz_compose_with(b, BZ_OP_SHR, codes, 4);
	codes = bz_compose_stack(b, (struct bz_value *[]){ y, bz_and_number(b, codes, 15) }, 2, 1);
	codes = bz_compose_narrow(b, bz_compose_merge_axes(b, codes, 0, 2), 0,
				  bz_onnx_number(call, 0), count);
	y = bz_build_constant(
		b, BRAZE_FLOAT32,
		&(struct bz_shape){ 1, { bz_onnx_number(call, BZ_COUNT_OF(code_books[0])) } },
		code_books[type]);
	y = bz_compose_take(b, y, codes, 0);
	y = bz_mul(b, y,
		   per_block(call, call->inputs[2], &y->shape, 0,
			     bz_onnx_count(call, "block_size", 0)));
	return bz_compose_matmul(b, call->inputs[0],
				 bz_compose_transpose_matrix(b, bz_build_reshape(b, y, &shape)));
}

const struct bz_onnx_operator bz_onnx_quantised[] = {
	{ "ConvInteger", 2, 4, lower_integer_conv, 0, BZ_ONNX_AS_GIVEN },
	{ "DequantizeLinear", 2, 3, lower_dequantise, 0, BZ_ONNX_INT4 },
	{ "DynamicQuantizeLinear", 1, 1, lower_dynamic_quantise, 0, BZ_ONNX_AS_GIVEN },
	{ "MatMulInteger", 2, 4, lower_integer_matmul, 0, BZ_ONNX_AS_GIVEN },
	{ "QLinearConv", 8, 9, lower_linear_conv, 0, BZ_ONNX_AS_GIVEN },
	{ "QLinearMatMul", 8, 8, lower_linear_matmul, 0, BZ_ONNX_AS_GIVEN },
	{ "QuantizeLinear", 2, 3, lower_quantise, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.DequantizeLinear", 2, 3, lower_dequantise, 0, BZ_ONNX_INT4 },
	{ "com.microsoft.DynamicQuantizeMatMul", 3, 5, lower_dynamic_matmul, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.GatherBlockQuantized", 3, 4, lower_packed_gather, 0, BZ_ONNX_INT4 },
	{ "com.microsoft.MatMulBnb4", 3, 3, lower_code_book_matmul, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.MatMulIntegerToFloat", 4, 7, lower_integer_matmul_to_float, 0,
	  BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.MatMulNBits", 3, 6, lower_packed_matmul, 0, BZ_ONNX_WIDENED },
	{ "com.microsoft.QGemm", 6, 9, lower_linear_gemm, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QuantizeLinear", 2, 3, lower_quantise, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
