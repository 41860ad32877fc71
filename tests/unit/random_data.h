/* SPDX-License-Identifier: MIT */
/* Seeded random numbers and tensor elements, the same on every machine. */
#ifndef BZ_TESTS_RANDOM_DATA_H
#define BZ_TESTS_RANDOM_DATA_H

#include "base/arena.h"
#include "base/dtype.h"

struct random {
	uint64_t state;
};

uint64_t random_bits(struct random *random);

/* Both bounds are included. */
int random_between(struct random *random, int low, int high);
bool random_chance(struct random *random, int percent);

#define random_item(random, array) ((array)[random_between(random, 0, BZ_COUNT_OF(array) - 1)])

/* Mostly moderate values; some tensors also hold extremes, infinities, NaN and signed zeros. */
void *random_elements(struct bz_arena *arena, struct random *random, enum braze_dtype dtype,
		      size_t count);

#endif
