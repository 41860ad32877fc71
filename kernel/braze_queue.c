// SPDX-License-Identifier: GPL-2.0-only
#include <linux/eventfd.h>
#include <linux/slab.h>

#include "braze_queue.h"
#include "braze_tenant.h"
#include "braze_trace.h"

/* Moves the queue to @slot, or to none. */
void braze_queue_attach(struct braze_queue *queue, struct braze_slot *slot)
{
	if (queue->slot)
		queue->slot->queues--;
	queue->slot = slot;
	if (slot)
		slot->queues++;
}

static void free_queue(struct braze_queue *queue)
{
	if (queue->eventfd)
		eventfd_ctx_put(queue->eventfd);
	kvfree(queue);
}

static void release(struct kref *ref)
{
	struct braze_queue *queue = container_of(ref, struct braze_queue, ref);

	list_del(&queue->advance_link);
	braze_queue_attach(queue, NULL);
	braze_client_put(queue->client);
	free_queue(queue);
}

static void put(struct braze_queue *queue)
{
	kref_put(&queue->ref, release);
}

/* Has the scheduler look at the first job before the lock is released. */
void braze_queue_advance(struct braze_queue *queue)
{
	if (queue->finished < queue->submitted && list_empty(&queue->advance_link))
		list_add_tail(&queue->advance_link, &queue->client->bdev->advancing);
}

static void condemn(struct braze_job *job, enum drm_braze_status verdict)
{
	if (!job->verdict)
		job->verdict = verdict;
}

static void condemn_all(struct braze_queue *queue, enum drm_braze_status verdict)
{
	for (u64 point = queue->finished + 1; point <= queue->submitted; point++)
		condemn(braze_queue_job(queue, point), verdict);
	braze_queue_advance(queue);
}

static struct braze_queue *find(struct braze_client *client, u32 id, u32 pad)
{
	struct braze_queue *queue = xa_load(&client->queues, id);

	if (pad)
		return ERR_PTR(braze_refuse(EINVAL, "pad %u", pad));
	return queue ?: ERR_PTR(braze_refuse(ENOENT, "queue %u", id));
}

static struct braze_queue *find_point(struct braze_client *client, const struct drm_braze_point *p)
{
	struct braze_queue *queue = find(client, p->queue, p->pad);

	if (!IS_ERR(queue) && (!p->point || p->point > queue->submitted))
		return ERR_PTR(braze_refuse(EINVAL, "point %llu", p->point));
	return queue;
}

static int admit(struct braze_queue *queue, struct braze_job *job)
{
	struct braze_client *client = queue->client;
	struct braze_worker *home = NULL;
	int err;

	for (u32 i = 0; i < job->wait_count; i++) {
		err = PTR_ERR_OR_ZERO(find_point(client, &job->waits[i].target));
		if (err)
			return err;
	}
	if (queue->submitted - queue->finished == BRAZE_QUEUE_DEPTH)
		return braze_refuse(EBUSY, "queue %u is full", queue->id);
	if (client->queued_bytes + job->bytes > BRAZE_MAX_QUEUED_BYTES)
		return braze_refuse(ENOSPC, "too many bytes are queued");
	return braze_job_find_home(job, &home) ?: braze_job_hold_buffers(job, client);
}

static void link_dependence(struct braze_client *client, struct braze_dependence *wait)
{
	struct braze_queue *queue = xa_load(&client->queues, wait->target.queue);
	u64 point = wait->target.point;

	if (point > queue->finished) {
		list_add_tail(&wait->link, &braze_queue_job(queue, point)->dependents);
		wait->waiter->blockers++;
	} else if (queue->failed_from && point >= queue->failed_from) {
		condemn(wait->waiter, DRM_BRAZE_STATUS_DEPENDENCY);
	}
}

/* Takes the lock. On success the queue owns @job. */
int braze_queue_push(struct braze_client *client, u32 id, struct braze_job *job, u64 *point)
{
	struct braze_queue *queue;
	int err;

	guard(braze)(client->bdev);
	if (braze_client_is_shut_down(client))
		return -ESHUTDOWN;
	queue = find(client, id, 0);
	err = PTR_ERR_OR_ZERO(queue) ?: admit(queue, job);
	if (err)
		return err;

	for (u32 i = 0; i < job->wait_count; i++)
		link_dependence(client, &job->waits[i]);
	if (queue->failed_from)
		condemn(job, DRM_BRAZE_STATUS_DEPENDENCY);
	client->queued_bytes += job->bytes;
	kref_get(&queue->ref);
	job->queue = queue;
	job->point = ++queue->submitted;
	job->submitted_at = client->bdev->now;
	queue->jobs[job->point % BRAZE_QUEUE_DEPTH] = job;
	*point = job->point;
	trace_braze_job_submit(job);
	braze_queue_advance(queue);
	return 0;
}

static void unlink_dependences(struct braze_job *job)
{
	struct braze_dependence *wait, *next;

	for (u32 i = 0; i < job->wait_count; i++)
		list_del(&job->waits[i].link);
	list_for_each_entry_safe(wait, next, &job->dependents, link) {
		list_del_init(&wait->link);
		wait->waiter->blockers--;
		if (job->result.status)
			condemn(wait->waiter, DRM_BRAZE_STATUS_DEPENDENCY);
		braze_queue_advance(wait->waiter->queue);
	}
}

