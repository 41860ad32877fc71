/* SPDX-License-Identifier: MIT */
/*
 * A device is the CPU, a GPU that this process drives, or a device node. The models on it share its
 * threads, its workspace and its prepacked weights, or its client of the driver.
 */
#ifndef BZ_RUNTIME_DEVICE_DEVICE_H
#define BZ_RUNTIME_DEVICE_DEVICE_H

#include "firmware-stubs/node.h"
#include "runtime/job/bind.h"

struct bz_weights;

/* It carries one thread's jobs at a time. */
struct bz_queue {
	/* Runs the job that @binder holds. @placement gets a pointer that stays valid. */
	struct braze_error *(*run)(struct bz_queue *queue, const struct bz_binder *binder,
				   const struct braze_placement **placement);
};

/* An executable that is loaded on a device. It goes with its arena, after its queues. */
struct bz_loaded {
	struct bz_device *device;
	/* Any thread may call it. The queue closes with @arena. Raises. */
	struct bz_queue *(*open_queue)(struct bz_loaded *loaded, struct bz_arena *arena);
};

/* What to load, and how it is to run. All that it points to outlives what is loaded. */
struct bz_loadable {
	const struct bz_program *program;
	const struct bz_executable *executable; /* Runs are bound for this one. */
	int threads;

	/* These are for a node. */
	const struct bz_executable *gpu_executable; /* It may be NULL. */
	const struct bz_gpus *gpus;
	bool no_fallback;

	struct bz_weights *weights; /* The CPU releases them as it packs them. It may be NULL. */
};

/* Models share a device if they agree in these. */
struct bz_device_id {
	const char *node; /* It is NULL for a device in this process. */
	int priority;	  /* A node's jobs have this DRM_BRAZE_PRIORITY_* class. */
	int gpu;	  /* This is the ordinal of a GPU in this process, or -1. */
};

/* Any thread may use it. */
struct bz_device {
	struct bz_device_id id;
	struct bz_backend *backend; /* It is NULL for a node. */

	/* The executable has no host program, and its commands have been checked. Raises. */
	struct bz_loaded *(*load)(struct bz_device *device, struct bz_arena *arena,
				  const struct bz_loadable *loadable);
	/* A fault or a fork may have left it of no use to further models. */
	bool (*is_usable)(struct bz_device *device);
	void (*close)(struct bz_device *device);
};

#endif
