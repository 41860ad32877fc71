// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job that nothing blocks is placed on its client's worker for some GPU, and waits there for
 * slices of that GPU, which the policy gives away. If it cannot stay it falls back to the client's
 * own threads, which Linux schedules.
 *
 * The end of one job can start or end any number of others. That never recurses: queues and engines
 * are put on lists, and braze_sched_settle() works through them.
 *
 * drm_sched does not fit, because it is built on dma_fences, which user space must not complete.
 */
#include "braze_sched.h"
#include "braze_engine.h"
#include "braze_place.h"
#include "braze_queue.h"
#include "braze_slice.h"
#include "braze_tenant.h"
#include "braze_trace.h"
#include "braze_worker.h"

/* Work is counted in buffers. One hold of the lock does about that of one largest job. */
#define JOB_WORK 32
#define WORK_PER_HOLD BRAZE_MAX_JOB_BUFFERS

/* Takes the job out of whichever list it waits in, and off its GPU worker. */
static void displace(struct braze_job *job)
{
	struct braze_worker *worker = job->worker;

	list_del_init(&job->link);
	if (!worker)
		return;
	job->worker = NULL;
	worker->used_at = job->bdev->now;
	braze_deadline_disarm(job->bdev, &job->wait_deadline);
	braze_worker_forget(worker, job->id);
	braze_worker_update(worker);
}

void braze_sched_finish(struct braze_job *job, enum drm_braze_status status)
{
	struct braze_usage *usage = &job->queue->client->usage;
	struct drm_braze_result *result = &job->result;
	struct braze_device *bdev = job->bdev;

	displace(job);
	result->status = status;
	result->wait_ns = bdev->now - job->submitted_at - result->gpu_ns - result->cpu_ns;
	usage->jobs++;
	usage->wait_ns += result->wait_ns;
	if (status)
		braze_count(bdev, BRAZE_COUNT_JOBS_FAILED, 1);
	else if (result->engine_class == DRM_BRAZE_CLASS_GPU)
		braze_count(bdev, BRAZE_COUNT_JOBS_GPU, 1);
	else
		braze_count(bdev, BRAZE_COUNT_JOBS_CPU, 1);
	trace_braze_job_finish(job);
	braze_queue_pop(job);
}

static enum drm_braze_status obstacle_to_fallback(const struct braze_job *job)
{
	if (job->verdict)
		return job->verdict;
	if (job->announced && job->in_place)
		return DRM_BRAZE_STATUS_NOT_REPLAYABLE;
	if (job->gpu_only)
		return DRM_BRAZE_STATUS_NO_FALLBACK;
	if (!job->streams[BRAZE_CPU].code)
		return DRM_BRAZE_STATUS_NO_CPU_STREAM;
	if (!job->queue->client->cpu_workers)
		return DRM_BRAZE_STATUS_NO_CPU_WORKER;
	return DRM_BRAZE_STATUS_OK;
}

/* No GPU worker may still be writing the job's outputs. */
void braze_sched_fall_back(struct braze_job *job, enum drm_braze_fallback reason)
{
	enum drm_braze_status obstacle = obstacle_to_fallback(job);
	struct braze_client *client = job->queue->client;

	job->result.fallback = reason;
	if (obstacle) {
		braze_sched_finish(job, obstacle);
		return;
	}

	displace(job);
	client->usage.fallbacks++;
	braze_count(job->bdev, BRAZE_COUNT_FALLBACKS, 1);
	trace_braze_job_fallback(job);
	job->state = BRAZE_JOB_READY;
	job->first_command = 0;
	list_add_tail(&job->link, &client->cpu_jobs[job->class]);
	braze_worker_wake_cpu(client);
}

/* Puts a job that has a GPU worker last in line there. */
void braze_sched_offer(struct braze_job *job)
{
	struct braze_worker *worker = job->worker;
	struct list_head *line = &worker->backlogs[job->class].jobs;

	if (!braze_worker_has_prepared(worker, job))
		line = &worker->cold;
	job->state = BRAZE_JOB_READY;
	list_move_tail(&job->link, line);
	braze_worker_update(worker);
	braze_worker_wake(worker);
}

/* Has a job that has not started placed anew, since its worker is evicted. */
void braze_sched_requeue(struct braze_job *job)
{
	displace(job);
	job->state = BRAZE_JOB_BLOCKED;
	job->prepared = false;
	braze_queue_advance(job->queue);
}

static void waited_too_long(struct braze_deadline *deadline)
{
	struct braze_job *job = container_of(deadline, struct braze_job, wait_deadline);

	braze_sched_fall_back(job, DRM_BRAZE_FALLBACK_WAIT_LIMIT);
}

