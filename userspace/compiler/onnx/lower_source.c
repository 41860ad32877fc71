// SPDX-License-Identifier: MIT
/* Operators that make a tensor out of attributes and sizes. */
#include <math.h>

#include "compiler/compose/index.h"
#include "compiler/eval/known.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/operators.h"

static struct bz_value *tensor_attribute(struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *value = bz_onnx_attribute(call, "value", BZ_ONNX_TENSOR);
	const struct bz_onnx_attribute *sparse =
		bz_onnx_attribute(call, "sparse_value", BZ_ONNX_SPARSE_TENSOR);
	struct bz_onnx_files *files = &call->scope->importer->files;
	struct bz_onnx_tensor tensor;

	if (!value && !sparse)
		return NULL;
	tensor = value ? bz_onnx_read_tensor(files, value->bytes) :
			 bz_onnx_read_sparse_tensor(files, sparse->bytes);
	if (tensor.nibbles)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "4-bit elements are supported only in initializers");
	return bz_build_constant(call->builder, tensor.dtype, &tensor.shape, tensor.data);
}

static struct bz_value *vector(struct bz_onnx_call *call, enum braze_dtype dtype, const void *data,
			       size_t count)
{
	struct bz_shape shape = { 1, { bz_onnx_number(call, count) } };

	return bz_build_constant(call->builder, dtype, &shape, count ? data : "");
}

static struct bz_value *lower_constant(struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *real =
		bz_onnx_attribute(call, "value_float", BZ_ONNX_FLOAT);
	const struct bz_onnx_attribute *reals =
		bz_onnx_attribute(call, "value_floats", BZ_ONNX_FLOATS);
	const struct bz_onnx_attribute *integer = bz_onnx_attribute(call, "value_int", BZ_ONNX_INT);
	const struct bz_onnx_attribute *integers =
		bz_onnx_attribute(call, "value_ints", BZ_ONNX_INTS);
	struct bz_value *tensor = tensor_attribute(call);
	const struct bz_shape scalar = { 0 };

	if (tensor)
		return tensor;
	if (real)
		return bz_build_constant(call->builder, BRAZE_FLOAT32, &scalar, &real->real);
	if (integer)
		return bz_build_constant(call->builder, BRAZE_INT64, &scalar, &integer->integer);
	if (reals)
		return vector(call, BRAZE_FLOAT32, reals->reals.items, reals->reals.count);
	if (integers)
		return vector(call, BRAZE_INT64, integers->integers.items,
			      integers->integers.count);
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "only dense, numeric values are supported");
}

static struct bz_value *lower_constant_of_shape(struct bz_onnx_call *call)
{
	struct bz_shape shape = bz_onnx_shape(call, bz_onnx_sizes(call, "the shape", 0));
	struct bz_value *fill = tensor_attribute(call);

	if (!fill)
		return bz_compose_splat(call->builder, BRAZE_FLOAT32, &shape,
					(union bz_scalar){ .real = 0 });
	return bz_compose_broadcast(call->builder, bz_onnx_scalar(call, fill), &shape);
}

static int64_t clamp_axis(int64_t axis, int rank)
{
	return axis < 0 ? BZ_MAX(axis + rank, 0) : BZ_MIN(axis, rank);
}

static struct bz_value *lower_shape(struct bz_onnx_call *call)
{
	const struct bz_shape *shape = &call->inputs[0]->shape;
	int64_t start = clamp_axis(bz_onnx_int(call, "start", 0), shape->rank);
	int64_t end = clamp_axis(bz_onnx_int(call, "end", shape->rank), shape->rank);
	struct bz_shape length = { 1, { bz_onnx_number(call, BZ_MAX(end - start, 0)) } };

	/* The shape is copied, because a pass may give the value another. */
	shape = bz_memdup(call->builder->graph->arena, shape, sizeof(*shape));
	return bz_build_sizes(call->builder, &length, shape->dims + start);
}

static struct bz_value *lower_size(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;

	return bz_compose_size(b, bz_shape_elements(&b->graph->exprs, &call->inputs[0]->shape));
}

static struct bz_value *lower_eye_like(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	const struct bz_value *like = bz_onnx_input(call, 0, 2);
	struct bz_value *row = bz_build_iota(b, &like->shape, 0);
	struct bz_value *diagonal = bz_sub(b, bz_build_iota(b, &like->shape, 1), row);

	diagonal = bz_eq_number(b, diagonal, (double)bz_onnx_int(call, "k", 0));
	return bz_compose_cast(b, diagonal, bz_onnx_type(call, "dtype", like->dtype));
}

enum {
	RANGE_START,
	RANGE_LIMIT,
	RANGE_DELTA,
	RANGE_INPUTS
};

