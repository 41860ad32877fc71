// SPDX-License-Identifier: MIT
/* The generator is SplitMix64, whose state after any number of steps is one multiplication away. */
#include "compiler/compose/random.h"

#include <float.h>
#include <math.h>

#include "base/error.h"
#include "compiler/compose/index.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

static struct bz_value *with_bits(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				  uint64_t y)
{
	return bz_build_binary(
		b, op, x,
		bz_compose_splat(b, BRAZE_UINT64, &x->shape, (union bz_scalar){ .natural = y }));
}

static struct bz_value *fold_down(struct bz_builder *b, struct bz_value *x, int count)
{
	return bz_build_binary(b, BZ_OP_XOR, x, with_bits(b, BZ_OP_SHR, x, count));
}

static struct bz_value *mix(struct bz_builder *b, struct bz_value *x)
{
	x = with_bits(b, BZ_OP_MUL, fold_down(b, x, 30), 0xbf58476d1ce4e5b9);
	x = with_bits(b, BZ_OP_MUL, fold_down(b, x, 27), 0x94d049bb133111eb);
	return fold_down(b, x, 31);
}

struct bz_value *bz_compose_random_bits(struct bz_builder *b, struct bz_value *seed,
					const struct bz_shape *shape)
{
	struct bz_value *steps = bz_build_cast(b, bz_compose_positions(b, shape), BRAZE_UINT64);

	/*
	 * The seed is mixed first, or seeds that are a few steps apart would give the same stream,
	 * shifted.
	 */
	seed = mix(b, bz_compose_cast(b, seed, BRAZE_UINT64));
	steps = with_bits(b, BZ_OP_MUL, with_bits(b, BZ_OP_ADD, steps, 1), GOLDEN_RATIO);
	return mix(b, bz_compose_binary(b, BZ_OP_ADD, steps, seed));
}

/* It takes as many of the top @bits as the type holds exactly, so that no number rounds up to 1. */
static struct bz_value *fraction(struct bz_builder *b, struct bz_value *bits,
				 enum braze_dtype dtype)
{
	static const int digits[BZ_DTYPE_COUNT] = {
		[BRAZE_FLOAT16] = 11,
		[BRAZE_BFLOAT16] = 8,
		[BRAZE_FLOAT32] = FLT_MANT_DIG,
		[BRAZE_FLOAT64] = DBL_MANT_DIG,
	};

	if (!digits[dtype])
		bz_raise(BRAZE_ERROR_MODEL, "random numbers are floats, not %s",
			 bz_dtypes[dtype].name);
	bits = with_bits(b, BZ_OP_SHR, bits, 64 - digits[dtype]);
	/* Machines convert signed integers, and narrow ones, faster. */
	bits = bz_build_cast(b, bits, dtype == BRAZE_FLOAT64 ? BRAZE_INT64 : BRAZE_INT32);
	return bz_compose_with(b, BZ_OP_MUL, bz_build_cast(b, bits, dtype),
			       ldexp(1, -digits[dtype]));
}

struct bz_value *bz_compose_uniform(struct bz_builder *b, struct bz_value *seed,
				    enum braze_dtype dtype, const struct bz_shape *shape)
{
	return fraction(b, bz_compose_random_bits(b, seed, shape), dtype);
}

/* It uses the Box-Muller transform. */
struct bz_value *bz_compose_normal(struct bz_builder *b, struct bz_value *seed,
				   enum braze_dtype dtype, const struct bz_shape *shape)
{
	enum braze_dtype wide = bz_dtype_is_half(dtype) ? BRAZE_FLOAT32 : dtype;
	struct bz_value *bits = bz_compose_random_bits(b, seed, shape);
	struct bz_value *radius = fraction(b, bits, wide), *angle = fraction(b, mix(b, bits), wide);

	radius = bz_build_binary(b, BZ_OP_SUB, bz_compose_like(b, radius, 1), radius);
	radius = bz_compose_with(b, BZ_OP_MUL, bz_build_unary(b, BZ_OP_LOG, radius), -2);
	angle = bz_compose_with(b, BZ_OP_MUL, angle, 2 * M_PI);
	return bz_compose_cast(b,
			       bz_build_binary(b, BZ_OP_MUL, bz_build_unary(b, BZ_OP_SQRT, radius),
					       bz_build_unary(b, BZ_OP_COS, angle)),
			       dtype);
}
