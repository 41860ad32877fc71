// SPDX-License-Identifier: MIT
/* Arithmetic, comparisons, logic and casts. */
#include <math.h>

#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/operators.h"

/* Any base but -1, 0 and 1 overflows int64 once its exponent needs more bits than this. */
#define EXPONENT_BITS 6

static struct bz_value *lower_unary(struct bz_onnx_call *call)
{
	return bz_build_unary(call->builder, call->selector, call->inputs[0]);
}

static void broadcast_inputs(struct bz_onnx_call *call)
{
	bz_onnx_broadcast(call, call->inputs, call->input_count, 0);
}

/* It also lowers the variadic operators, from left to right. */
static struct bz_value *lower_binary(struct bz_onnx_call *call)
{
	struct bz_value *pair[2] = { call->inputs[0] };

	for (size_t i = 1; i < call->input_count; i++) {
		pair[1] = call->inputs[i];
		bz_onnx_broadcast(call, pair, BZ_COUNT_OF(pair), 0);
		pair[0] = bz_compose_binary(call->builder, call->selector, pair[0], pair[1]);
	}
	return pair[0];
}

static struct bz_value *lower_swapped(struct bz_onnx_call *call)
{
	broadcast_inputs(call);
	return bz_compose_binary(call->builder, call->selector, call->inputs[1], call->inputs[0]);
}

/* ONNX Runtime fails a run that divides an integer by zero, whereas the primitives give 0. */
static struct bz_value *divisor_of(const struct bz_onnx_call *call)
{
	struct bz_value *y = call->inputs[1];

	return bz_dtype_is(y->dtype, BZ_CLASS_INTEGER) ?
		       bz_build_unary(call->builder, BZ_OP_CHECK_DIVISOR, y) :
		       y;
}

static struct bz_value *lower_div(struct bz_onnx_call *call)
{
	broadcast_inputs(call);
	return bz_compose_binary(call->builder, BZ_OP_DIV, call->inputs[0], divisor_of(call));
}

static struct bz_value *lower_mean(struct bz_onnx_call *call)
{
	return bz_compose_with(call->builder, BZ_OP_DIV, lower_binary(call), call->input_count);
}

static struct bz_value *lower_reciprocal(struct bz_onnx_call *call)
{
	struct bz_value *x = call->inputs[0];

	return bz_build_binary(call->builder, BZ_OP_DIV, bz_compose_like(call->builder, x, 1), x);
}

static struct bz_value *is_negative(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_with(b, BZ_OP_LT, x, 0);
}

static struct bz_value *lower_sign(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	struct bz_value *at_most_zero = bz_compose_with(b, BZ_OP_LE, x, 0);
	struct bz_value *is_nan = bz_build_binary(b, BZ_OP_NE, x, x);
	struct bz_value *keeps = bz_build_binary(b, BZ_OP_OR, at_most_zero, is_nan);
	struct bz_value *rest = bz_build_select(b, keeps, x, bz_compose_like(b, x, 1));
	struct bz_value *negative = is_negative(b, x);

	return bz_build_select(b, negative, bz_compose_like(b, x, -1), rest);
}

/* Returns the remainder with the sign of the divisor, even when it is zero. */
static struct bz_value *floored_remainder(struct bz_builder *b, struct bz_value *x,
					  struct bz_value *y)
{
	struct bz_value *remainder = bz_compose_binary(b, BZ_OP_REM, x, y);
	struct bz_value *y_negative = is_negative(b, y);
	struct bz_value *signs_differ =
		bz_compose_binary(b, BZ_OP_NE, is_negative(b, remainder), y_negative);
	struct bz_value *moved = bz_compose_binary(b, BZ_OP_ADD, remainder, y);
	struct bz_value *nonzero = bz_compose_select(b, signs_differ, moved, remainder);
	struct bz_value *minus_zero = bz_compose_like(b, y, -0.0);
	struct bz_value *zero =
		bz_build_select(b, y_negative, minus_zero, bz_compose_like(b, y, 0));

