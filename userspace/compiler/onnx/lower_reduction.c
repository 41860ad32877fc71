// SPDX-License-Identifier: MIT
#include <math.h>

#include "compiler/compose/index.h"
#include "compiler/compose/loop.h"
#include "compiler/onnx/operators.h"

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
	return reduce(call, call->selector, call->inputs[0]);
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

static struct bz_value *lower_position(struct bz_onnx_call *call)
{
	struct bz_value *x = call->inputs[0], *position;
	int axis = bz_onnx_axis(call, 0, x->shape.rank);

	bz_onnx_require(call, bz_onnx_number(call, 1), BZ_AT_MOST, x->shape.dims[axis]);
	position = bz_compose_find_extreme(call->builder, call->selector, x, axis,
					   bz_onnx_int(call, "select_last_index", 0));
	return keeps_axes(call) ?
		       bz_compose_keep_axes(call->builder, position, &x->shape, 1u << axis) :
		       position;
}

static struct bz_value *lower_cumulative(struct bz_onnx_call *call)
{
	const struct bz_expr *axis = bz_onnx_only_item(bz_onnx_list(call, "axis", 1), "axis", NULL);
	struct bz_value *x = call->inputs[0];

	return bz_compose_cumulative(call->builder, call->selector, x,
				     bz_normalise_axis(bz_onnx_fixed(axis, "axis"), x->shape.rank),
				     bz_onnx_int(call, "exclusive", 0),
				     bz_onnx_int(call, "reverse", 0));
}

static struct bz_value *log_add_exp(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	struct bz_value *high = bz_max(b, x, y), *gap = bz_sub(b, bz_min(b, x, y), high);
	struct bz_value *sum =
		bz_add(b, high, bz_compose_log1p(b, bz_build_unary(b, BZ_OP_EXP, gap)));

	return bz_build_select(b, bz_lt_number(b, bz_build_unary(b, BZ_OP_ABS, high), INFINITY),
			       sum, high);
}

/* No one shift keeps every prefix in range, so each trip doubles the stretch that is summed. */
static struct bz_value *lower_log_cum_sum_exp(struct bz_onnx_call *call)
{
	struct bz_value *x = call->inputs[0], *reach, *at, *earlier;
	int axis = bz_onnx_axis(call, 0, x->shape.rank);
	struct bz_loop_draft loop = bz_loop_begin(call->builder, x->shape.dims[axis], &x, 1);
	struct bz_builder *b = &loop.body;

	reach = bz_build_binary(b, BZ_OP_SHL, bz_compose_like(b, loop.trip, 1), loop.trip);
	at = bz_build_iota(b, &x->shape, axis);
	earlier = bz_compose_take_along(b, loop.carried[0],
					bz_max_number(b, bz_sub(b, at, reach), 0), axis);
	loop.carried[0] = log_add_exp(b, loop.carried[0],
				      bz_where(b, bz_le(b, reach, at), earlier, -INFINITY));
	reach = bz_mul_number(b, reach, 2);
	loop.again = bz_lt(b, reach, bz_compose_size(b, x->shape.dims[axis]));
	return bz_loop_end(&loop, NULL, 0);
}

const struct bz_onnx_operator bz_onnx_reductions[] = {
	{ "ArgMax", 1, 1, lower_position, BZ_OP_MAX, BZ_ONNX_AS_GIVEN },
	{ "ArgMin", 1, 1, lower_position, BZ_OP_MIN, BZ_ONNX_AS_GIVEN },
	{ "CumProd", 2, 2, lower_cumulative, BZ_OP_MUL, BZ_ONNX_AS_GIVEN },
	{ "CumSum", 2, 2, lower_cumulative, BZ_OP_ADD, BZ_ONNX_AS_GIVEN },
	{ "LogCumSumExp", 1, 1, lower_log_cum_sum_exp, 0, BZ_ONNX_WIDENED },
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
