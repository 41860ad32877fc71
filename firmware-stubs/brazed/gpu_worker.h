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
};

/* Puts the calling process in the sandbox for good, and serves until the worker has ended. */
struct braze_error *bz_gpu_worker_run(const struct bz_gpu_worker *worker);

#endif
