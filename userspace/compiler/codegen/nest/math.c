// SPDX-License-Identifier: MIT
/* The coefficients come from scripts/fit_math.py, and stand highest power first. */
#include "compiler/codegen/nest/math.h"

#include <float.h>
#include <math.h>

#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127

/* ln 2 in two parts. The first is so short that its product with any exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1
#define LN2_LOW (M_LN2 - LN2_HIGH)

/* Adding this rounds a float to a whole number, which then stands in the low bits, biased twice. */
#define ROUNDER (0x1.8p23 + 2 * EXPONENT_BIAS)

#define SQRT_HALF_BITS 0x3f3504f3

/* (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2 */
static const double exp_tail[] = { 0.00138209667, 0.00836867094, 0.0416682623, 0.166665211,
				   0.49999994 };

/* (log(1 + f) - f) / f^2, for 1 + f between the square roots of 1/2 and 2 */
static const double log_tail[] = { -0.0762317032, 0.129147291,	-0.132475004,
				   0.141805962,	  -0.166084304, 0.200020134,
				   -0.250016093,  0.333333254,	-0.499999881 };

/* (erf(x) - x) / x in x^2, for x <= 1 */
static const double erf_near[] = { 7.80690316e-05, -0.00079978531, 0.0051871622, -0.0268533472,
				   0.112835787,	   -0.37612626,	   0.128379166 };

/* The eighth root of erfc(x) in x - 1, for 1 <= x <= 4: three squarings are cheaper than exp. */
static const double erf_far[] = { 4.06522595e-05, -6.31822331e-05, -0.00115407153, 0.0024431902,
				  0.0187982898,	  -0.0404745266,   -0.261777818,   0.793580174 };

bz_kir_ref bz_inline_polynomial(struct bz_kir *k, bz_kir_ref x, const double *coefficients,
				size_t count)
{
	bz_kir_ref sum = bz_kir_like(k, x, coefficients[0]);

	for (size_t i = 1; i < count; i++)
		sum = bz_kir_muladd(k, sum, x, bz_kir_like(k, x, coefficients[i]));
	return sum;
}

static bz_kir_ref square(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_binary(k, BZ_OP_MUL, x, x);
}

bz_kir_ref bz_inline_with_sign(struct bz_kir *k, bz_kir_ref magnitude, bz_kir_ref x)
{
	enum braze_dtype bits = x->type.dtype == BRAZE_FLOAT64 ? BRAZE_UINT64 : BRAZE_UINT32;
	bz_kir_ref sign = bz_kir_binary(k, BZ_OP_AND, bz_kir_bitcast(k, x, bits),
					bz_kir_bitcast(k, bz_kir_like(k, x, -0.0), bits));

	return bz_kir_bitcast(k,
			      bz_kir_binary(k, BZ_OP_OR, bz_kir_bitcast(k, magnitude, bits), sign),
			      x->type.dtype);
}

/* x = n * ln(2) + r */
struct reduced {
	bz_kir_ref n, r;
	bz_kir_ref bits; /* n, as the rounder leaves it */
};

static struct reduced reduce_by_ln2(struct bz_kir *k, bz_kir_ref x)
{
	bz_kir_ref sum =
		bz_kir_muladd(k, x, bz_kir_like(k, x, M_LOG2E), bz_kir_like(k, x, ROUNDER));
	struct reduced parts = {
		.n = bz_kir_with(k, BZ_OP_SUB, sum, ROUNDER),
		.bits = bz_kir_bitcast(k, sum, BRAZE_INT32),
	};

	parts.r = bz_kir_muladd(k, parts.n, bz_kir_like(k, x, -LN2_HIGH), x);
	parts.r = bz_kir_muladd(k, parts.n, bz_kir_like(k, x, -LN2_LOW), parts.r);
	return parts;
}

/* The normal number whose biased exponent is in the low bits of @bits. */
static bz_kir_ref power_of_two(struct bz_kir *k, bz_kir_ref bits)
{
	return bz_kir_bitcast(k, bz_kir_with(k, BZ_OP_SHL, bits, MANTISSA_BITS), BRAZE_FLOAT32);
}

/* In two steps, so that the result overflows and fades out as it should. */
static bz_kir_ref scale(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x,
			const struct reduced *parts)
{
	bz_kir_ref half;

	if (target->has_scale && x->type.lanes % bz_target_lanes(target) == 0)
		return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_SCALE, x->type,
							    .operands = { x, parts->n } });
	half = bz_kir_with(k, BZ_OP_SHR, parts->bits, 1);
	x = bz_kir_binary(k, BZ_OP_MUL, x, power_of_two(k, half));
	return bz_kir_binary(k, BZ_OP_MUL, x,
			     power_of_two(k, bz_kir_binary(k, BZ_OP_SUB, parts->bits, half)));
}

