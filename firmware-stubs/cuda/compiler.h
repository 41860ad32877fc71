/* SPDX-License-Identifier: MIT */
/* From CUDA C to an image that the driver loads. */
#ifndef BZ_FIRMWARE_CUDA_COMPILER_H
#define BZ_FIRMWARE_CUDA_COMPILER_H

#include "base/code_cache.h"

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

#endif
