// SPDX-License-Identifier: GPL-2.0-only
/*
 * A worker's life.
 *
 * A GPU can write to pinned pages long after its worker has unmapped them or closed its fd. So a
 * GPU worker always ends by SIGKILL, and the jobs that it had started neither finish nor are
 * replayed until its process has exited, by when the GPU's own driver has torn the context down.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "braze_engine.h"
#include "braze_sched.h"
#include "braze_slice.h"
#include "braze_tenant.h"
#include "braze_trace.h"
#include "braze_worker.h"

/* A module has no way to be told that a process has exited. */
#define EXIT_POLL_NS NSEC_PER_MSEC

#define MAX_BACKOFF_DOUBLINGS 8U

static void deadline_passed(struct braze_deadline *deadline);

/* One for the CPU must be bound at once. Returns no reference of the caller's own. */
struct braze_worker *braze_worker_create(struct braze_client *client, struct braze_engine *engine)
{
	struct braze_worker *worker = kzalloc(sizeof(*worker), GFP_KERNEL);
	struct braze_device *bdev = client->bdev;

	if (!worker)
		return NULL;
	kref_init(&worker->ref);
	kref_get(&client->ref);
	worker->client = client;
	worker->engine = engine;
	xa_init_flags(&worker->known, engine ? 0 : XA_FLAGS_ACCOUNT);
	init_waitqueue_head(&worker->wait);
	INIT_LIST_HEAD(&worker->cold);
	for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
		INIT_LIST_HEAD(&worker->backlogs[i].jobs);
	INIT_LIST_HEAD(&worker->cut_off);
	INIT_LIST_HEAD(&worker->residents);
	braze_deadline_init(&worker->deadline, deadline_passed);
	braze_slice_init(&worker->slice);
	address_space_init_once(&worker->mappings);

	list_add_tail(&worker->client_link, &client->workers);
	braze_count(bdev, BRAZE_COUNT_WORKERS, 1);
	if (engine) {
		u64 limit = braze_period_ns(BRAZE_PERIOD_PLACE_WAIT);

		kref_get(&engine->ref);
		list_add_tail(&worker->engine_link, &engine->waiting);
		braze_deadline_arm(bdev, &worker->deadline, limit);
	} else {
		client->cpu_workers++;
	}
	return worker;
}

static void release(struct kref *ref)
{
	struct braze_worker *worker = container_of(ref, struct braze_worker, ref);

	braze_count(worker->client->bdev, BRAZE_COUNT_WORKERS, -1);
	if (worker->engine)
		braze_engine_put(worker->engine);
	braze_client_put(worker->client);
	xa_destroy(&worker->known);
	put_pid(worker->process);
	kfree(worker);
}

void braze_worker_put(struct braze_worker *worker)
{
	kref_put(&worker->ref, release);
}

/* Gives a waiting worker its place, and asks the daemon to start it. */
void braze_worker_admit(struct braze_worker *worker)
{
	u64 limit = braze_period_ns(BRAZE_PERIOD_START_LIMIT);

	worker->state = BRAZE_WORKER_WANTED;
	list_move_tail(&worker->engine_link, &worker->engine->workers);
	braze_deadline_arm(worker->client->bdev, &worker->deadline, limit);
	braze_engine_notify_daemon(worker->engine);
}

/* Makes the calling process the worker. */
void braze_worker_bind(struct braze_worker *worker)
{
	worker->process = get_pid(task_tgid(current));
	worker->state = BRAZE_WORKER_READY;
	worker->ready_at = worker->client->bdev->now;
	worker->used_at = worker->ready_at;
	braze_deadline_disarm(worker->client->bdev, &worker->deadline);
	if (worker->engine)
		braze_worker_update(worker);
}

void braze_worker_wake(struct braze_worker *worker)
{
	WRITE_ONCE(worker->asleep, false);
	if (wq_has_sleeper(&worker->wait))
		wake_up_interruptible_all(&worker->wait);
}

/* For one new job. A sleeper is sure to look; of those that poll, any might not. */
void braze_worker_wake_cpu(struct braze_client *client)
{
	struct braze_worker *worker;

	list_for_each_entry(worker, &client->workers, client_link) {
		if (!worker->engine && worker->asleep) {
			braze_worker_wake(worker);
			return;
		}
	}
	list_for_each_entry(worker, &client->workers, client_link) {
		if (!worker->engine)
			braze_worker_wake(worker);
	}
}

void braze_worker_forget(struct braze_worker *worker, u64 id)
{
	if (!xa_load(&worker->known, id))
		return;
	xa_set_mark(&worker->known, id, BRAZE_STALE);
	xa_clear_mark(&worker->known, id, BRAZE_PREPARED);
	braze_worker_wake(worker);
}

