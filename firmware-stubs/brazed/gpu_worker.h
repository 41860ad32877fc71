/* SPDX-License-Identifier: MIT */
/* The process that serves one client on one GPU. */
#ifndef BZ_BRAZED_GPU_WORKER_H
#define BZ_BRAZED_GPU_WORKER_H

#include <sys/types.h>

#include "firmware-stubs/worker/channel.h"

struct bz_gpu_worker {
	int gpu;
	uid_t uid;	      /* zero to keep the user and the network, for a test without root */
	size_t context_bytes; /* charged before CUDA starts */
	struct bz_channel *channel;
	struct bz_budget *budget;
	int minor; /* It may open only this GPU's device, or with a negative number all. */
};

/* Puts the calling process in the sandbox for good, and serves until the worker has ended. */
struct braze_error *bz_gpu_worker_run(const struct bz_gpu_worker *worker);

/* Enters the same sandbox, and compiles and runs one kernel. It uses no channel and no budget. */
struct braze_error *bz_gpu_worker_prove(const struct bz_gpu_worker *worker);

#endif
