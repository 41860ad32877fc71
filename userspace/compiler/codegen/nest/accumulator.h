/* SPDX-License-Identifier: MIT */
/*
 * The running result of a reduction.
 *
 * The error of a float sum grows with the length of its chain of additions. So a long sum is made
 * in short blocks, which join the total by Kahan's compensated summation.
 */
#ifndef BZ_CODEGEN_NEST_ACCUMULATOR_H
#define BZ_CODEGEN_NEST_ACCUMULATOR_H

#include "compiler/codegen/nest/nest.h"

struct bz_accumulator {
	const struct bz_formula *reduction;
	bz_kir_ref partial;
	bz_kir_ref total, steps; /* These variables are NULL unless the sum is blocked. */
};

/* Starts a @reduction, whose loop at least @threads threads share. */
struct bz_accumulator bz_accumulator_new(struct bz_nest *nest, const struct bz_formula *reduction,
					 int64_t threads);

/* Takes in the reduction's operand, which has been computed for the axes that are bound. */
void bz_accumulate(struct bz_nest *nest, const struct bz_accumulator *accumulator);

/* Returns this thread's result, with its lanes folded unless they belong to an outer axis. */
bz_kir_ref bz_accumulated(struct bz_nest *nest, const struct bz_accumulator *accumulator);

#endif