/* Returns NULL unless all three inputs are known integers, and delta is a constant. */
static const struct bz_expr *whole_range_length(struct bz_onnx_call *call)
{
	const struct bz_expr *inputs[RANGE_INPUTS], *distance;
	int64_t delta;

	for (int i = 0; i < RANGE_INPUTS; i++) {
		inputs[i] = bz_onnx_known_item(call, call->inputs[i], 0);
		if (!inputs[i])
			return NULL;
	}
	if (!bz_expr_constant(inputs[RANGE_DELTA], &delta))
		return NULL;
	if (!delta)
		bz_raise(BRAZE_ERROR_MODEL, "delta is zero");
	distance = bz_expr_sub(inputs[RANGE_LIMIT], inputs[RANGE_START]);
	return bz_expr_ceil_div(
		bz_expr_max(bz_expr_scale(distance, delta < 0 ? -1 : 1), bz_onnx_number(call, 0)),
		bz_expr_scale(inputs[RANGE_DELTA], delta < 0 ? -1 : 1));
}

/* Returns NULL unless all three inputs are constants. */
static const struct bz_expr *real_range_length(struct bz_onnx_call *call)
{
	double inputs[RANGE_INPUTS], length;

	for (int i = 0; i < RANGE_INPUTS; i++) {
		struct bz_tensor tensor;

		if (!bz_known_tensor(call->builder->graph->arena, call->inputs[i], &tensor))
			return NULL;
		inputs[i] = bz_scalar_cast(BRAZE_FLOAT64, tensor.dtype,
					   bz_scalar_load(tensor.dtype, tensor.data, 0))
				    .real;
	}
	length = ceil((inputs[RANGE_LIMIT] - inputs[RANGE_START]) / inputs[RANGE_DELTA]);
	if (!(length <= BZ_MAX_SIZE))
		bz_raise(BRAZE_ERROR_MODEL, "the range would have %g elements", length);
	return bz_onnx_number(call, (int64_t)fmax(length, 0));
}

static const struct bz_expr *measured_range_length(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	bool is_float = bz_dtype_is(call->inputs[RANGE_START]->dtype, BZ_CLASS_FLOAT);
	struct bz_value *inputs[RANGE_INPUTS], *shortfall;

	for (int i = 0; i < RANGE_INPUTS; i++)
		inputs[i] =
			bz_compose_cast(b, call->inputs[i], is_float ? BRAZE_FLOAT64 : BRAZE_INT64);
	inputs[RANGE_DELTA] = bz_compose_checked(
		b, inputs[RANGE_DELTA], bz_compose_with(b, BZ_OP_NE, inputs[RANGE_DELTA], 0),
		"delta must not be zero");
	/* Rounding up is rounding the negation down. */
	shortfall = bz_sub(b, inputs[RANGE_START], inputs[RANGE_LIMIT]);
	shortfall = is_float ? bz_build_unary(b, BZ_OP_FLOOR,
					      bz_div(b, shortfall, inputs[RANGE_DELTA])) :
			       bz_build_binary(b, BZ_OP_FLOOR_DIV, shortfall, inputs[RANGE_DELTA]);
	return bz_build_size(b, bz_max_number(b, bz_build_unary(b, BZ_OP_NEG, shortfall), 0));
}

static struct bz_value *lower_range(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	const struct bz_expr *length = whole_range_length(call);
	struct bz_value *start, *delta, *range;

	for (int i = 0; i < RANGE_INPUTS; i++)
		call->inputs[i] = bz_onnx_scalar(call, call->inputs[i]);
	length = length ?: real_range_length(call) ?: measured_range_length(call);
	start = bz_compose_widen(b, call->inputs[RANGE_START]);
	delta = bz_compose_widen(b, call->inputs[RANGE_DELTA]);
	range = bz_count_up(b, bz_onnx_size(call, length), start->dtype);
	if (!bz_splat_is(delta, 1))
		range = bz_compose_binary(b, BZ_OP_MUL, range, delta);
	if (!bz_splat_is(start, 0))
		range = bz_compose_binary(b, BZ_OP_ADD, range, start);
	return bz_compose_cast(b, range, call->inputs[RANGE_START]->dtype);
}

const struct bz_onnx_operator bz_onnx_sources[] = {
	{ "Constant", 0, 0, lower_constant, 0, BZ_ONNX_AS_GIVEN },
	{ "ConstantOfShape", 1, 1, lower_constant_of_shape, 0, BZ_ONNX_AS_GIVEN },
	{ "EyeLike", 1, 1, lower_eye_like, 0, BZ_ONNX_AS_GIVEN },
	{ "Range", 3, 3, lower_range, 0, BZ_ONNX_AS_GIVEN },
	{ "Shape", 1, 1, lower_shape, 0, BZ_ONNX_AS_GIVEN },
	{ "Size", 1, 1, lower_size, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
