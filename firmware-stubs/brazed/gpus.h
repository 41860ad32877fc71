/* SPDX-License-Identifier: MIT */
/*
 * The GPUs that the daemon offers. One is registered with the driver only once a sandboxed process
 * has run a kernel on it. Whatever fails is tried again, and clients can query why it failed.
 */
#ifndef BZ_BRAZED_GPUS_H
#define BZ_BRAZED_GPUS_H

#include "firmware-stubs/brazed/children.h"

/* It is a survey or a proof, which runs in a process of its own. */
struct bz_trial {
	pid_t pid; /* It is zero while none is running. */
	int socket;
	int64_t due_ns; /* A running one is killed then, or else the next one starts. */
	unsigned int failures;
	char problem[sizeof(struct drm_braze_notice)];
};

struct bz_served_gpu {
	struct bz_gpu_identity identity;
	struct bz_trial proof;
	int engine; /* It is the fd, or -1 while the GPU is not offered. */
};

/* Start with zeros but for the first two fields. */
struct bz_served_gpus {
	int node;
	const struct bz_config *config;
	struct bz_trial survey;
	struct bz_served_gpu items[BZ_MAX_GPUS];
	size_t count;
	bool has_tried_nvml;
};

/* Takes the results of trials that have ended, and starts those that are due. It never blocks. */
void bz_gpus_tend(struct bz_served_gpus *gpus);

/* Closes the engine, and has the GPU proved again. */
void bz_gpus_withdraw(struct bz_served_gpu *gpu);

/* Closes all engines, and ends all trials. */
void bz_gpus_close(struct bz_served_gpus *gpus);

/* Returns the memory of all the chosen GPUs together. */
uint64_t bz_gpus_memory(const struct bz_served_gpus *gpus);

/* Returns the orders for a process on @gpu, with the first uid and no cgroup. */
struct bz_orders bz_gpus_orders(const struct bz_served_gpus *gpus, const struct bz_served_gpu *gpu);

#endif
