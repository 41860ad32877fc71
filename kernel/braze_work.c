// SPDX-License-Identifier: GPL-2.0-only
/* What a worker is given next, and what becomes of its report. */
#include "braze_engine.h"
#include "braze_queue.h"
#include "braze_sched.h"
#include "braze_slice.h"
#include "braze_tenant.h"
#include "braze_trace.h"
#include "braze_worker.h"

static struct braze_job *first_job(struct list_head *jobs)
{
	return list_first_entry_or_null(jobs, struct braze_job, link);
}

static struct braze_job *next_on_cpu(struct braze_client *client)
{
	struct braze_job *job = NULL;

	for (int i = BRAZE_CLASSES - 1; !job && i >= 0; i--)
		job = first_job(&client->cpu_jobs[i]);
	return job;
}

/* A job that must wait for the GPU anyway can upload meanwhile. */
static struct braze_job *next_to_prepare(struct braze_worker *worker)
{
	struct braze_job *job = first_job(&worker->cold);

	for (int i = BRAZE_CLASSES - 1; !job && i >= 0; i--) {
		job = first_job(&worker->backlogs[i].jobs);
		if (job && (job->prepared || job->started))
			job = NULL;
	}
	return job;
}

static struct braze_job *next_job(struct braze_worker *worker, u32 *kind)
{
	*kind = DRM_BRAZE_WORK_RUN;
	if (!worker->engine)
		return next_on_cpu(worker->client);
	if (worker->slice.job)
		return worker->slice.job;
	*kind = DRM_BRAZE_WORK_PREPARE;
	return next_to_prepare(worker);
}

bool braze_work_is_waiting(struct braze_worker *worker)
{
	u32 kind;

	return worker->work.kind || xa_marked(&worker->known, BRAZE_STALE) ||
	       next_job(worker, &kind);
}

/* A client can have many CPU workers, so their memory is charged to it, and cannot be waited for.
 */
static int introduce(struct braze_worker *worker, u64 id)
{
	gfp_t gfp = worker->engine ? GFP_KERNEL : GFP_NOWAIT;
	int err;

	if (!id || xa_load(&worker->known, id))
		return 0;
	err = xa_err(xa_store(&worker->known, id, xa_mk_value(0), gfp));
	if (err)
		worker->unknown = id;
	return err;
}

/* Notes all that the worker may keep something for. Of a RUN it keeps nothing unless it yields. */
static int introduce_job(struct braze_worker *worker, struct braze_job *job, u32 kind)
{
	int err = introduce(worker, job->streams[worker->engine ? BRAZE_GPU : BRAZE_CPU].code->id);

	for (u32 i = 0; !err && i < job->buffer_count; i++)
		err = introduce(worker, job->table[i].id);
	if (!err && kind == DRM_BRAZE_WORK_PREPARE)
		err = introduce(worker, job->id);
	return err;
}

static void hand_over(struct braze_worker *worker, u32 kind, u64 id, struct braze_job *job)
{
	struct braze_work *work = &worker->work;

	work->kind = kind;
	work->ticket++;
	work->id = id;
	work->job = job;
	work->since = worker->client->bdev->now;
	if (job)
		refcount_inc(&job->ref);
}

static int take_job(struct braze_worker *worker, struct braze_job *job, u32 kind)
{
	int err = introduce_job(worker, job, kind);

	if (err)
		return err;
	hand_over(worker, kind, job->id, job);
	if (kind == DRM_BRAZE_WORK_PREPARE) {
		job->prepared = true;
		braze_worker_update(worker);
	} else if (!worker->engine) {
		list_del_init(&job->link);
		job->state = BRAZE_JOB_RUNNING;
		job->result.engine_class = DRM_BRAZE_CLASS_CPU;
		job->result.engine = 0;
		trace_braze_job_dispatch(job);
	}
	return 0;
}

/**
 * braze_work_take() - Put work into a ready worker's hand, unless it has some.
 * @worker: The worker.
 *
 * Notices come first: a busy worker would otherwise keep freed buffers for ever, and one that was
 * late could name a buffer that the client has imported again.
 *
 * Return: 0, -EAGAIN if there is none, -ESHUTDOWN if the worker has just been evicted, or -ENOMEM
 * if its unknown id needs a place.
 */
int braze_work_take(struct braze_worker *worker)
{
	while (!worker->work.kind) {
		struct braze_job *job;
		unsigned long id = 0;
		u32 kind;

		braze_sched_settle(worker->client->bdev);
		if (worker->state != BRAZE_WORKER_READY)
			return -ESHUTDOWN;
		if (xa_marked(&worker->known, BRAZE_STALE)) {
			xa_find(&worker->known, &id, ULONG_MAX, BRAZE_STALE);
			xa_erase(&worker->known, id);
			hand_over(worker, DRM_BRAZE_WORK_FORGET, id, NULL);
			break;
		}

		job = next_job(worker, &kind);
		if (!job)
			return -EAGAIN;
		if (job->state == BRAZE_JOB_RUNNING || braze_worker_adopt(worker, job))
			return take_job(worker, job, kind);
		braze_sched_finish(job, DRM_BRAZE_STATUS_BAD_BUFFER);
	}
	return 0;
}

