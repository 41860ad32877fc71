/* SPDX-License-Identifier: MIT */
/* The operands that a check makes up, and how near it wants two forms' results on them. */
#ifndef BZ_FIRMWARE_CUDA_SAMPLES_H
#define BZ_FIRMWARE_CUDA_SAMPLES_H

#include "base/dtype.h"
#include "firmware-stubs/cuda/abi.h"

enum bz_sample_kind {
	BZ_SMALL_INTEGERS, /* Their sums are exact in any order, so one misplaced element shows. */
	BZ_RANDOM_REALS,   /* They show a loss of precision. */
	BZ_SAMPLE_KINDS
};

/* Fills @data with the same @count elements for the same arguments. Integers take any value. */
void bz_make_samples(enum bz_sample_kind kind, uint64_t seed, enum braze_dtype dtype, void *data,
		     size_t count);

/* Returns how many of @form's results are too far from those @expected, or zero if it passes. */
size_t bz_count_wrong(enum bz_sample_kind kind, const struct bz_cuda_form *form,
		      enum braze_dtype dtype, const void *found, const void *expected,
		      size_t count);

#endif
