// SPDX-License-Identifier: MIT
/* Operators that make a tensor out of attributes and sizes. */
#include <math.h>

#include "graph/known.h"
#include "onnx/operators.h"

static struct bz_value *tensor_attribute(struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *value = bz_onnx_attribute(call, "value", BZ_ONNX_TENSOR);
	struct bz_onnx_tensor tensor;

	if (!value)
		return NULL;
	tensor = bz_onnx_read_tensor(call->builder->graph, value->bytes);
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
	struct bz_onnx_list sizes = bz_onnx_required_list(call, "the shape", 0);
	struct bz_value *fill = tensor_attribute(call);
	struct bz_shape shape = { 0 };

	for (size_t i = 0; i < sizes.count; i++)
		bz_shape_append(&shape, bz_onnx_size(call, sizes.items[i]));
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

	return bz_build_sizes(call->builder, &length, shape->dims + start);
}

static struct bz_value *lower_size(struct bz_onnx_call *call)
{
	struct bz_graph *graph = call->builder->graph;
	const struct bz_expr **count = bz_new(graph->arena, const struct bz_expr *);

	*count = bz_shape_elements(&graph->exprs, &call->inputs[0]->shape);
	return bz_build_sizes(call->builder, &(struct bz_shape){ 0 }, count);
}

enum {
	RANGE_START,
	RANGE_LIMIT,
	RANGE_DELTA,
	RANGE_INPUTS
};

/* NULL unless all three inputs are whole numbers. */
static const struct bz_expr *whole_range_length(struct bz_onnx_call *call)
{
	const struct bz_expr *inputs[RANGE_INPUTS], *distance;
	int64_t delta;

	for (int i = 0; i < RANGE_INPUTS; i++) {
		struct bz_onnx_list list = bz_onnx_known_integers(call, call->inputs[i]);

		if (!list.items || list.count != 1)
			return NULL;
		inputs[i] = list.items[0];
	}
	delta = bz_onnx_fixed(inputs[RANGE_DELTA], "delta");
	if (!delta)
		bz_raise(BRAZE_ERROR_MODEL, "delta is zero");
	distance = bz_expr_sub(inputs[RANGE_LIMIT], inputs[RANGE_START]);
	return bz_expr_ceil_div(
		bz_expr_max(bz_expr_scale(distance, delta < 0 ? -1 : 1), bz_onnx_number(call, 0)),
		bz_expr_scale(inputs[RANGE_DELTA], delta < 0 ? -1 : 1));
}

static const struct bz_expr *real_range_length(struct bz_onnx_call *call)
{
	static const char *const names[] = { "start", "limit", "delta" };
	double inputs[RANGE_INPUTS], length;

	for (int i = 0; i < RANGE_INPUTS; i++) {
		struct bz_tensor tensor;

		if (!bz_known_tensor(call->builder->graph->arena, call->inputs[i], &tensor))
			bz_onnx_raise_dynamic(call, names[i], i);
		if (bz_tensor_elements(&tensor) != 1)
			bz_raise(BRAZE_ERROR_MODEL, "%s is not a scalar", names[i]);
		inputs[i] = bz_scalar_cast(BRAZE_FLOAT64, tensor.dtype,
					   bz_scalar_load(tensor.dtype, tensor.data, 0))
				    .real;
	}
	length = ceil((inputs[RANGE_LIMIT] - inputs[RANGE_START]) / inputs[RANGE_DELTA]);
	if (!(length <= BZ_MAX_SIZE))
		bz_raise(BRAZE_ERROR_MODEL, "the range would have %g elements", length);
	return bz_onnx_number(call, (int64_t)fmax(length, 0));
}

static struct bz_value *lower_range(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	const struct bz_expr *length = whole_range_length(call);
	struct bz_shape shape = {
		1, { bz_onnx_size(call, length ? length : real_range_length(call)) }
	};
	struct bz_value *start =
		bz_compose_widen(b, bz_onnx_scalar(call, call->inputs[RANGE_START]));
	struct bz_value *delta =
		bz_compose_widen(b, bz_onnx_scalar(call, call->inputs[RANGE_DELTA]));
	struct bz_value *range = bz_compose_cast(b, bz_build_iota(b, &shape, 0), start->dtype);

	if (!bz_splat_is(delta, 1))
		range = bz_compose_binary(b, BZ_OP_MUL, range, delta);
	if (!bz_splat_is(start, 0))
		range = bz_compose_binary(b, BZ_OP_ADD, range, start);
	return bz_compose_cast(b, range, call->inputs[RANGE_START]->dtype);
}

const struct bz_onnx_operator bz_onnx_sources[] = {
	{ "Constant", 0, 0, lower_constant, 0, BZ_ONNX_AS_GIVEN },
	{ "ConstantOfShape", 1, 1, lower_constant_of_shape, 0, BZ_ONNX_AS_GIVEN },
	{ "Range", 3, 3, lower_range, 0, BZ_ONNX_AS_GIVEN },
	{ "Shape", 1, 1, lower_shape, 0, BZ_ONNX_AS_GIVEN },
	{ "Size", 1, 1, lower_size, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
