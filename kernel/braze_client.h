/* SPDX-License-Identifier: GPL-2.0-only */
/* Clients: one for each open() of the node. */
#ifndef BRAZE_CLIENT_H
#define BRAZE_CLIENT_H

#include <linux/kref.h>

#include "braze_device.h"

/* What fdinfo shows. */
struct braze_usage {
	u64 cpu_ns;
	u64 gpu_ns;
	u64 wait_ns;
	u64 jobs;
	u64 fallbacks;
};

/**
 * struct braze_backoff - The delay that GPU workers' crashes have earned.
 * @crashes: Since a worker last finished a job.
 * @retry_at: When a new worker may start.
 */
struct braze_backoff {
	unsigned int crashes;
	u64 retry_at;
};

/**
 * struct braze_client - Queues and workers refer to this and never to the file, or it could not
 * close.
 * @ref: Held by the file, each queue and each worker.
 * @bdev: The device.
 * @tenant: Fixed at open.
 * @id: Its drm-client-id.
 * @link: In the device's list; empty once it has shut down.
 * @handles: A reference to a buffer for each. Its own spinlock is enough for a look-up.
 * @holdings: Its &struct braze_holding by buffer id.
 * @buffer_count: Of those.
 * @buffer_bytes: Of those.
 * @queues: By id.
 * @queue_count: Of those.
 * @next_queue: Ids go round, so that a stale one is refused.
 * @queued_bytes: That its unfinished jobs take.
 * @workers: That have not ended, of both kinds.
 * @cpu_workers: How many of those are its own threads.
 * @cpu_jobs: That wait for one of them, by class.
 * @backoff: From its GPU workers' crashes.
 * @usage: So far.
 */
struct braze_client {
	struct kref ref;
	struct braze_device *bdev;
	struct braze_tenant *tenant;
	u64 id;
	struct list_head link;
	struct xarray handles;
	struct xarray holdings;
	unsigned int buffer_count;
	u64 buffer_bytes;
	struct xarray queues;
	unsigned int queue_count;
	u32 next_queue;
	size_t queued_bytes;
	struct list_head workers;
	unsigned int cpu_workers;
	struct list_head cpu_jobs[BRAZE_CLASSES];
	struct braze_backoff backoff;
	struct braze_usage usage;
};

static inline bool braze_client_is_shut_down(struct braze_client *client)
{
	return list_empty(&client->link);
}

void braze_client_put(struct braze_client *client);
void braze_client_shut_down(struct braze_client *client);
u64 braze_client_memory_limit(struct braze_client *client);

struct braze_client *braze_client_open(struct braze_device *bdev, u64 id);
void braze_client_close(struct braze_client *client);
int braze_shutdown_ioctl(struct braze_client *client, void *data);

#endif