	return bz_compose_select(b, bz_compose_with(b, BZ_OP_EQ, remainder, 0), zero, nonzero);
}

static struct bz_value *lower_mod(struct bz_onnx_call *call)
{
	struct bz_value *x, *y;

	broadcast_inputs(call);
	x = call->inputs[0];
	y = divisor_of(call);
	if (bz_onnx_int(call, "fmod", 0))
		return bz_compose_binary(call->builder, BZ_OP_REM, x, y);
	if (bz_dtype_is(x->dtype, BZ_CLASS_FLOAT))
		return floored_remainder(call->builder, x, y);
	return bz_compose_binary(call->builder, BZ_OP_MOD, x, y);
}

/* It uses exponentiation by squaring, because a float cannot hold every integer. */
static struct bz_value *integer_power(struct bz_builder *b, struct bz_value *base,
				      struct bz_value *exponent)
{
	struct bz_value *one = bz_compose_like(b, base, 1), *power = one, *negative, *beyond, *odd;

	exponent = bz_compose_cast(b, exponent, BRAZE_INT64);
	negative = is_negative(b, exponent);

	/* Of a negative or huge exponent, only the parity can matter. */
	beyond = bz_compose_with(b, BZ_OP_NE,
				 bz_compose_with(b, BZ_OP_SHR, exponent, EXPONENT_BITS), 0);
	odd = bz_compose_with(b, BZ_OP_AND, exponent, 1);
	exponent = bz_build_select(b, beyond, bz_compose_with(b, BZ_OP_ADD, odd, 2), exponent);

	for (int bit = 0; bit < EXPONENT_BITS; bit++) {
		struct bz_value *is_set = bz_build_cast(
			b, bz_compose_with(b, BZ_OP_AND, exponent, 1 << bit), BRAZE_BOOL);

		power = bz_compose_select(b, is_set, bz_compose_binary(b, BZ_OP_MUL, power, base),
					  power);
		base = bz_build_binary(b, BZ_OP_MUL, base, base);
	}
	return bz_compose_select(b, negative, bz_compose_binary(b, BZ_OP_DIV, one, power), power);
}

static struct bz_value *lower_pow(struct bz_onnx_call *call)
{
	struct bz_value *base, *exponent;
	enum braze_dtype dtype = call->inputs[0]->dtype;

	broadcast_inputs(call);
	base = call->inputs[0];
	exponent = call->inputs[1];
	if (!bz_dtype_is(dtype, BZ_CLASS_FLOAT)) {
		if (!bz_dtype_is(exponent->dtype, BZ_CLASS_FLOAT))
			return integer_power(call->builder, base, exponent);
		dtype = BRAZE_FLOAT64;
	}
	base = bz_compose_cast(call->builder, base, dtype);
	exponent = bz_compose_cast(call->builder, exponent, dtype);
	return bz_compose_binary(call->builder, BZ_OP_POW, base, exponent);
}

static struct bz_value *lower_bit_shift(struct bz_onnx_call *call)
{
	int right = bz_onnx_choice(call, "direction", (const char *[]){ "LEFT", "RIGHT", NULL });

	if (!bz_onnx_attribute(call, "direction", BZ_ONNX_STRING))
		bz_raise(BRAZE_ERROR_MODEL, "attribute direction is missing");
	broadcast_inputs(call);
	return bz_compose_binary(call->builder, right ? BZ_OP_SHR : BZ_OP_SHL, call->inputs[0],
				 call->inputs[1]);
}

static struct bz_value *lower_is_nan(struct bz_onnx_call *call)
{
	return bz_build_binary(call->builder, BZ_OP_NE, call->inputs[0], call->inputs[0]);
}