static void empty_hand(struct braze_worker *worker)
{
	if (worker->work.job)
		braze_job_put(worker->work.job);
	worker->work.job = NULL;
	worker->work.kind = 0;
}

static void finish_on_cpu(struct braze_worker *worker, enum drm_braze_status status)
{
	struct braze_job *job = worker->work.job;

	job->result.cpu_ns = job->bdev->now - worker->work.since;
	worker->client->usage.cpu_ns += job->result.cpu_ns;
	if (status == DRM_BRAZE_STATUS_FAILED && job->verdict)
		status = job->verdict;
	braze_sched_finish(job, status);
}

/* For a worker that ends. A GPU's job stays with the engine until the process has exited. */
void braze_work_abandon(struct braze_worker *worker)
{
	struct braze_job *job = worker->work.job;

	if (job && !worker->engine)
		finish_on_cpu(worker, DRM_BRAZE_STATUS_FAILED);
	empty_hand(worker);
}

static bool outcome_fits(struct braze_worker *worker, const struct drm_braze_worker_fetch *report)
{
	bool running = worker->work.kind == DRM_BRAZE_WORK_RUN;
	struct braze_job *job = worker->work.job;

	switch (report->outcome) {
	case DRM_BRAZE_OUTCOME_YIELDED:
		return running && worker->engine && report->next_command > job->first_command &&
		       report->next_command < job->streams[BRAZE_GPU].command_count;
	case DRM_BRAZE_OUTCOME_FAULT:
		return running;
	case DRM_BRAZE_OUTCOME_FAILED:
		return job;
	case DRM_BRAZE_OUTCOME_OVER_QUOTA:
		return job && worker->engine;
	default:
		return true;
	}
}

static enum drm_braze_status status_of(u32 outcome)
{
	if (outcome == DRM_BRAZE_OUTCOME_DONE)
		return DRM_BRAZE_STATUS_OK;
	return outcome == DRM_BRAZE_OUTCOME_FAULT ? DRM_BRAZE_STATUS_FAULT :
						    DRM_BRAZE_STATUS_FAILED;
}

static void decline(struct braze_job *job, u32 outcome)
{
	bool quota = outcome == DRM_BRAZE_OUTCOME_OVER_QUOTA;

	braze_sched_fall_back(job, quota ? DRM_BRAZE_FALLBACK_QUOTA : DRM_BRAZE_FALLBACK_DECLINED);
}

static void end_preparation(struct braze_worker *worker, struct braze_job *job, u32 outcome)
{
	u64 code = job->streams[BRAZE_GPU].code->id;
	struct braze_job *other, *next;

	braze_deadline_disarm(job->bdev, &worker->deadline);
	if (outcome != DRM_BRAZE_OUTCOME_DONE) {
		/* One that has been given the GPU meanwhile will get its answer from RUN. */
		if (job->worker == worker && job->state == BRAZE_JOB_READY)
			decline(job, outcome);
		return;
	}

	if (!xa_get_mark(&worker->known, code, BRAZE_STALE))
		xa_set_mark(&worker->known, code, BRAZE_PREPARED);
	list_for_each_entry_safe(other, next, &worker->cold, link) {
		if (braze_worker_has_prepared(worker, other))
			braze_sched_offer(other);
	}
}

static void end_slice(struct braze_worker *worker, struct braze_job *job,
		      const struct drm_braze_worker_fetch *report)
{
	braze_slice_end(worker);
	if (report->outcome == DRM_BRAZE_OUTCOME_YIELDED) {
		job->first_command = report->next_command;
		if (job->verdict)
			braze_sched_finish(job, job->verdict);
		else
			braze_sched_offer(job);
		return;
	}

	/* The worker knows that the job is over, so it needs no notice. */
	xa_erase(&worker->known, job->id);
	if (status_of(report->outcome) == DRM_BRAZE_STATUS_FAILED) {
		decline(job, report->outcome);
	} else {
		worker->client->backoff.crashes = 0;
		worker->client->tenant->backoff = (struct braze_backoff){};
		braze_sched_finish(job, status_of(report->outcome));
	}
}

/* The fields of @report have been checked against each other. */
int braze_work_report(struct braze_worker *worker, const struct drm_braze_worker_fetch *report)
{
	struct braze_work *work = &worker->work;

	if (report->ticket > work->ticket)
		return braze_refuse(EINVAL, "ticket %llu", report->ticket);
	if (report->ticket < work->ticket || !work->kind)
		return 0;
	if (!outcome_fits(worker, report))
		return braze_refuse(EINVAL, "outcome %u does not fit", report->outcome);
	if (report->outcome == DRM_BRAZE_OUTCOME_YIELDED && introduce(worker, work->id))
		return -ENOMEM;

	if (work->kind == DRM_BRAZE_WORK_PREPARE) {
		end_preparation(worker, work->job, report->outcome);
	} else if (work->kind == DRM_BRAZE_WORK_RUN) {
		work->job->result.fault = report->fault;
		if (worker->engine)
			end_slice(worker, work->job, report);
		else
			finish_on_cpu(worker, status_of(report->outcome));
	}
	empty_hand(worker);
	if (worker->engine)
		braze_worker_update(worker);
	return 0;
}
