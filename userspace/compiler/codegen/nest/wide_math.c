// SPDX-License-Identifier: MIT
/* The polynomials are Taylor's, highest power first, and each is right to 1e-9. */
#include "compiler/codegen/nest/wide_math.h"

#include <float.h>
#include <math.h>

#include "compiler/codegen/nest/math.h"

#define WIDE_MANTISSA_BITS 52
#define WIDE_SIGN_BIT 63

/* Adding this rounds a float64 to a whole number, which then stands in the sum's low bits. */
#define WIDE_ROUNDER 0x1.8p52

/* Pi in two parts. The first one's product with the half turns in LARGEST_ANGLE is exact. */
#define PI_HIGH 0x1.921fb544p1
#define PI_LOW 0x1.0b4611a626331p-33
#define LARGEST_ANGLE 0x1p20

/* Two to this power, or its negative, is beyond float32. */
#define FARTHEST_EXPONENT 200

/* sin(r) / r in r^2, for |r| <= pi / 2 */
static const double sine[] = {
	1 / 6227020800.0, -1 / 39916800.0, 1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0, 1
};

/* atanh(s) / s in s^2, for |s| <= 0.172 */
static const double atanh_series[] = { 1 / 13.0, 1 / 11.0, 1 / 9.0, 1 / 7.0, 1 / 5.0, 1 / 3.0, 1 };

/* exp(r), for |r| <= ln(2) / 2 */
static const double exp_series[] = { 1 / 40320.0, 1 / 5040.0, 1 / 720.0, 1 / 120.0, 1 / 24.0,
				     1 / 6.0,	  1 / 2.0,    1,	 1 };

static bz_kir_ref widen(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_convert(k, x, BRAZE_FLOAT64);
}

/* Adds the whole number in the low bits of @rounded to the bits of @x, from bit @position up. */
static bz_kir_ref narrow_with_bits(struct bz_kir *k, bz_kir_ref x, bz_kir_ref rounded, int position)
{
	bz_kir_ref bits =
		bz_kir_with(k, BZ_OP_SHL, bz_kir_bitcast(k, rounded, BRAZE_UINT64), position);

	bits = bz_kir_binary(k, BZ_OP_ADD, bz_kir_bitcast(k, x, BRAZE_UINT64), bits);
	return bz_kir_convert(k, bz_kir_bitcast(k, bits, BRAZE_FLOAT64), BRAZE_FLOAT32);
}

/* sin(x + @lead * pi). Each half turn that is taken off flips the sign. */
static struct bz_attempt sine_with_lead(struct bz_kir *k, bz_kir_ref x, double lead)
{
	bz_kir_ref r = widen(k, x), rounded, turns;

	turns = bz_kir_muladd(k, r, bz_kir_like(k, r, M_1_PI), bz_kir_like(k, r, lead));
	rounded = bz_kir_with(k, BZ_OP_ADD, turns, WIDE_ROUNDER);
	turns = bz_kir_with(k, BZ_OP_SUB, bz_kir_with(k, BZ_OP_SUB, rounded, WIDE_ROUNDER), lead);
	r = bz_kir_muladd(k, turns, bz_kir_like(k, r, -PI_HIGH), r);
	r = bz_kir_muladd(k, turns, bz_kir_like(k, r, -PI_LOW), r);
	r = bz_kir_binary(k, BZ_OP_MUL, r,
			  BZ_POLYNOMIAL(k, bz_kir_binary(k, BZ_OP_MUL, r, r), sine));
	return (struct bz_attempt){
		narrow_with_bits(k, r, rounded, WIDE_SIGN_BIT),
		bz_kir_with(k, BZ_OP_LE, bz_kir_unary(k, BZ_OP_ABS, x), LARGEST_ANGLE),
	};
}

struct bz_attempt bz_attempt_sin(struct bz_kir *k, bz_kir_ref x, bz_kir_ref unused)
{
	(void)unused;
	return sine_with_lead(k, x, 0);
}

struct bz_attempt bz_attempt_cos(struct bz_kir *k, bz_kir_ref x, bz_kir_ref unused)
{
	(void)unused;
	return sine_with_lead(k, x, 0.5);
}

/* Of a positive, normal float32. ln(m) = 2 atanh((m - 1) / (m + 1)). */
static bz_kir_ref wide_log2(struct bz_kir *k, bz_kir_ref x)
{
	struct bz_float_parts parts = bz_inline_split(k, x);
	bz_kir_ref m = widen(k, parts.mantissa);
	bz_kir_ref s = bz_kir_binary(k, BZ_OP_DIV, bz_kir_with(k, BZ_OP_SUB, m, 1),
				     bz_kir_with(k, BZ_OP_ADD, m, 1));

	return bz_kir_muladd(k, bz_kir_with(k, BZ_OP_MUL, s, 2 * M_LOG2E),
			     BZ_POLYNOMIAL(k, bz_kir_binary(k, BZ_OP_MUL, s, s), atanh_series),
			     widen(k, parts.exponent));
}

static bz_kir_ref narrow_exp2(struct bz_kir *k, bz_kir_ref t)
{
	bz_kir_ref rounded, r;

	t = bz_kir_min(k, t, bz_kir_like(k, t, FARTHEST_EXPONENT));
	t = bz_kir_max(k, t, bz_kir_like(k, t, -FARTHEST_EXPONENT));
	rounded = bz_kir_with(k, BZ_OP_ADD, t, WIDE_ROUNDER);
	r = bz_kir_binary(k, BZ_OP_SUB, t, bz_kir_with(k, BZ_OP_SUB, rounded, WIDE_ROUNDER));
	return narrow_with_bits(k,
				BZ_POLYNOMIAL(k, bz_kir_with(k, BZ_OP_MUL, r, M_LN2), exp_series),
				rounded, WIDE_MANTISSA_BITS);
}

static bz_kir_ref is_between(struct bz_kir *k, double low, bz_kir_ref x, double high)
{
	return bz_kir_binary(k, BZ_OP_AND, bz_kir_binary(k, BZ_OP_LE, bz_kir_like(k, x, low), x),
			     bz_kir_with(k, BZ_OP_LE, x, high));
}

/* A base of zero is too common to be left out. */
struct bz_attempt bz_attempt_pow(struct bz_kir *k, bz_kir_ref x, bz_kir_ref y)
{
	bz_kir_ref power =
		narrow_exp2(k, bz_kir_binary(k, BZ_OP_MUL, wide_log2(k, x), widen(k, y)));
	bz_kir_ref usual = bz_kir_binary(k, BZ_OP_AND, is_between(k, FLT_MIN, x, FLT_MAX),
					 is_between(k, -FLT_MAX, y, FLT_MAX));
	bz_kir_ref vanishes = bz_kir_binary(
		k, BZ_OP_AND, bz_kir_with(k, BZ_OP_EQ, bz_kir_bitcast(k, x, BRAZE_INT32), 0),
		is_between(k, FLT_MIN, y, INFINITY));

	return (struct bz_attempt){ bz_kir_select(k, vanishes, x, power),
				    bz_kir_binary(k, BZ_OP_OR, usual, vanishes) };
}
