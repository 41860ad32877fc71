// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/samples.h"

#include <math.h>

#include "base/hash.h"

/* A step in an epilogue, such as a comparison, may put one result in so many on the other side. */
#define OUTLIER_RARITY 64

#define FLOAT16_FRACTION_BITS 10
#define FLOAT16_TOP_EXPONENT 31
#define FLOAT16_BIAS 15
#define FLOAT32_FRACTION_BITS 23
#define FLOAT32_BIAS 127

/* Two roundings of nearly the same number differ by less than this many bits of it. */
static const uint32_t result_precisions[BZ_DTYPE_COUNT] = {
	[BRAZE_FLOAT16] = 8,
	[BRAZE_BFLOAT16] = 5,
	[BRAZE_FLOAT32] = BZ_FLOAT32_PRECISION,
	[BRAZE_FLOAT64] = BZ_FLOAT32_PRECISION,
};

/* It cuts off the low bits of @value, which must be zero or a normal float16. */
static uint16_t to_half(enum braze_dtype dtype, float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (dtype == BRAZE_BFLOAT16 || value == 0)
		return bits >> 16;
	return (bits >> 16 & 0x8000) |
	       (((bits & INT32_MAX) >> (FLOAT32_FRACTION_BITS - FLOAT16_FRACTION_BITS)) -
		((FLOAT32_BIAS - FLOAT16_BIAS) << FLOAT16_FRACTION_BITS));
}

static double from_half(enum braze_dtype dtype, uint16_t bits)
{
	int exponent = bits >> FLOAT16_FRACTION_BITS & FLOAT16_TOP_EXPONENT;
	int one = 1 << FLOAT16_FRACTION_BITS, fraction = bits & (one - 1);
	uint32_t wide = (uint32_t)bits << 16;
	float value;

	if (dtype == BRAZE_BFLOAT16) {
		memcpy(&value, &wide, sizeof(value));
		return value;
	}
	if (exponent == FLOAT16_TOP_EXPONENT)
		value = fraction ? NAN : INFINITY;
	else
		value = (float)((int64_t)(exponent ? one + fraction : 2 * fraction) << exponent) /
			(1 << (FLOAT16_BIAS + FLOAT16_FRACTION_BITS));
	return bits >> 15 ? -value : value;
}

void bz_make_samples(enum bz_sample_kind kind, uint64_t seed, enum braze_dtype dtype, void *data,
		     size_t count)
{
	size_t size = bz_dtypes[dtype].size;

	for (size_t i = 0; i < count; i++) {
		uint64_t bits = bz_hash((uint64_t[]){ kind, seed, i }, 3 * sizeof(uint64_t));
		float value = kind == BZ_SMALL_INTEGERS ? (float)(bits % 5) - 2 :
							  (float)(bits % 24001) / 12000 - 1;

		if (bz_dtype_is_half(dtype))
			((uint16_t *)data)[i] = to_half(dtype, value);
		else if (dtype == BRAZE_FLOAT32)
			((float *)data)[i] = value;
		else if (dtype == BRAZE_FLOAT64)
			((double *)data)[i] = value;
		else
			memcpy((char *)data + i * size, &bits, size);
	}
}

static double real_at(enum braze_dtype dtype, const void *data, size_t i)
{
	if (bz_dtype_is_half(dtype))
		return from_half(dtype, ((const uint16_t *)data)[i]);
	return dtype == BRAZE_FLOAT32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static double largest_finite(enum braze_dtype dtype, const void *data, size_t count)
{
	double largest = 0;

	for (size_t i = 0; i < count; i++) {
		double size = fabs(real_at(dtype, data, i));

		largest = isfinite(size) ? BZ_MAX(largest, size) : largest;
	}
	return largest;
}

static size_t count_unequal(size_t size, const char *found, const char *expected, size_t count)
{
	size_t unequal = 0;

	for (size_t i = 0; i < count; i++)
		unequal += memcmp(found + i * size, expected + i * size, size) != 0;
	return unequal;
}

size_t bz_count_wrong(enum bz_sample_kind kind, const struct bz_cuda_form *form,
		      enum braze_dtype dtype, const void *found, const void *expected, size_t count)
{
	bool is_exact = form->flags & BZ_FORM_EXACT;
	size_t size = bz_dtypes[dtype].size, wrong = 0;
	double tolerance = 0;

	if (!memcmp(found, expected, count * size))
		return 0;
	if (!bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return kind == BZ_SMALL_INTEGERS ? count_unequal(size, found, expected, count) : 0;
	if (!is_exact || kind != BZ_SMALL_INTEGERS)
		tolerance =
			largest_finite(dtype, expected, count) /
			(double)((uint64_t)1 << BZ_MIN(form->precision, result_precisions[dtype]));
	for (size_t i = 0; i < count; i++) {
		double a = real_at(dtype, found, i), b = real_at(dtype, expected, i);

		wrong += !(a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= tolerance);
	}
	/* Outliers are excused only where the small integers have vouched for every element. */
	return is_exact && kind == BZ_RANDOM_REALS && wrong <= 1 + count / OUTLIER_RARITY ? 0 :
											    wrong;
}
