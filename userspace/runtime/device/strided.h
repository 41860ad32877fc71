/* SPDX-License-Identifier: MIT */
/* Views of tensors that are not dense, in the host's memory or in a GPU's. */
#ifndef BZ_RUNTIME_DEVICE_STRIDED_H
#define BZ_RUNTIME_DEVICE_STRIDED_H

#include "runtime/device/tensor.h"

struct bz_strided {
	char *data;
	bool on_gpu;
	size_t element_bytes;
	int rank;
	struct bz_strided_axis {
		size_t size, stride; /* The stride counts bytes. */
	} axes[BRAZE_MAX_RANK];
};

struct bz_strided bz_strided_of(const struct braze_tensor *dense);

struct bz_strided bz_strided_narrow(struct bz_strided view, int axis, int64_t start, int64_t size);

/* The views have one shape, and do not overlap. Each dense run of bytes is one copy. Raises. */
void bz_strided_copy(const struct bz_gpu_place *place, struct bz_strided to,
		     struct bz_strided from);

#endif
