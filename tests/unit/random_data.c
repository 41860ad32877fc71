// SPDX-License-Identifier: MIT
#include "random_data.h"

#include <float.h>
#include <math.h>

#include "base/hash.h"
#include "compiler/ir/scalar.h"

uint64_t random_bits(struct random *random)
{
	return random->state = bz_hash(&random->state, sizeof(random->state));
}

int random_between(struct random *random, int low, int high)
{
	return low + (int)(random_bits(random) % (high - low + 1));
}

bool random_chance(struct random *random, int percent)
{
	return random_between(random, 0, 99) < percent;
}

enum style {
	COARSE,
	FINE,
	POSITIVE,
	WIDE,
	STYLE_COUNT
};

static union bz_scalar random_real(struct random *random, enum style style, bool special)
{
	static const double specials[] = {
		0.0, -0.0, INFINITY, -INFINITY, NAN,   1,     -1,      0.5,	 -2.5,	  1e-40,
		100, -100, 65520,    3e9,	-1e19, 1e-20, FLT_MAX, -FLT_MAX, FLT_MIN, 1e300,
	};
	double unit = ldexp(random_bits(random) >> 11, -53);

	if (special)
		return (union bz_scalar){ .real = random_item(random, specials) };
	if (style == COARSE)
		return (union bz_scalar){ .real = random_between(random, -16, 16) / 4.0 };
	if (style == WIDE)
		return (union bz_scalar){ .real = ldexp(unit - 0.5,
							random_between(random, -12, 12)) };
	return (union bz_scalar){ .real = style == POSITIVE ? 0.25 + 1.5 * unit : 4 * unit - 2 };
}

static union bz_scalar random_integer(struct random *random, enum braze_dtype dtype,
				      enum style style, bool special)
{
	const union bz_scalar specials[] = {
		bz_scalar_identity(BZ_OP_MIN, dtype),
		bz_scalar_identity(BZ_OP_MAX, dtype),
		{ .integer = 0 },
		{ .integer = -1 },
		{ .natural = 8 * bz_dtypes[dtype].size },
	};

	if (special)
		return random_item(random, specials);
	if (style == WIDE)
		return (union bz_scalar){ .natural = random_bits(random) };
	if (style == FINE)
		return (union bz_scalar){ .integer = random_between(random, -300, 300) };
	return (union bz_scalar){ .integer =
					  random_between(random, style == POSITIVE ? 1 : -4, 9) };
}

void *random_elements(struct bz_arena *arena, struct random *random, enum braze_dtype dtype,
		      size_t count)
{
	uint8_t *elements = bz_alloc(arena, count, bz_dtypes[dtype].size);
	enum style style = random_between(random, 0, STYLE_COUNT - 1);
	int special_percent = random_chance(random, 25) ? random_between(random, 1, 20) : 0;

	for (size_t i = 0; i < count; i++) {
		bool special = random_chance(random, special_percent);

		if (dtype == BRAZE_BOOL)
			elements[i] = random_between(random, 0, special ? UINT8_MAX : 1);
		else if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
			bz_scalar_store(dtype, elements, i, random_real(random, style, special));
		else
			bz_scalar_store(dtype, elements, i,
					random_integer(random, dtype, style, special));
	}
	return elements;
}
