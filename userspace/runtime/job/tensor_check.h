/* SPDX-License-Identifier: MIT */
/* Checks the tensors that a caller gives. The errors name them. */
#ifndef BZ_RUNTIME_JOB_TENSOR_CHECK_H
#define BZ_RUNTIME_JOB_TENSOR_CHECK_H

#include <braze/braze.h>

#include "base/error.h"

#define bz_wrong_argument(...) bz_error_new(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

/* Returns SIZE_MAX if a size is negative or the product too large. The type and rank are valid. */
size_t bz_tensor_bytes(const struct braze_tensor *tensor);

/* Checks all of @tensor but its sizes and its data. Its rank is only checked to be possible. */
struct braze_error *bz_check_tensor(const char *name, const struct braze_tensor *tensor,
				    enum braze_dtype dtype, bool on_stream);

/* Checks that @given can hold the output @expected, in which a size of -1 stands for any. */
struct braze_error *bz_check_output(const struct braze_tensor *expected,
				    const struct braze_tensor *given, bool on_stream);

struct bz_extent {
	const char *name;
	const void *data;
	size_t size;
	bool written;
};

/* Checks that no written one of the @extents overlaps another. It sorts them. */
struct braze_error *bz_check_apart(struct bz_extent *extents, size_t count);

#endif