bz_kir_ref bz_inline_exp(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x)
{
	bz_kir_ref zero = bz_kir_like(k, x, 0), one = bz_kir_like(k, x, 1), power;
	/* Masked scores come here in bulk, and arithmetic that underflows is slow on some cores. */
	bz_kir_ref vanishes = bz_kir_with(k, BZ_OP_LT, x, -104);
	struct reduced parts = reduce_by_ln2(
		k, bz_kir_select(k, vanishes, zero, bz_kir_min(k, x, bz_kir_like(k, x, 89))));

	power = bz_kir_muladd(k, BZ_POLYNOMIAL(k, parts.r, exp_tail), parts.r, one);
	power = bz_kir_muladd(k, power, parts.r, one);
	return bz_kir_select(k, vanishes, zero, scale(k, target, power, &parts));
}

struct bz_float_parts bz_inline_split(struct bz_kir *k, bz_kir_ref x)
{
	bz_kir_ref bits =
		bz_kir_with(k, BZ_OP_SUB, bz_kir_bitcast(k, x, BRAZE_INT32), SQRT_HALF_BITS);
	bz_kir_ref fraction = bz_kir_with(k, BZ_OP_AND, bits, (1 << MANTISSA_BITS) - 1);
	struct bz_float_parts parts;

	parts.exponent =
		bz_kir_convert(k, bz_kir_with(k, BZ_OP_SHR, bits, MANTISSA_BITS), BRAZE_FLOAT32);
	parts.mantissa = bz_kir_bitcast(k, bz_kir_with(k, BZ_OP_ADD, fraction, SQRT_HALF_BITS),
					BRAZE_FLOAT32);
	return parts;
}

bz_kir_ref bz_inline_log(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x)
{
	bz_kir_ref subnormal = bz_kir_with(k, BZ_OP_LT, x, FLT_MIN);
	struct bz_float_parts parts = bz_inline_split(
		k, bz_kir_select(k, subnormal, bz_kir_with(k, BZ_OP_MUL, x, 0x1p23), x));
	bz_kir_ref n, f, result;

	(void)target;
	/* x = 2^n * (1 + f) */
	n = bz_kir_select(k, subnormal, bz_kir_with(k, BZ_OP_SUB, parts.exponent, MANTISSA_BITS),
			  parts.exponent);
	f = bz_kir_with(k, BZ_OP_SUB, parts.mantissa, 1);

	result = bz_kir_muladd(k, BZ_POLYNOMIAL(k, f, log_tail), square(k, f), f);
	result = bz_kir_muladd(k, n, bz_kir_like(k, x, LN2_LOW), result);
	result = bz_kir_muladd(k, n, bz_kir_like(k, x, LN2_HIGH), result);

	result = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, x, INFINITY), result, x);
	result = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, x, 0), bz_kir_like(k, x, NAN), result);
	return bz_kir_select(k, bz_kir_with(k, BZ_OP_EQ, x, 0), bz_kir_like(k, x, -INFINITY),
			     result);
}

/* e / (e + 2) with e = exp(2|x|) - 1, which cancels nowhere. From 10 on it rounds to 1. */
bz_kir_ref bz_inline_tanh(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x)
{
	bz_kir_ref size = bz_kir_min(k, bz_kir_unary(k, BZ_OP_ABS, x), bz_kir_like(k, x, 10));
	struct reduced parts = reduce_by_ln2(k, bz_kir_binary(k, BZ_OP_ADD, size, size));
	bz_kir_ref two_to_n = power_of_two(k, bz_kir_with(k, BZ_OP_SUB, parts.bits, EXPONENT_BIAS)),
		   e;

	(void)target;
	e = bz_kir_muladd(k, BZ_POLYNOMIAL(k, parts.r, exp_tail), square(k, parts.r), parts.r);
	e = bz_kir_muladd(k, two_to_n, e, bz_kir_with(k, BZ_OP_SUB, two_to_n, 1));
	return bz_inline_with_sign(
		k, bz_kir_binary(k, BZ_OP_DIV, e, bz_kir_with(k, BZ_OP_ADD, e, 2)), x);
}

bz_kir_ref bz_inline_erf(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x)
{
	bz_kir_ref size = bz_kir_min(k, bz_kir_unary(k, BZ_OP_ABS, x), bz_kir_like(k, x, 4));
	bz_kir_ref near = bz_kir_muladd(k, BZ_POLYNOMIAL(k, square(k, size), erf_near), size, size);
	bz_kir_ref root = BZ_POLYNOMIAL(k, bz_kir_with(k, BZ_OP_SUB, size, 1), erf_far), far;

	(void)target;
	root = square(k, square(k, root));
	far = bz_kir_muladd(k, bz_kir_unary(k, BZ_OP_NEG, root), root, bz_kir_like(k, x, 1));
	return bz_inline_with_sign(
		k, bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, size, 1), near, far), x);
}
