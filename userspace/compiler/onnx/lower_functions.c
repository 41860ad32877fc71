// SPDX-License-Identifier: MIT
/* Elementary functions that are no primitives, in forms that neither overflow nor cancel. */
#include <math.h>

#include "compiler/onnx/operators.h"

/* From here on, x * x + 1 is x * x even in double. */
#define LARGE 0x1p28

/* Two halvings bring an angle's tangent below 0.2, where these many terms of its series do. */
#define ATAN_HALVINGS 2
#define ATAN_TERMS_FLOAT32 6
#define ATAN_TERMS_FLOAT64 12

static struct bz_value *one_plus(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_with(b, BZ_OP_ADD, x, 1);
}

static struct bz_value *one_minus(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_binary(b, BZ_OP_SUB, bz_compose_like(b, x, 1), x);
}

static struct bz_value *halved(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_with(b, BZ_OP_MUL, x, 0.5);
}

/* Returns @magnitude with the sign of @x, for an odd function. Zeros and NaN stay as they are. */
static struct bz_value *odd(struct bz_builder *b, struct bz_value *x, struct bz_value *magnitude)
{
	struct bz_value *negated = bz_build_unary(b, BZ_OP_NEG, magnitude);
	struct bz_value *result =
		bz_build_select(b, bz_compose_with(b, BZ_OP_LT, x, 0), negated, magnitude);

	return bz_build_select(b, bz_compose_with(b, BZ_OP_EQ, x, 0), x, result);
}

static struct bz_value *tangent(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *sine = bz_build_unary(b, BZ_OP_SIN, x);

	return bz_build_binary(b, BZ_OP_DIV, sine, bz_build_unary(b, BZ_OP_COS, x));
}

/* exp(|x|) overflows before its half does, so it is taken as a square. */
static struct bz_value *hyperbolic_cosine(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *root =
		bz_build_unary(b, BZ_OP_EXP, halved(b, bz_build_unary(b, BZ_OP_ABS, x)));
	struct bz_value *rising = bz_build_binary(b, BZ_OP_MUL, halved(b, root), root);
	struct bz_value *falling =
		bz_build_binary(b, BZ_OP_DIV, bz_compose_like(b, x, 0.25), rising);

	return bz_build_binary(b, BZ_OP_ADD, rising, falling);
}

static struct bz_value *hyperbolic_sine(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *cosine = hyperbolic_cosine(b, x);

	return bz_build_binary(b, BZ_OP_MUL, bz_build_unary(b, BZ_OP_TANH, x), cosine);
}

/* x / (1 + sqrt(1 + x * x)): the tangent of half the angle. */
static struct bz_value *half_angle(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *square = bz_build_binary(b, BZ_OP_MUL, x, x);
	struct bz_value *secant = bz_build_unary(b, BZ_OP_SQRT, one_plus(b, square));

	return bz_build_binary(b, BZ_OP_DIV, x, one_plus(b, secant));
}

/* log1p(@excess), or log(2x) where @x is so large that @excess may have overflowed. */
static struct bz_value *area(struct bz_builder *b, struct bz_value *x, struct bz_value *excess)
{
	struct bz_value *near = bz_compose_log1p(b, excess);
	struct bz_value *far =
		bz_compose_with(b, BZ_OP_ADD, bz_build_unary(b, BZ_OP_LOG, x), M_LN2);

	return bz_build_select(b, bz_compose_with(b, BZ_OP_LT, x, LARGE), near, far);
}

static struct bz_value *area_sine(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *size = bz_build_unary(b, BZ_OP_ABS, x);
	struct bz_value *excess =
		bz_build_binary(b, BZ_OP_MUL, size, one_plus(b, half_angle(b, size)));

	return odd(b, x, area(b, size, excess));
}

static struct bz_value *area_cosine(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *below = bz_compose_with(b, BZ_OP_SUB, x, 1);
	struct bz_value *root = bz_build_unary(b, BZ_OP_SQRT, below);

	root = bz_build_binary(b, BZ_OP_MUL, root, bz_build_unary(b, BZ_OP_SQRT, one_plus(b, x)));
	return area(b, x, bz_build_binary(b, BZ_OP_ADD, below, root));
}

static struct bz_value *area_tangent(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *above = bz_compose_log1p(b, x);
	struct bz_value *below = bz_compose_log1p(b, bz_build_unary(b, BZ_OP_NEG, x));

	return halved(b, bz_build_binary(b, BZ_OP_SUB, above, below));
}

