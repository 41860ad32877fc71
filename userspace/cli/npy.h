/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. A two-byte void type is taken for bfloat16, as ml_dtypes writes it. */
#ifndef BZ_CLI_NPY_H
#define BZ_CLI_NPY_H

#include <braze/braze.h>

#include "base/file.h"

/*
 * The tensor points into @file, unless the elements need reordering. Raises BRAZE_ERROR_ARGUMENT,
 * without naming the file.
 */
struct braze_tensor npy_parse(struct bz_arena *arena, struct bz_span file);

void npy_write(struct bz_arena *arena, struct bz_draft *draft, const struct braze_tensor *tensor);

/* Raises if it overflows. */
size_t npy_data_size(const struct braze_tensor *tensor);

#endif
