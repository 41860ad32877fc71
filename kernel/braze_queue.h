/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Queues, each a timeline of jobs. A point is no dma_fence, since user space completes it, and no
 * fence may depend on that.
 */
#ifndef BRAZE_QUEUE_H
#define BRAZE_QUEUE_H

#include "braze_client.h"
#include "braze_job.h"

/**
 * struct braze_queue - Only its first unfinished job is ever known to the scheduler.
 * @ref: Held by the client's table, each unfinished job and each waiter.
 * @client: Its owner.
 * @id: In that client.
 * @priority: As asked for. The tenant's policy can lower it later.
 * @slot: Of the engine that it stays with, or NULL.
 * @pinned: The client chose that.
 * @eventfd: Or NULL.
 * @submitted: The last point.
 * @finished: The last point whose job has ended. Waiters read it without the lock.
 * @failed_from: The first point to have failed since the last acknowledgment, or zero.
 * @wait: Woken as @finished grows.
 * @advance_link: In the device's list of advancing queues.
 * @jobs: A ring of the unfinished ones, by point.
 * @results: A ring of the latest, by point.
 */
struct braze_queue {
	struct kref ref;
	struct braze_client *client;
	u32 id;
	s32 priority;
	struct braze_slot *slot;
	bool pinned;
	struct eventfd_ctx *eventfd;
	u64 submitted;
	u64 finished;
	u64 failed_from;
	wait_queue_head_t wait;
	struct list_head advance_link;
	struct braze_job *jobs[BRAZE_QUEUE_DEPTH];
	struct drm_braze_result results[BRAZE_KEPT_RESULTS];
};

/* For an unfinished @point. */
static inline struct braze_job *braze_queue_job(struct braze_queue *queue, u64 point)
{
	return queue->jobs[point % BRAZE_QUEUE_DEPTH];
}

void braze_queue_attach(struct braze_queue *queue, struct braze_slot *slot);
void braze_queue_advance(struct braze_queue *queue);
int braze_queue_push(struct braze_client *client, u32 id, struct braze_job *job, u64 *point);
void braze_queue_pop(struct braze_job *job);
void braze_queue_cancel(struct braze_queue *queue);
void braze_queue_destroy(struct braze_queue *queue);

int braze_queue_create_ioctl(struct braze_client *client, void *data);
int braze_queue_destroy_ioctl(struct braze_client *client, void *data);
int braze_queue_acknowledge_ioctl(struct braze_client *client, void *data);
int braze_wait_ioctl(struct braze_client *client, void *data);

#endif
