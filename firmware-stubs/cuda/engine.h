/* SPDX-License-Identifier: MIT */
/* A code object, compiled and loaded on a GPU. */
#ifndef BZ_FIRMWARE_CUDA_ENGINE_H
#define BZ_FIRMWARE_CUDA_ENGINE_H

#include "firmware-stubs/cuda/abi.h"
#include "firmware-stubs/cuda/context.h"
#include "firmware-stubs/cuda/verdicts.h"

/* CUDA allows 32,764 bytes of parameters, and each of a kernel's takes eight. */
#define BZ_CUDA_MAX_PARAMETERS 4095

/* `fault` and `command` */
#define BZ_CUDA_FIXED_PARAMETERS 2

struct bz_loaded_form {
	const char *source;
	CUmodule module;
	CUfunction phases[BZ_CUDA_MAX_PHASES];
	bool is_ready;
};

struct bz_cuda_function {
	struct bz_cuda_kernel kernel;
	uint64_t sizes_needed; /* of a dispatch, by the function, its forms and `gemm` */
	CUfunction handle;

	/* Only a kernel with fast forms has the rest, and the engine's lock covers it. */
	const char *source;
	struct bz_loaded_form forms[BZ_CUDA_MAX_FORMS];
	struct bz_verdicts *verdicts;
	const struct braze_placement *slow_paths[BZ_CANDIDATES]; /* These say why one is barred. */
	uint8_t choices[BZ_RIVAL_SETS][BZ_SIZE_CLASSES]; /* These verdicts are in use already. */
	bool has_read_cache;
	int blank_checks;
};

struct bz_cuda_engine {
	struct bz_engine base;
	struct bz_cuda_context *context;
	struct bz_arena arena;
	pthread_mutex_t lock;
	CUmodule module;
	bool has_gemm;
	struct bz_cuda_function functions[];
};

struct braze_error *bz_cuda_engine_load(struct bz_cuda_context *context, struct bz_span code,
					struct bz_engine **engine);

/* Compiles and loads one of @function's fast forms, unless that is done. */
struct braze_error *bz_cuda_load_form(struct bz_cuda_engine *engine,
				      struct bz_cuda_function *function, size_t form);

#endif