/* Compiling can take seconds, for which the worker must not be given the GPU. */
static bool is_compiling(struct braze_worker *worker)
{
	if (!list_empty(&worker->cold))
		return true;
	return worker->work.kind == DRM_BRAZE_WORK_PREPARE &&
	       !braze_worker_has_prepared(worker, worker->work.job);
}

/* Brings a GPU worker's claims and its deadline into line with its lists. */
void braze_worker_update(struct braze_worker *worker)
{
	struct braze_runqueue *rq = braze_engine_runqueue(worker->engine);
	struct braze_lane *lanes = worker->client->tenant->lanes[worker->engine->index];
	struct braze_device *bdev = worker->client->bdev;
	bool available = worker->state == BRAZE_WORKER_READY && !is_compiling(worker);
	bool may_run = available && !worker->client->tenant->overruns[worker->engine->index];
	u64 limit = braze_period_ns(BRAZE_PERIOD_PREPARE_LIMIT);

	for (unsigned int i = 0; i < BRAZE_CLASSES; i++) {
		struct braze_backlog *backlog = &worker->backlogs[i];
		bool wanted = may_run && !list_empty(&backlog->jobs);

		if (wanted == !!backlog->claim.lane)
			continue;
		if (wanted)
			braze_policy_add(rq, &lanes[i], &backlog->claim, bdev->now);
		else
			braze_policy_withdraw(rq, &backlog->claim);
		braze_engine_stir(worker->engine);
	}

	if (worker->state != BRAZE_WORKER_READY)
		return;
	if (available && worker->work.kind != DRM_BRAZE_WORK_PREPARE)
		braze_deadline_disarm(bdev, &worker->deadline);
	else if (!braze_deadline_is_armed(&worker->deadline))
		braze_deadline_arm(bdev, &worker->deadline, limit);
}

/* Returns whether the worker can use the job's buffers. If so, the resident ones now live in it. */
bool braze_worker_adopt(struct braze_worker *worker, struct braze_job *job)
{
	if (braze_job_find_home(job, &worker))
		return false;
	for (u32 i = 0; i < job->buffer_count; i++) {
		if (job->table[i].flags & DRM_BRAZE_BUFFER_RESIDENT) {
			job->buffers[i]->home = worker;
			list_move(&job->buffers[i]->home_link, &worker->residents);
		}
	}
	return true;
}

bool braze_worker_has_jobs(struct braze_worker *worker)
{
	for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
		if (!list_empty(&worker->backlogs[i].jobs))
			return true;
	return worker->slice.job || !list_empty(&worker->cold);
}

/* Returns whether a GPU worker is neither compiling nor part of the way through a job. */
bool braze_worker_is_between_jobs(struct braze_worker *worker)
{
	struct braze_job *job;

	for (unsigned int i = 0; i < BRAZE_CLASSES; i++) {
		list_for_each_entry(job, &worker->backlogs[i].jobs, link) {
			if (job->started)
				return false;
		}
	}
	return !worker->slice.job && list_empty(&worker->cold);
}

static enum drm_braze_fallback fallback_reason(struct braze_worker *worker, struct braze_job *job)
{
	if (worker->end == BRAZE_END_OVERDUE)
		return DRM_BRAZE_FALLBACK_TIME_LIMIT;
	if (worker->end == BRAZE_END_OFFLINE && !job->started)
		return DRM_BRAZE_FALLBACK_NO_GPU;
	return DRM_BRAZE_FALLBACK_WORKER_LOST;
}

static bool has_exited(struct pid *process)
{
	struct task_struct *leader;
	bool exited;

	rcu_read_lock();
	leader = pid_task(process, PIDTYPE_TGID);
	exited = !leader || (READ_ONCE(leader->exit_state) && thread_group_empty(leader));
	rcu_read_unlock();
	return exited;
}

static void bury(struct braze_worker *worker, bool stuck)
{
	struct braze_device *bdev = worker->client->bdev;
	struct braze_job *job, *next;

	/* The GPU's driver is told of an unmapping, and if it is stuck it might not answer. */
	if (!stuck)
		unmap_mapping_range(&worker->mappings, 0, 0, true);
	braze_slice_end(worker);
	worker->engine->used_bytes -= worker->gpu_bytes;
	worker->engine->freeing_bytes -= worker->gpu_bytes;
	list_for_each_entry_safe(job, next, &worker->cut_off, link) {
		job->result.fallback = fallback_reason(worker, job);
		if (stuck) {
			braze_job_poison_outputs(job);
			braze_sched_finish(job, DRM_BRAZE_STATUS_STUCK);
		} else {
			braze_sched_fall_back(job, job->result.fallback);
		}
	}
	worker->state = BRAZE_WORKER_GONE;
	WRITE_ONCE(bdev->dying, bdev->dying - 1);
	wake_up_all(&bdev->reaped);
}

