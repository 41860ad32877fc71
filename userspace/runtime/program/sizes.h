/* SPDX-License-Identifier: MIT */
/* The straight-line program that turns the inputs' sizes into a job's parameter block. */
#ifndef BZ_RUNTIME_PROGRAM_SIZES_H
#define BZ_RUNTIME_PROGRAM_SIZES_H

#include "base/util.h"

/* Programs store these numbers. */
enum bz_step_op {
	BZ_STEP_SYMBOL,	  /* the symbol with the step's own number; these steps come first */
	BZ_STEP_CONSTANT, /* `value` */
	BZ_STEP_COPY,	  /* parameter `left` */
	BZ_STEP_ADD,
	BZ_STEP_MUL,
	BZ_STEP_FLOOR_DIV,
	BZ_STEP_MIN,
	BZ_STEP_MAX,
	BZ_STEP_ROUND_BITS,
	BZ_STEP_BROADCAST, /* `left`, unless that is 1, and then `right` */
	BZ_STEP_COUNT
};

/* Step n computes parameter n from earlier ones. Unused fields are zero. */
struct bz_step {
	uint32_t op, padding;
	uint32_t left, right;
	int64_t value;
};

/* Whether each step is known and reads only earlier ones, and the first @symbol_count are symbols.
 */
bool bz_steps_valid(const struct bz_step *steps, size_t count, size_t symbol_count);

/* Fills in @parameters, whose symbols are set. False on overflow. */
bool bz_steps_evaluate(const struct bz_step *steps, size_t count, int64_t *parameters);

#endif