/* Publishes the result of a queue's first job, and lets go of it. */
void braze_queue_pop(struct braze_job *job)
{
	struct braze_queue *queue = job->queue;

	queue->client->queued_bytes -= job->bytes;
	braze_job_release_buffers(job, queue->client);
	queue->results[job->point % BRAZE_KEPT_RESULTS] = job->result;
	WRITE_ONCE(queue->finished, job->point);

	unlink_dependences(job);
	if (job->result.status && !queue->failed_from) {
		queue->failed_from = job->point;
		condemn_all(queue, DRM_BRAZE_STATUS_DEPENDENCY);
	}
	braze_queue_advance(queue);

	if (wq_has_sleeper(&queue->wait))
		wake_up_all(&queue->wait);
	if (queue->eventfd)
		eventfd_signal(queue->eventfd);
	job->queue = NULL;
	braze_job_put(job);
	put(queue);
}

void braze_queue_cancel(struct braze_queue *queue)
{
	condemn_all(queue, DRM_BRAZE_STATUS_CANCELLED);
}

void braze_queue_destroy(struct braze_queue *queue)
{
	braze_queue_cancel(queue);
	xa_erase(&queue->client->queues, queue->id);
	queue->client->queue_count--;
	put(queue);
}

static int check_create(const struct drm_braze_queue_create *args)
{
	if (args->flags & ~(DRM_BRAZE_QUEUE_EVENTFD | DRM_BRAZE_QUEUE_ENGINE) || args->pad)
		return braze_refuse(EINVAL, "flags %#x, pad %u", args->flags, args->pad);
	if (!braze_priority_is_valid(args->priority))
		return braze_refuse(EINVAL, "priority %d", args->priority);
	if (args->eventfd && !(args->flags & DRM_BRAZE_QUEUE_EVENTFD))
		return braze_refuse(EINVAL, "an eventfd without its flag");
	if (args->engine >= (args->flags & DRM_BRAZE_QUEUE_ENGINE ? BRAZE_MAX_ENGINES : 1))
		return braze_refuse(EINVAL, "engine %u", args->engine);
	return 0;
}

static int publish(struct braze_queue *queue, struct drm_braze_queue_create *args)
{
	struct braze_client *client = queue->client;
	struct braze_device *bdev = client->bdev;
	int err;

	guard(braze)(bdev);
	if (braze_client_is_shut_down(client))
		return -ESHUTDOWN;
	if (queue->priority > client->tenant->policy.max_priority)
		return braze_refuse(EACCES, "priority %d", queue->priority);
	if (client->queue_count == BRAZE_MAX_QUEUES)
		return braze_refuse(ENOSPC, "too many queues");
	err = xa_alloc_cyclic(&client->queues, &queue->id, queue, xa_limit_31b, &client->next_queue,
			      GFP_KERNEL);
	if (err < 0)
		return err;

	client->queue_count++;
	kref_get(&client->ref);
	if (queue->pinned)
		braze_queue_attach(queue, &bdev->slots[args->engine]);
	args->queue = queue->id;
	return 0;
}

int braze_queue_create_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_queue_create *args = data;
	struct braze_queue *queue;
	int err;

	err = check_create(args);
	if (err)
		return err;
	queue = kvzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!queue)
		return -ENOMEM;
	kref_init(&queue->ref);
	init_waitqueue_head(&queue->wait);
	INIT_LIST_HEAD(&queue->advance_link);
	queue->client = client;
	queue->priority = args->priority;
	queue->pinned = args->flags & DRM_BRAZE_QUEUE_ENGINE;

	if (args->flags & DRM_BRAZE_QUEUE_EVENTFD) {
		struct eventfd_ctx *eventfd = eventfd_ctx_fdget(args->eventfd);

		err = PTR_ERR_OR_ZERO(eventfd);
		if (!err)
			queue->eventfd = eventfd;
	}
	if (!err)
		err = publish(queue, args);
	if (err)
		free_queue(queue);
	return err;
}

static int with_queue(struct braze_client *client, const struct drm_braze_queue *args,
		      void (*action)(struct braze_queue *))
{
	struct braze_queue *queue;

	guard(braze)(client->bdev);
	queue = find(client, args->queue, args->pad);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	action(queue);
	return 0;
}

int braze_queue_destroy_ioctl(struct braze_client *client, void *data)
{
	return with_queue(client, data, braze_queue_destroy);
}

static void acknowledge(struct braze_queue *queue)
{
	queue->failed_from = 0;
}

int braze_queue_acknowledge_ioctl(struct braze_client *client, void *data)
{
	return with_queue(client, data, acknowledge);
}

static bool has_reached(struct braze_queue *queue, u64 point)
{
	return READ_ONCE(queue->finished) >= point;
}

/* Releases the lock while it sleeps. */
static int sleep_until(struct braze_queue *queue, u64 point, u64 deadline)
{
	struct braze_device *bdev = queue->client->bdev;
	u64 now = bdev->now;
	int err;

	if (deadline <= now)
		return -ETIME;

	braze_unlock(bdev);
	if (deadline < KTIME_MAX)
		err = wait_event_interruptible_hrtimeout(queue->wait, has_reached(queue, point),
							 deadline - now);
	else
		err = wait_event_interruptible(queue->wait, has_reached(queue, point));
	braze_lock(bdev);
	return err;
}

int braze_wait_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_wait *args = data;
	u64 point = args->job.point;
	struct braze_queue *queue;
	int err = 0;

	guard(braze)(client->bdev);
	queue = find_point(client, &args->job);
	if (IS_ERR(queue))
		return PTR_ERR(queue);

	kref_get(&queue->ref);
	if (queue->finished < point)
		err = sleep_until(queue, point, args->deadline_ns);
	if (!err && queue->finished - point < BRAZE_KEPT_RESULTS)
		args->result = queue->results[point % BRAZE_KEPT_RESULTS];
	else if (!err)
		args->result = (struct drm_braze_result){ .status = DRM_BRAZE_STATUS_EXPIRED };
	put(queue);
	return err;
}