/* The worker stays in line, and its client's jobs use the CPU meanwhile if they may. */
static void stop_waiting(struct braze_worker *worker)
{
	struct braze_job *job, *next;

	worker->waited = true;
	list_for_each_entry_safe(job, next, &worker->cold, link) {
		if (!job->no_fallback)
			braze_sched_fall_back(job, DRM_BRAZE_FALLBACK_NO_WORKER);
	}
}

static void deadline_passed(struct braze_deadline *deadline)
{
	struct braze_worker *worker = container_of(deadline, struct braze_worker, deadline);
	struct braze_device *bdev = worker->client->bdev;
	bool alive;

	if (worker->state == BRAZE_WORKER_WAITING) {
		stop_waiting(worker);
		return;
	}
	if (worker->state != BRAZE_WORKER_DYING) {
		braze_worker_end(worker, BRAZE_END_OVERDUE);
		return;
	}
	alive = !has_exited(worker->process);
	if (alive && bdev->now < worker->grace_ends) {
		braze_deadline_arm(bdev, deadline, EXIT_POLL_NS);
		return;
	}
	if (alive) {
		pr_notice(BRAZE_NAME ": process %d does not exit, so engine %u goes offline\n",
			  pid_nr(worker->process), worker->engine->index);
		braze_engine_take_offline(worker->engine);
	}
	bury(worker, alive);
	braze_worker_put(worker);
}

static void cut_off(struct braze_worker *worker, struct list_head *jobs)
{
	struct braze_job *job, *next;

	list_for_each_entry_safe(job, next, jobs, link) {
		if (job->started) {
			job->state = BRAZE_JOB_RUNNING;
			list_move_tail(&job->link, &worker->cut_off);
		} else if (worker->end == BRAZE_END_EVICTED) {
			braze_sched_requeue(job);
		} else {
			braze_sched_fall_back(job, fallback_reason(worker, job));
		}
	}
}

static void back_off(struct braze_client *client)
{
	u64 delay = braze_period_ns(BRAZE_PERIOD_BACKOFF);
	struct braze_backoff *backoff = &client->backoff;

	if (backoff->crashes)
		backoff->retry_at = client->bdev->now +
				    (delay << min(backoff->crashes - 1, MAX_BACKOFF_DOUBLINGS));
	backoff->crashes++;
	client->tenant->backoff = *backoff;
	braze_tenant_remember(client->tenant);
}

static void end_on_gpu(struct braze_worker *worker)
{
	struct braze_device *bdev = worker->client->bdev;
	struct braze_buffer *buffer, *next;

	worker->state = BRAZE_WORKER_DYING;
	worker->grace_ends = bdev->now + braze_period_ns(BRAZE_PERIOD_GRACE);
	WRITE_ONCE(bdev->dying, bdev->dying + 1);
	list_del(&worker->engine_link);
	worker->engine->freeing_bytes += worker->gpu_bytes;
	worker->engine->review_from = 0;
	braze_engine_stir(worker->engine);
	kill_pid(worker->process, SIGKILL, 1);
	if (worker->end == BRAZE_END_CLOSED || worker->end == BRAZE_END_OVERDUE)
		back_off(worker->client);

	list_for_each_entry_safe(buffer, next, &worker->residents, home_link) {
		WRITE_ONCE(buffer->damage, buffer->damage | DRM_BRAZE_BUFFER_LOST);
		buffer->home = NULL;
		list_del_init(&buffer->home_link);
	}

	braze_worker_update(worker);
	if (worker->slice.job)
		list_add_tail(&worker->slice.job->link, &worker->cut_off);
	cut_off(worker, &worker->cold);
	for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
		cut_off(worker, &worker->backlogs[i].jobs);
	braze_deadline_arm(bdev, &worker->deadline, worker->process ? EXIT_POLL_NS : 0);
}

static void end_on_cpu(struct braze_worker *worker)
{
	struct braze_client *client = worker->client;
	struct braze_job *job, *next;

	worker->state = BRAZE_WORKER_GONE;
	client->cpu_workers--;
	for (unsigned int i = 0; !client->cpu_workers && i < BRAZE_CLASSES; i++) {
		list_for_each_entry_safe(job, next, &client->cpu_jobs[i], link)
			braze_sched_finish(job, job->verdict ?: DRM_BRAZE_STATUS_NO_CPU_WORKER);
	}

	/* It may have been woken for a job that another must now take. */
	braze_worker_wake_cpu(client);
	braze_worker_put(worker);
}

/* Ends no other worker. It does nothing to one that has ended. */
void braze_worker_end(struct braze_worker *worker, enum braze_end end)
{
	if (worker->state > BRAZE_WORKER_READY)
		return;
	worker->end = end;
	trace_braze_worker_end(worker);
	list_del(&worker->client_link);
	braze_work_abandon(worker);
	xa_destroy(&worker->known);
	braze_worker_wake(worker);
	if (worker->engine)
		end_on_gpu(worker);
	else
		end_on_cpu(worker);
}
