/* SPDX-License-Identifier: MIT */
/* Matrix products through cuBLASLt. Whatever it cannot do is left to the generated kernel. */
#ifndef BZ_FIRMWARE_CUDA_GEMM_H
#define BZ_FIRMWARE_CUDA_GEMM_H

#include "firmware-stubs/cuda/abi.h"
#include "firmware-stubs/cuda/context.h"

/* Whether @kernel's `gemm` is well formed. Raises @sizes_needed to cover its positions. */
bool bz_gemm_check(const struct bz_cuda_kernel *kernel, uint64_t *sizes_needed);

/* One stream's workspace, and the algorithms chosen so far. These need the context to be current.
 */
struct bz_multiplier;

/* This succeeds even if the machine has no cuBLASLt. */
struct braze_error *bz_multiplier_open(struct bz_cuda_context *context,
				       struct bz_multiplier **multiplier);
void bz_multiplier_close(struct bz_multiplier *multiplier);

struct bz_gemm_call {
	const struct bz_cuda_kernel *kernel;
	const uint64_t *buffers; /* These and the sizes are the dispatch's. */
	const int64_t *sizes;
	bool is_captured; /* It goes into a graph that the application is capturing. */
};

/* Returns the slow path that says why cuBLASLt will not take @call, or NULL if it will. */
const struct braze_placement *bz_multiplier_refusal(struct bz_multiplier *multiplier,
						    const struct bz_gemm_call *call);

/* Launches a @call that was not refused. Returns why nothing was launched after all, or NULL. */
const struct braze_placement *bz_multiply(struct bz_multiplier *multiplier,
					  const struct bz_gemm_call *call, CUstream stream);

#endif
