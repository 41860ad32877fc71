/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The device, and its one lock.
 *
 * The lock covers every object of the driver, their reference counts included, except where a
 * comment says otherwise. What it covers takes microseconds. Whatever a client can make slow
 * happens outside it: access to user memory, allocations charged to a cgroup, validation, and
 * freeing pages. It nests inside mmap_lock.
 */
#ifndef BRAZE_DEVICE_H
#define BRAZE_DEVICE_H

#include <linux/cleanup.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/printk.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "braze_compat.h"
#include "braze_deadline.h"
#include "braze_params.h"
#include "braze_policy.h"
#include "uapi/braze_accel.h"

#define BRAZE_NAME "braze"
#define BRAZE_DESCRIPTION "Scheduler of tensor command buffers"

/* What sysfs shows: first the objects that exist, then totals. */
enum braze_counter {
	BRAZE_COUNT_CLIENTS,
	BRAZE_COUNT_BUFFERS,
	BRAZE_COUNT_JOBS,
	BRAZE_COUNT_WORKERS,
	BRAZE_COUNT_TENANTS,
	BRAZE_COUNT_JOBS_CPU,
	BRAZE_COUNT_JOBS_GPU,
	BRAZE_COUNT_JOBS_FAILED,
	BRAZE_COUNT_FALLBACKS,
	BRAZE_COUNTERS
};

/**
 * struct braze_slot - The place of one GPU. It outlives the engines that are registered in it.
 * @engine: The one that is online, or NULL.
 * @runqueue: What waits for it.
 * @queues: That stay with it.
 */
struct braze_slot {
	struct braze_engine *engine;
	struct braze_runqueue runqueue;
	unsigned int queues;
};

/**
 * struct braze_device - What lies behind the node.
 * @ref: Held by the binding, each file and each buffer. Needs no lock.
 * @lock: Take it with braze_lock() or guard(braze).
 * @now: When the lock was taken, which is the time of all that happens under it.
 * @unbound: Nothing new may start.
 * @clients: That have not shut down.
 * @tenants: By cgroup id.
 * @slots: By engine index.
 * @online: A bit for each slot with an engine.
 * @stirred: A bit for each engine that may have a slice to give away.
 * @advancing: Queues whose first job may be able to move on.
 * @spent: Jobs to free once the lock is released.
 * @dying: GPU workers that were killed and are not known to have exited.
 * @reaped: Woken when there are no more of those.
 * @alarm: For all deadlines.
 * @notice: Why a GPU is not offered.
 * @notifier: The client that set that, or NULL.
 * @last_id: Of buffers and jobs. Needs no lock.
 * @counters: Need no lock.
 */
struct braze_device {
	struct kref ref;
	struct mutex lock; /* see the top of this file */
	u64 now;
	bool unbound;
	struct list_head clients;
	struct xarray tenants;
	struct braze_slot slots[BRAZE_MAX_ENGINES];
	unsigned long online;
	unsigned long stirred;
	struct list_head advancing;
	struct list_head spent;
	unsigned int dying;
	wait_queue_head_t reaped;
	struct braze_alarm alarm;
	struct drm_braze_notice notice;
	struct braze_client *notifier;
	atomic64_t last_id;
	atomic_long_t counters[BRAZE_COUNTERS];
};

static inline void braze_count(struct braze_device *bdev, enum braze_counter counter, long change)
{
	atomic_long_add(change, &bdev->counters[counter]);
}

/* Yields -@err, and tells the dynamic debug log which field was at fault. */
#define braze_refuse(err, why, ...)                                \
	({                                                         \
		pr_debug(BRAZE_NAME ": " why "\n", ##__VA_ARGS__); \
		-(err);                                            \
	})

struct braze_device *braze_device_create(void);
void braze_device_get(struct braze_device *bdev);
void braze_device_put(struct braze_device *bdev);
void braze_device_stop(struct braze_device *bdev);

void braze_lock(struct braze_device *bdev);
void braze_unlock(struct braze_device *bdev);
DEFINE_GUARD(braze, struct braze_device *, braze_lock(_T), braze_unlock(_T))

extern const struct attribute_group *braze_groups[];

#endif