static struct bz_value *lower_is_inf(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	bool positive = bz_onnx_int(call, "detect_positive", 1);
	bool negative = bz_onnx_int(call, "detect_negative", 1);
	struct bz_value *x = call->inputs[0];

	if (positive && negative)
		return bz_compose_with(b, BZ_OP_EQ, bz_build_unary(b, BZ_OP_ABS, x), INFINITY);
	if (positive || negative)
		return bz_compose_with(b, BZ_OP_EQ, x, positive ? INFINITY : -INFINITY);
	return bz_compose_splat(b, BRAZE_BOOL, &x->shape, (union bz_scalar){ .natural = false });
}

static struct bz_value *lower_where(struct bz_onnx_call *call)
{
	broadcast_inputs(call);
	return bz_compose_select(call->builder, call->inputs[0], call->inputs[1], call->inputs[2]);
}

static struct bz_value *clip_side(struct bz_onnx_call *call, struct bz_value *x, enum bz_op op,
				  const char *name, struct bz_value *bound)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_FLOAT);

	if (bound)
		return bz_compose_binary(call->builder, op, x, bz_onnx_scalar(call, bound));
	return attribute ? bz_compose_with(call->builder, op, x, attribute->real) : x;
}

static struct bz_value *lower_clip(struct bz_onnx_call *call)
{
	struct bz_value *x = clip_side(call, call->inputs[0], BZ_OP_MAX, "min", call->inputs[1]);

	return clip_side(call, x, BZ_OP_MIN, "max", call->inputs[2]);
}

static struct bz_value *lower_cast(struct bz_onnx_call *call)
{
	return bz_compose_cast(call->builder, call->inputs[0],
			       bz_onnx_dtype(bz_onnx_required_int(call, "to")));
}

static struct bz_value *lower_cast_like(struct bz_onnx_call *call)
{
	return bz_compose_cast(call->builder, call->inputs[0], call->inputs[1]->dtype);
}

static struct bz_value *lower_bit_cast(struct bz_onnx_call *call)
{
	enum braze_dtype dtype = bz_onnx_dtype(bz_onnx_required_int(call, "to"));
	struct bz_value *x = call->inputs[0];

	if (x->dtype == BRAZE_BOOL)
		x = bz_build_cast(call->builder, x, BRAZE_UINT8);
	x = bz_build_bitcast(call->builder, x, dtype == BRAZE_BOOL ? BRAZE_UINT8 : dtype);
	return bz_compose_cast(call->builder, x, dtype);
}

