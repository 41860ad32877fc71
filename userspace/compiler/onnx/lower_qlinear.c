// SPDX-License-Identifier: MIT
/*
 * The QLinear operators of ONNX Runtime that multiply no matrices. Each is the plain operator
 * between dequantising and quantising, which fusion makes one kernel on bytes.
 */
#include "compiler/compose/quantised.h"
#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/operators.h"

/* A quantised operand is this many inputs: its value, its scale and its zero point. */
#define PARTS 3

/* From this opset on, Softmax takes one axis, and the last by default. */
#define SINGLE_AXIS_OPSET 13

static struct bz_value *scale_at(struct bz_onnx_call *call, size_t index)
{
	if (!call->inputs[index])
		bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", index);
	return bz_onnx_scalar(call, call->inputs[index]);
}

static struct bz_value *zero_at(struct bz_onnx_call *call, size_t index)
{
	return call->inputs[index] ? bz_onnx_scalar(call, call->inputs[index]) : NULL;
}

static struct bz_value *dequantised(struct bz_onnx_call *call, size_t first)
{
	struct bz_value *scale = scale_at(call, first + 1), *zero = zero_at(call, first + 2);

	if (!call->inputs[first])
		bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", first);
	return bz_compose_dequantise(call->builder, call->inputs[first], scale, zero);
}

/* Quantises @y by the inputs from @first on, to the type of input @like. */
static struct bz_value *quantised(struct bz_onnx_call *call, struct bz_value *y, size_t first,
				  size_t like)
{
	struct bz_value *scale = scale_at(call, first), *zero = zero_at(call, first + 1);

	return bz_compose_quantise(call->builder, y, scale, zero, call->inputs[like]->dtype);
}

/* Lowers the standard operator @name of the one input @x, with the attributes of @call. */
static struct bz_value *plain(const struct bz_onnx_call *call, const char *name, struct bz_value *x)
{
	const struct bz_onnx_operator *entry =
		bz_onnx_find_operator(&(struct bz_onnx_node){ .op_type = name, .domain = "" });
	struct bz_value *inputs[BZ_ONNX_MAX_ARITY] = { x };
	struct bz_onnx_call inner = *call;

	inner.inputs = inputs;
	inner.input_count = 1;
	inner.selector = entry->selector;
	return entry->lower(&inner);
}

/* The selector is the primitive. */
static struct bz_value *lower_binary(struct bz_onnx_call *call)
{
	struct bz_value *x[] = { dequantised(call, 0), dequantised(call, PARTS) };

	bz_onnx_broadcast(call, x, 2, 0);
	return quantised(call, bz_compose_binary(call->builder, call->selector, x[0], x[1]), 6, 0);
}

static struct bz_value *lower_sigmoid(struct bz_onnx_call *call)
{
	return quantised(call, plain(call, "Sigmoid", dequantised(call, 0)), PARTS, 0);
}

static struct bz_value *lower_leaky_relu(struct bz_onnx_call *call)
{
	return quantised(call, plain(call, "LeakyRelu", dequantised(call, 0)), PARTS, 0);
}

static struct bz_value *lower_softmax(struct bz_onnx_call *call)
{
	call->opset = bz_onnx_int(call, "opset", SINGLE_AXIS_OPSET);
	return quantised(call, plain(call, "Softmax", dequantised(call, 0)), PARTS, 0);
}

/* The variant is whether it is global. */
static struct bz_value *lower_average_pool(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = dequantised(call, 0);
	int first = bz_normalise_axis(1, x->shape.rank);
	int channels = bz_onnx_int(call, "channels_last", 0) ? x->shape.rank - 1 : first;

	x = plain(call, call->selector ? "GlobalAveragePool" : "AveragePool",
		  bz_compose_move_axis(b, x, channels, first));
	return quantised(call, bz_compose_move_axis(b, x, first, channels), PARTS, 0);
}

static struct bz_value *lower_where(struct bz_onnx_call *call)
{
	struct bz_value *x = dequantised(call, 1), *y = dequantised(call, 1 + PARTS);

	return quantised(call, bz_compose_select(call->builder, call->inputs[0], x, y), 7, 1);
}

/* The result's scale and zero point come first. Each part is requantised where it is read. */
static struct bz_value *lower_concat(struct bz_onnx_call *call)
{
	size_t count = call->input_count / PARTS;
	struct bz_value **parts =
		bz_new_array(call->builder->graph->arena, struct bz_value *, count);

	if (call->input_count % PARTS != 2)
		bz_raise(BRAZE_ERROR_MODEL, "each part needs a scale and a zero point");
	for (size_t i = 0; i < count; i++)
		parts[i] = quantised(call, dequantised(call, 2 + i * PARTS), 0, 1);
	return bz_build_concat(
		call->builder, parts, count,
		bz_normalise_axis(bz_onnx_required_int(call, "axis"), call->inputs[2]->shape.rank));
}

const struct bz_onnx_operator bz_onnx_qlinear[] = {
	{ "com.microsoft.QLinearAdd", 2, 8, lower_binary, BZ_OP_ADD, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearAveragePool", 2, 5, lower_average_pool, false, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearConcat", 5, BZ_VARIADIC, lower_concat, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearGlobalAveragePool", 5, 5, lower_average_pool, true,
	  BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearLeakyRelu", 2, 5, lower_leaky_relu, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearMul", 2, 8, lower_binary, BZ_OP_MUL, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearSigmoid", 2, 5, lower_sigmoid, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearSoftmax", 2, 5, lower_softmax, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QLinearWhere", 9, 9, lower_where, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