static struct bz_value *arc_tangent(struct bz_builder *b, struct bz_value *x)
{
	int terms = x->dtype == BRAZE_FLOAT64 ? ATAN_TERMS_FLOAT64 : ATAN_TERMS_FLOAT32;
	struct bz_value *size = bz_build_unary(b, BZ_OP_ABS, x);
	struct bz_value *shallow = bz_compose_with(b, BZ_OP_LE, size, 1);
	struct bz_value *t = bz_build_binary(b, BZ_OP_DIV, bz_compose_like(b, x, 1), size);
	struct bz_value *square, *series = bz_compose_like(b, x, 0), *angle, *complement;

	t = bz_build_select(b, shallow, size, t);
	for (int i = 0; i < ATAN_HALVINGS; i++)
		t = half_angle(b, t);
	square = bz_build_binary(b, BZ_OP_MUL, t, t);
	for (int i = terms - 1; i >= 0; i--)
		series =
			bz_compose_with(b, BZ_OP_ADD, bz_build_binary(b, BZ_OP_MUL, series, square),
					(i % 2 ? -1.0 : 1.0) * (1 << ATAN_HALVINGS) / (2 * i + 1));
	angle = bz_build_binary(b, BZ_OP_MUL, series, t);
	complement = bz_build_binary(b, BZ_OP_SUB, bz_compose_like(b, x, M_PI_2), angle);
	return odd(b, x, bz_build_select(b, shallow, angle, complement));
}

static struct bz_value *arc_sine(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *below = one_minus(b, x);
	struct bz_value *cosine =
		bz_build_unary(b, BZ_OP_SQRT, bz_build_binary(b, BZ_OP_MUL, below, one_plus(b, x)));

	return arc_tangent(b, bz_build_binary(b, BZ_OP_DIV, x, cosine));
}

static struct bz_value *arc_cosine(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *below = one_minus(b, x);
	struct bz_value *half =
		bz_build_unary(b, BZ_OP_SQRT, bz_build_binary(b, BZ_OP_DIV, below, one_plus(b, x)));

	return bz_compose_with(b, BZ_OP_MUL, arc_tangent(b, half), 2);
}

enum function {
	ACOS,
	ACOSH,
	ASIN,
	ASINH,
	ATAN,
	ATANH,
	COSH,
	EXPM1,
	LOG1P,
	SINH,
	TAN
};

static struct bz_value *lower_function(struct bz_onnx_call *call)
{
	static struct bz_value *(*const functions[])(struct bz_builder *, struct bz_value *) = {
		[ACOS] = arc_cosine,
		[ACOSH] = area_cosine,
		[ASIN] = arc_sine,
		[ASINH] = area_sine,
		[ATAN] = arc_tangent,
		[ATANH] = area_tangent,
		[COSH] = hyperbolic_cosine,
		[EXPM1] = bz_compose_expm1,
		[LOG1P] = bz_compose_log1p,
		[SINH] = hyperbolic_sine,
		[TAN] = tangent,
	};

	return functions[call->selector](call->builder, call->inputs[0]);
}

const struct bz_onnx_operator bz_onnx_functions[] = {
	{ "Acos", 1, 1, lower_function, ACOS, BZ_ONNX_WIDENED },
	{ "Acosh", 1, 1, lower_function, ACOSH, BZ_ONNX_WIDENED },
	{ "Asin", 1, 1, lower_function, ASIN, BZ_ONNX_WIDENED },
	{ "Asinh", 1, 1, lower_function, ASINH, BZ_ONNX_WIDENED },
	{ "Atan", 1, 1, lower_function, ATAN, BZ_ONNX_WIDENED },
	{ "Atanh", 1, 1, lower_function, ATANH, BZ_ONNX_WIDENED },
	{ "Cosh", 1, 1, lower_function, COSH, BZ_ONNX_WIDENED },
	{ "Expm1", 1, 1, lower_function, EXPM1, BZ_ONNX_WIDENED },
	{ "Log1p", 1, 1, lower_function, LOG1P, BZ_ONNX_WIDENED },
	{ "Sinh", 1, 1, lower_function, SINH, BZ_ONNX_WIDENED },
	{ "Tan", 1, 1, lower_function, TAN, BZ_ONNX_WIDENED },
	{ 0 },
};