static enum drm_braze_fallback place_on_gpu(struct braze_job *job, struct braze_worker *home)
{
	struct braze_engine *engine = braze_place_choose(job, home);

	if (!engine)
		return DRM_BRAZE_FALLBACK_NO_GPU;
	if (!job->streams[BRAZE_GPU].code)
		return DRM_BRAZE_FALLBACK_NO_GPU_STREAM;
	job->worker = braze_place_worker(engine, job);
	if (!job->worker)
		return DRM_BRAZE_FALLBACK_NO_WORKER;

	braze_deadline_init(&job->wait_deadline, waited_too_long);
	if (job->wait_limit_ns)
		braze_deadline_arm(job->bdev, &job->wait_deadline, job->wait_limit_ns);
	braze_sched_offer(job);
	return DRM_BRAZE_FALLBACK_NONE;
}

static void place(struct braze_job *job)
{
	struct braze_queue *queue = job->queue;
	s32 priority = min(queue->priority, queue->client->tenant->policy.max_priority);
	struct braze_worker *home = NULL;
	enum drm_braze_fallback reason;

	if (braze_job_find_home(job, &home)) {
		braze_sched_finish(job, DRM_BRAZE_STATUS_BAD_BUFFER);
		return;
	}
	job->class = priority - DRM_BRAZE_PRIORITY_LOW;
	reason = place_on_gpu(job, home);
	if (reason)
		braze_sched_fall_back(job, reason);
}

/* Returns the work that it took. */
static unsigned int advance(struct braze_queue *queue)
{
	struct braze_job *job;
	unsigned int work;

	if (queue->finished == queue->submitted)
		return 0;
	job = braze_queue_job(queue, queue->finished + 1);
	work = JOB_WORK + job->buffer_count + job->wait_count;
	if (job->verdict && job->state != BRAZE_JOB_RUNNING)
		braze_sched_finish(job, job->verdict);
	else if (job->state == BRAZE_JOB_BLOCKED && !job->blockers)
		place(job);
	else
		return 0;
	return work;
}

static void grant(struct braze_engine *engine, struct braze_job *job)
{
	struct braze_worker *worker = job->worker;

	braze_slice_begin(job);
	if (!braze_worker_adopt(worker, job)) {
		braze_slice_end(worker);
		braze_sched_finish(job, DRM_BRAZE_STATUS_BAD_BUFFER);
		return;
	}

	list_del_init(&job->link);
	job->state = BRAZE_JOB_RUNNING;
	job->started = true;
	job->result.engine_class = DRM_BRAZE_CLASS_GPU;
	job->result.engine = engine->index;
	braze_deadline_disarm(engine->bdev, &job->wait_deadline);
	braze_deadline_disarm(engine->bdev, &engine->deadline);
	list_move_tail(&worker->engine_link, &engine->workers);
	trace_braze_job_dispatch(job);
	braze_worker_update(worker);
	braze_worker_wake(worker);
}

static void dispatch(struct braze_engine *engine)
{
	struct braze_runqueue *rq = braze_engine_runqueue(engine);
	struct braze_device *bdev = engine->bdev;
	struct braze_backlog *backlog;
	struct braze_claim *claim;
	u64 retry_at;

	rq->hold_ns = braze_period_ns(BRAZE_PERIOD_HOLD);
	claim = braze_policy_pick(rq, bdev->now, &retry_at);
	if (claim) {
		backlog = container_of(claim, struct braze_backlog, claim);
		grant(engine, list_first_entry(&backlog->jobs, struct braze_job, link));
	} else if (retry_at) {
		braze_deadline_arm(bdev, &engine->deadline, retry_at - bdev->now);
	}
}

/*
 * Queues come first, so that a job's successor competes for the slice that it has freed. Past
 * WORK_PER_HOLD, the rest of them stay on the list for braze_unlock().
 */
void braze_sched_settle(struct braze_device *bdev)
{
	for (unsigned int work = 0;;) {
		struct braze_engine *engine;
		struct braze_queue *queue;

		queue = list_first_entry_or_null(&bdev->advancing, typeof(*queue), advance_link);
		if (queue && work < WORK_PER_HOLD) {
			list_del_init(&queue->advance_link);
			work += advance(queue);
			continue;
		}
		if (!bdev->stirred)
			return;

		engine = bdev->slots[__ffs(bdev->stirred)].engine;
		bdev->stirred &= bdev->stirred - 1;
		if (!engine)
			continue;
		braze_place_review(engine);
		if (!engine->running)
			dispatch(engine);
	}
}