const struct bz_onnx_operator bz_onnx_elementwise[] = {
	{ "Abs", 1, 1, lower_unary, BZ_OP_ABS, BZ_ONNX_AS_GIVEN },
	{ "Add", 2, 2, lower_binary, BZ_OP_ADD, BZ_ONNX_AS_GIVEN },
	{ "And", 2, 2, lower_binary, BZ_OP_AND, BZ_ONNX_AS_GIVEN },
	{ "BitCast", 1, 1, lower_bit_cast, 0, BZ_ONNX_AS_GIVEN },
	{ "BitShift", 2, 2, lower_bit_shift, 0, BZ_ONNX_AS_GIVEN },
	{ "BitwiseAnd", 2, 2, lower_binary, BZ_OP_AND, BZ_ONNX_AS_GIVEN },
	{ "BitwiseNot", 1, 1, lower_unary, BZ_OP_NOT, BZ_ONNX_AS_GIVEN },
	{ "BitwiseOr", 2, 2, lower_binary, BZ_OP_OR, BZ_ONNX_AS_GIVEN },
	{ "BitwiseXor", 2, 2, lower_binary, BZ_OP_XOR, BZ_ONNX_AS_GIVEN },
	{ "Cast", 1, 1, lower_cast, 0, BZ_ONNX_CAST },
	{ "CastLike", 2, 2, lower_cast_like, 0, BZ_ONNX_CAST },
	{ "Ceil", 1, 1, lower_unary, BZ_OP_CEIL, BZ_ONNX_AS_GIVEN },
	{ "Clip", 1, 3, lower_clip, 0, BZ_ONNX_AS_GIVEN },
	{ "Cos", 1, 1, lower_unary, BZ_OP_COS, BZ_ONNX_AS_GIVEN },
	{ "Div", 2, 2, lower_div, 0, BZ_ONNX_AS_GIVEN },
	{ "Equal", 2, 2, lower_binary, BZ_OP_EQ, BZ_ONNX_AS_GIVEN },
	{ "Erf", 1, 1, lower_unary, BZ_OP_ERF, BZ_ONNX_AS_GIVEN },
	{ "Exp", 1, 1, lower_unary, BZ_OP_EXP, BZ_ONNX_AS_GIVEN },
	{ "Floor", 1, 1, lower_unary, BZ_OP_FLOOR, BZ_ONNX_AS_GIVEN },
	{ "Greater", 2, 2, lower_swapped, BZ_OP_LT, BZ_ONNX_AS_GIVEN },
	{ "GreaterOrEqual", 2, 2, lower_swapped, BZ_OP_LE, BZ_ONNX_AS_GIVEN },
	{ "IsInf", 1, 1, lower_is_inf, 0, BZ_ONNX_AS_GIVEN },
	{ "IsNaN", 1, 1, lower_is_nan, 0, BZ_ONNX_AS_GIVEN },
	{ "Less", 2, 2, lower_binary, BZ_OP_LT, BZ_ONNX_AS_GIVEN },
	{ "LessOrEqual", 2, 2, lower_binary, BZ_OP_LE, BZ_ONNX_AS_GIVEN },
	{ "Log", 1, 1, lower_unary, BZ_OP_LOG, BZ_ONNX_AS_GIVEN },
	{ "Max", 1, BZ_VARIADIC, lower_binary, BZ_OP_MAX, BZ_ONNX_AS_GIVEN },
	{ "Mean", 1, BZ_VARIADIC, lower_mean, BZ_OP_ADD, BZ_ONNX_WIDENED },
	{ "Min", 1, BZ_VARIADIC, lower_binary, BZ_OP_MIN, BZ_ONNX_AS_GIVEN },
	{ "Mod", 2, 2, lower_mod, 0, BZ_ONNX_WIDENED },
	{ "Mul", 2, 2, lower_binary, BZ_OP_MUL, BZ_ONNX_AS_GIVEN },
	{ "Neg", 1, 1, lower_unary, BZ_OP_NEG, BZ_ONNX_AS_GIVEN },
	{ "Not", 1, 1, lower_unary, BZ_OP_NOT, BZ_ONNX_AS_GIVEN },
	{ "Or", 2, 2, lower_binary, BZ_OP_OR, BZ_ONNX_AS_GIVEN },
	{ "Pow", 2, 2, lower_pow, 0, BZ_ONNX_WIDENED },
	{ "Reciprocal", 1, 1, lower_reciprocal, 0, BZ_ONNX_AS_GIVEN },
	{ "Round", 1, 1, lower_unary, BZ_OP_ROUND, BZ_ONNX_AS_GIVEN },
	{ "Sign", 1, 1, lower_sign, 0, BZ_ONNX_AS_GIVEN },
	{ "Sin", 1, 1, lower_unary, BZ_OP_SIN, BZ_ONNX_AS_GIVEN },
	{ "Sqrt", 1, 1, lower_unary, BZ_OP_SQRT, BZ_ONNX_AS_GIVEN },
	{ "Sub", 2, 2, lower_binary, BZ_OP_SUB, BZ_ONNX_AS_GIVEN },
	{ "Sum", 1, BZ_VARIADIC, lower_binary, BZ_OP_ADD, BZ_ONNX_WIDENED },
	{ "Tanh", 1, 1, lower_unary, BZ_OP_TANH, BZ_ONNX_AS_GIVEN },
	{ "Where", 3, 3, lower_where, 0, BZ_ONNX_AS_GIVEN },
	{ "Xor", 2, 2, lower_binary, BZ_OP_XOR, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
