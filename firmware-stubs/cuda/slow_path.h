/* SPDX-License-Identifier: MIT */
/*
 * When cuBLASLt, a CUDA graph or a kernel's fast form fails, a run takes a slower path to the same
 * result. That is no error, so the run's placement says what was given up, and why.
 */
#ifndef BZ_FIRMWARE_CUDA_SLOW_PATH_H
#define BZ_FIRMWARE_CUDA_SLOW_PATH_H

#include <braze/braze.h>

#define BZ_RAN_ON_GPU "ran on the GPU"

/*
 * Returns a placement that reads "ran on the GPU, but without " and then the formatted text. It is
 * never freed, because callers may keep a placement for longer than the model that it came from.
 */
const struct braze_placement *bz_slow_path(const char *format, ...)
	__attribute__((format(printf, 1, 2)));

#endif
