// SPDX-License-Identifier: MIT
#include <math.h>

#include "onnx/operators.h"

static uint32_t reduced_axes(struct bz_onnx_call *call)
{
	struct bz_onnx_list axes = bz_onnx_list(call, "axes", 1);
	int rank = call->inputs[0]->shape.rank;

	if (axes.count || bz_onnx_int(call, "noop_with_empty_axes", 0))
		return bz_onnx_axes(axes, rank, NULL);
	return bz_onnx_axes_from(0, rank);
}

static bool keeps_axes(struct bz_onnx_call *call)
{
	return bz_onnx_int(call, "keepdims", 1);
}

static struct bz_value *reduce(struct bz_onnx_call *call, enum bz_op combiner, struct bz_value *x)
{
	return bz_compose_reduce(call->builder, combiner, x, reduced_axes(call), keeps_axes(call));
}

/* Square roots and logarithms of integers are taken in double, and truncated. */
static struct bz_value *as_float(struct bz_builder *b, struct bz_value *x)
{
	return bz_dtype_is(x->dtype, BZ_CLASS_FLOAT) ? x : bz_build_cast(b, x, BRAZE_FLOAT64);
}

static struct bz_value *lower_plain(struct bz_onnx_call *call)
{
	return reduce(call, call->variant, call->inputs[0]);
}

static struct bz_value *lower_mean(struct bz_onnx_call *call)
{
	return bz_compose_mean(call->builder, call->inputs[0], reduced_axes(call),
			       keeps_axes(call));
}

static struct bz_value *lower_l1(struct bz_onnx_call *call)
{
	return reduce(call, BZ_OP_ADD, bz_build_unary(call->builder, BZ_OP_ABS, call->inputs[0]));
}

static struct bz_value *sum_of_squares(struct bz_onnx_call *call, struct bz_value *x)
{
	return reduce(call, BZ_OP_ADD, bz_build_binary(call->builder, BZ_OP_MUL, x, x));
}

static struct bz_value *lower_sum_square(struct bz_onnx_call *call)
{
	return sum_of_squares(call, call->inputs[0]);
}

static struct bz_value *lower_l2(struct bz_onnx_call *call)
{
	return bz_build_unary(call->builder, BZ_OP_SQRT,
			      sum_of_squares(call, as_float(call->builder, call->inputs[0])));
}

static struct bz_value *lower_log_sum(struct bz_onnx_call *call)
{
	return bz_build_unary(call->builder, BZ_OP_LOG,
			      reduce(call, BZ_OP_ADD, as_float(call->builder, call->inputs[0])));
}

static struct bz_value *lower_log_sum_exp(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = as_float(b, call->inputs[0]), *shift, *finite, *terms, *result;
	uint32_t axes = reduced_axes(call);

	/* An infinite maximum, subtracted from itself, would give NaN. */
	shift = bz_compose_reduce(b, BZ_OP_MAX, x, axes, false);
	finite = bz_compose_with(b, BZ_OP_LT, bz_build_unary(b, BZ_OP_ABS, shift), INFINITY);
	shift = bz_build_select(b, finite, shift, bz_compose_like(b, shift, 0));

	terms = bz_build_binary(b, BZ_OP_SUB, x, bz_compose_spread(b, shift, &x->shape, axes));
	result = bz_compose_reduce(b, BZ_OP_ADD, bz_build_unary(b, BZ_OP_EXP, terms), axes, false);
	result = bz_build_binary(b, BZ_OP_ADD, bz_build_unary(b, BZ_OP_LOG, result), shift);
	return keeps_axes(call) ? bz_compose_keep_axes(b, result, &x->shape, axes) : result;
}

/* The least or greatest position that holds the extreme, so the order of work cannot matter. */
static struct bz_value *lower_position(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *extreme, *matches, *positions, *elsewhere;
	enum bz_op tie = bz_onnx_int(call, "select_last_index", 0) ? BZ_OP_MAX : BZ_OP_MIN;
	int axis = bz_onnx_axis(call, 0, x->shape.rank);

	bz_onnx_require(call, bz_onnx_number(call, 1), BZ_AT_MOST, x->shape.dims[axis]);
	extreme = bz_build_reduce(b, call->variant, x, 1u << axis);
	matches = bz_build_binary(b, BZ_OP_EQ, x,
				  bz_compose_spread(b, extreme, &x->shape, 1u << axis));
	if (bz_dtype_is(x->dtype, BZ_CLASS_FLOAT))
		matches = bz_build_binary(b, BZ_OP_OR, matches, bz_build_binary(b, BZ_OP_NE, x, x));

	positions = bz_build_iota(b, &x->shape, axis);
	elsewhere =
		bz_compose_splat(b, BRAZE_INT64, &x->shape, bz_scalar_identity(tie, BRAZE_INT64));
	return bz_compose_reduce(b, tie, bz_build_select(b, matches, positions, elsewhere),
				 1u << axis, keeps_axes(call));
}

const struct bz_onnx_operator bz_onnx_reductions[] = {
	{ "ArgMax", 1, 1, lower_position, BZ_OP_MAX, BZ_ONNX_AS_GIVEN },
	{ "ArgMin", 1, 1, lower_position, BZ_OP_MIN, BZ_ONNX_AS_GIVEN },
	{ "ReduceL1", 1, 2, lower_l1, 0, BZ_ONNX_WIDENED },
	{ "ReduceL2", 1, 2, lower_l2, 0, BZ_ONNX_WIDENED },
	{ "ReduceLogSum", 1, 2, lower_log_sum, 0, BZ_ONNX_WIDENED },
	{ "ReduceLogSumExp", 1, 2, lower_log_sum_exp, 0, BZ_ONNX_WIDENED },
	{ "ReduceMax", 1, 2, lower_plain, BZ_OP_MAX, BZ_ONNX_AS_GIVEN },
	{ "ReduceMean", 1, 2, lower_mean, 0, BZ_ONNX_WIDENED },
	{ "ReduceMin", 1, 2, lower_plain, BZ_OP_MIN, BZ_ONNX_AS_GIVEN },
	{ "ReduceProd", 1, 2, lower_plain, BZ_OP_MUL, BZ_ONNX_AS_GIVEN },
	{ "ReduceSum", 1, 2, lower_plain, BZ_OP_ADD, BZ_ONNX_AS_GIVEN },
	{ "ReduceSumSquare", 1, 2, lower_sum_square, 0, BZ_ONNX_WIDENED },
	{ 0 },
};
