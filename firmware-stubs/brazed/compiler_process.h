/* SPDX-License-Identifier: MIT */
/*
 * NVRTC in a process of its own, which can open no file. NVRTC follows any #include, and a client
 * could read the file from its kernel's results.
 */
#ifndef BZ_BRAZED_COMPILER_PROCESS_H
#define BZ_BRAZED_COMPILER_PROCESS_H

#include <sys/types.h>

#include "base/error.h"
#include "firmware-stubs/cuda/compiler.h"

struct bz_compiler_process {
	pid_t pid;
	int socket;
	bool broken; /* it has died, or an exchange was cut short */
};

/* It forks, so call it before CUDA has started. The process ends with the calling thread. */
struct braze_error *bz_compiler_process_start(struct bz_compiler_process *process);
void bz_compiler_process_stop(struct bz_compiler_process *process);

/* A bz_cuda_compile_fn, for a struct bz_compiler_process. */
struct bz_span bz_compiler_process_run(void *process, struct bz_arena *arena,
				       const struct bz_cuda_source *source);

#endif
