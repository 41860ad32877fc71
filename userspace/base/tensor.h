/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_TENSOR_H
#define BZ_BASE_TENSOR_H

#include <braze/types.h>
#include <stddef.h>
#include <stdint.h>

/* A tensor whose elements are known while compiling. */
struct bz_tensor {
	enum braze_dtype dtype;
	int rank;
	int64_t dims[BRAZE_MAX_RANK];
	const void *data; /* The elements are row-major, and not always aligned. */
};

/* Raises if there are too many to count. */
size_t bz_tensor_elements(const struct bz_tensor *tensor);

#endif
