/* SPDX-License-Identifier: MIT */
/* The transport that drives a GPU from this process. */
#ifndef BZ_RUNTIME_IN_PROCESS_GPU_H
#define BZ_RUNTIME_IN_PROCESS_GPU_H

#include "runtime/transport.h"

/* The back end closes with @arena, which also holds its cache of compiled kernels. */
struct braze_error *bz_open_gpu(struct bz_arena *arena, int ordinal, struct bz_backend **backend);

/* Compiles the kernels and uploads the weights. Raises. */
struct bz_transport *bz_in_process_gpu_transport(struct bz_arena *arena,
						 const struct bz_program *program,
						 const struct bz_executable *executable,
						 struct bz_backend *backend, int ordinal);

#endif
