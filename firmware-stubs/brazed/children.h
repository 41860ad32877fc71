/* SPDX-License-Identifier: MIT */
/* The daemon's workers, from start to reaping. */
#ifndef BZ_BRAZED_CHILDREN_H
#define BZ_BRAZED_CHILDREN_H

#include <sys/types.h>

#include "firmware-stubs/brazed/config.h"
#include "firmware-stubs/brazed/spawn.h"

/* brazed has 1,024 user ids from first_uid on. It keeps one for proving each GPU. */
#define BZ_MAX_CHILDREN (1024 - BZ_MAX_GPUS)

struct bz_child {
	pid_t pid;  /* zero for a free slot */
	int ledger; /* the socket on which it asks for memory, or -1 once that is closed */
	uint64_t client;
	struct drm_braze_tenant tenant;
	uint64_t charged_bytes, measured_bytes;
	int engine;	 /* It is the fd of its engine, or -1 once that is closed. */
	bool is_waiting; /* Its request is granted, but evicted workers still hold the memory. */
};

/* A slot's position decides its worker's uid. A zeroed one is empty. */
struct bz_children {
	struct bz_child slots[BZ_MAX_CHILDREN];
};

#define bz_each_child(child, children)                             \
	for (struct bz_child *child = (children)->slots;           \
	     child < (children)->slots + BZ_MAX_CHILDREN; child++) \
		if (!child->pid) {                                 \
		} else

/* The @orders have the first uid, and the slot adds to it. The worker's fd stays the caller's. */
struct braze_error *bz_children_start(struct bz_children *children, struct bz_orders orders,
				      int engine, const struct drm_braze_engine_accept *client);

/* Frees the slots of those that have exited, and with them their share of the quota. */
void bz_children_reap(struct bz_children *children);

/* Kills them all, and waits. */
void bz_children_end(struct bz_children *children);

#endif
