/* SPDX-License-Identifier: MIT */
/* A code object, compiled and loaded on a GPU. */
#ifndef BZ_FIRMWARE_CUDA_ENGINE_H
#define BZ_FIRMWARE_CUDA_ENGINE_H

#include "firmware-stubs/cuda/abi.h"
#include "firmware-stubs/cuda/context.h"

/* CUDA allows 32,764 bytes of parameters, and each of a kernel's takes eight. */
#define BZ_CUDA_MAX_PARAMETERS 4095

/* `fault` and `command` */
#define BZ_CUDA_FIXED_PARAMETERS 2

struct bz_cuda_function {
	struct bz_cuda_kernel kernel;
	uint64_t sizes_needed; /* of a dispatch, by the function and by `gemm` */
	CUfunction handle;
};

struct bz_cuda_engine {
	struct bz_engine base;
	struct bz_cuda_context *context;
	CUmodule module;
	bool has_gemm;
	struct bz_cuda_function functions[];
};

struct braze_error *bz_cuda_engine_load(struct bz_cuda_context *context, struct bz_span code,
					struct bz_engine **engine);

#endif
