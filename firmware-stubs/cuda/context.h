/* SPDX-License-Identifier: MIT */
/* One GPU, as the parts of the CUDA back end share it. */
#ifndef BZ_FIRMWARE_CUDA_CONTEXT_H
#define BZ_FIRMWARE_CUDA_CONTEXT_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "firmware-stubs/cuda/slow_path.h"

struct bz_cuda_context {
	struct bz_backend base;
	struct bz_cuda_gpu gpu;
	int release, max_blocks;
	bz_cuda_compile_fn *compile;
	void *compile_context;
	struct bz_cuda_policy policy;

	CUdevice device;
	CUcontext handle;
	pid_t owner;
	_Atomic CUresult sticky; /* the error that ended the context, or zero */

	pthread_mutex_t lock; /* covers the making of these */
	CUmemoryPool pool;
	cublasLtHandle_t blas;
	const struct braze_placement *lacks_blas; /* It says why cuBLASLt did not start. */
	char *choices; /* It has a line for each choice among a kernel's forms, or is NULL. */
};

/* Makes @context current on this thread, unless it fails. Calls nest. */
struct braze_error *bz_cuda_enter(struct bz_cuda_context *context);
void bz_cuda_leave(void);

/* As bz_cuda_enter(), for giving things back. If it fails, there is nothing to give them to. */
bool bz_cuda_try_enter(struct bz_cuda_context *context);

/* As bz_cuda_enter(), for a context that braze has not opened. */
CUresult bz_cuda_push(CUcontext context);

/* Whether the application is capturing a graph on @stream. The default stream never is. */
bool bz_stream_is_capturing(CUstream stream);

/* As bz_cuda_error(), and notes a sticky @result. */
struct braze_error *bz_cuda_check(struct bz_cuda_context *context, CUresult result,
				  const char *action);

#endif
