/* SPDX-License-Identifier: MIT */
/* What the fuzz targets have of libFuzzer's interface, and what they share. */
#ifndef BZ_TESTS_FUZZ_H
#define BZ_TESTS_FUZZ_H

#include "base/error.h"
#include "base/text.h"

/* Each target defines the first, and may define the next two. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
				 size_t other_size, uint8_t *out, size_t room, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* A stream of random numbers. Any state will do. */
struct dice {
	uint64_t state;
};

/* Below @sides, which is positive. */
uint64_t roll(struct dice *dice, uint64_t sides);
#define pick(dice, array) ((array)[roll(dice, BZ_COUNT_OF(array))])

/* Mostly small or near @old, and sometimes at the edge of a type. */
int64_t odd_integer(struct dice *dice, int64_t old);
double odd_real(struct dice *dice);

/* Aborts, which is how a target reports. */
_Noreturn void found(const char *format, ...) BZ_PRINTF(1, 2);

/* Consumes @error, which may blame the input but not braze, and returns whether there was none. */
bool went_well(struct braze_error *error);

/* Copies @text out as a mutator's result, or returns zero if it has no @room. */
size_t deliver(const struct bz_text *text, uint8_t *out, size_t room);

#endif
