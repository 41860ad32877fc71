/* SPDX-License-Identifier: MIT */
/* From CUDA C to an image that the driver loads. */
#ifndef BZ_FIRMWARE_CUDA_COMPILER_H
#define BZ_FIRMWARE_CUDA_COMPILER_H

#include "base/code_cache.h"
#include "base/error.h"

struct bz_cuda_source {
	const char *text;
	int sm;	     /* of the GPU */
	int release; /* of its driver */
};

/* The image lives in @arena. Raises. */
typedef struct bz_span bz_cuda_compile_fn(void *context, struct bz_arena *arena,
					  const struct bz_cuda_source *source);

/* With NVRTC, in this process. @cache is a struct bz_code_cache, or NULL. */
struct bz_span bz_nvrtc_compile(void *cache, struct bz_arena *arena,
				const struct bz_cuda_source *source);

#define BZ_NVRTC_PROBE_SOURCE "extern \"C\" __global__ void probe() {}"

/*
 * Compiles an empty kernel for @sm, unless this process has just done so. NVRTC opens a further
 * library only when it compiles, so merely loading it does not show that it works.
 */
struct braze_error *bz_nvrtc_probe(int sm, int release);

#endif
