/* SPDX-License-Identifier: MIT */
#ifndef BZ_TESTS_FUZZ_EXERCISE_H
#define BZ_TESTS_FUZZ_EXERCISE_H

#include "base/util.h"

/*
 * Loads the model in @file, and runs it on made-up inputs behind fences. Its hash picks the target,
 * the fusion level, the sizes and the values, and whether to go on to a gradient, hot shapes or
 * CUDA. The kernels of a .bzp program are never called.
 */
void exercise_model(struct bz_span file);

#endif
