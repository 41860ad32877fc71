// SPDX-License-Identifier: MIT
#include "runtime/device/node/submit.h"

#include <errno.h>
#include <xf86drm.h>

#include "base/clock.h"
#include "base/watch.h"
#include "runtime/device/node/result.h"
#include "runtime/device/node/workers.h"
#include "runtime/job/commands.h"

#define POLL_INTERVAL_NS 10000000

/* A state that has fallen back tries the GPU again after at most so many jobs. */
#define LONGEST_PAUSE 1023

struct submission {
	struct bz_node_job *job;
	struct bz_node_run *run;
	bool no_fallback;
	struct drm_braze_result *result;
};

/* If the watch stops it, the caller destroys the queue, which cancels the job. */
static struct braze_error *await_job(int fd, struct drm_braze_wait *wait)
{
	struct braze_error *error;

	while (!(error = bz_watch_poll())) {
		wait->deadline_ns = bz_watching() ? (uint64_t)bz_nanoseconds() + POLL_INTERVAL_NS :
						    DRM_BRAZE_NO_DEADLINE;
		if (!drmIoctl(fd, DRM_IOCTL_BRAZE_WAIT, wait))
			return NULL;
		if (errno != ETIME)
			return bz_node_error("wait for the job");
	}
	return error;
}

/* Submits streams @first to @last. After a failed job, the queue takes others again. */
static struct braze_error *attempt(const struct submission *s, enum bz_stream_index first,
				   enum bz_stream_index last)
{
	struct braze_error *error = bz_node_job_fill(s->job, s->run);
	const struct bz_node_job *job = s->job;
	uint32_t queue = s->run->lane->queue.queue;
	struct drm_braze_submit submit = {
		.queue = queue,
		.flags = s->no_fallback ? DRM_BRAZE_SUBMIT_NO_FALLBACK : 0,
		.streams = { (uintptr_t)&job->streams[first], last - first + 1,
			     sizeof(*job->streams) },
		.buffers = { (uintptr_t)job->table, job->table_length, sizeof(*job->table) },
		.waits.stride = sizeof(struct drm_braze_point),
	};
	struct drm_braze_wait wait = { .job.queue = queue };
	int fd = s->run->handles->client->node.fd;

	if (error)
		return error;
	if (drmIoctl(fd, DRM_IOCTL_BRAZE_SUBMIT, &submit)) {
		*s->result = (struct drm_braze_result){ .status = DRM_BRAZE_STATUS_BAD_BUFFER };
		return errno == EIO ? NULL : bz_node_error("submit the job");
	}
	wait.job.point = submit.point;
	error = await_job(fd, &wait);
	if (error)
		return error;
	if (wait.result.status != DRM_BRAZE_STATUS_OK &&
	    drmIoctl(fd, DRM_IOCTL_BRAZE_QUEUE_ACKNOWLEDGE,
		     &(struct drm_braze_queue){ .queue = queue }))
		return bz_node_error("acknowledge the job's failure");
	*s->result = wait.result;
	s->result->fault.command -= job->leading_copies;
	return NULL;
}

static bool has_ended(const struct drm_braze_result *result)
{
	return result->status == DRM_BRAZE_STATUS_OK || result->status == DRM_BRAZE_STATUS_FAULT;
}

static struct braze_error *attempt_with_replica(const struct submission *s,
						enum bz_stream_index stream)
{
	struct bz_node_run *run = s->run;
	struct braze_error *error = bz_replica_prepare(run->caches, run->handles->client, stream);

	run->stream = stream;
	error = error ?: attempt(s, stream, stream);
	if (error || !has_ended(s->result))
		bz_replica_drop(run->caches, stream);
	return error;
}

/* Runs the job on the CPU, though the driver did not send it there, for this DRM_BRAZE_FALLBACK_*.
 */
static struct braze_error *fall_back(const struct submission *s, uint32_t reason)
{
	struct braze_error *error = NULL;

	if (s->no_fallback)
		s->result->status = DRM_BRAZE_STATUS_NO_FALLBACK;
	else
		error = s->run->caches ? attempt_with_replica(s, BZ_STREAM_CPU) :
					 attempt(s, BZ_STREAM_CPU, BZ_STREAM_CPU);
	s->result->fallback = reason;
	return error;
}

/*
 * The driver will not replay a job that reads one of its outputs. It cannot know what we do: that
 * a run writes each output before reading it, and only ever writes to copies of its inputs.
 */
static struct braze_error *run_without_caches(const struct submission *s)
{
	struct braze_error *error = attempt(
		s, BZ_STREAM_CPU, s->job->gpu_binder.executable ? BZ_STREAM_GPU : BZ_STREAM_CPU);

	if (!error && s->result->status == DRM_BRAZE_STATUS_NOT_REPLAYABLE)
		error = fall_back(s, s->result->fallback);
	return error;
}

static bool has_gpu(const struct bz_client *client)
{
	struct drm_braze_device_info device = { 0 };

	braze_error_free(bz_node_describe(client->node.fd, &device));
	return device.engines;
}

/* Each return to the GPU copies the whole state there, so the pauses double while it keeps failing.
 */
static struct braze_error *run_with_caches(const struct submission *s)
{
	struct bz_node_replica *replica = bz_replica_of(s->run->caches);
	struct braze_error *error;

	if (!s->job->gpu_binder.executable)
		return attempt_with_replica(s, BZ_STREAM_CPU);
	/* Asking is cheap, so waiting for a GPU to come earns no pause. */
	if ((!replica || !replica->handles[BZ_STREAM_GPU]) && !has_gpu(s->run->handles->client))
		return fall_back(s, DRM_BRAZE_FALLBACK_NO_GPU);
	if (replica && replica->pause && !s->no_fallback) {
		replica->pause--;
		return fall_back(s, replica->reason);
	}
	error = attempt_with_replica(s, BZ_STREAM_GPU);
	/* The worker may have gone since the last job, and taken the replica with it. */
	if (!error && s->result->status == DRM_BRAZE_STATUS_BAD_BUFFER)
		error = attempt_with_replica(s, BZ_STREAM_GPU);
	if (error || s->result->status == DRM_BRAZE_STATUS_STUCK)
		return error;
	replica = bz_replica_of(s->run->caches);
	if (has_ended(s->result)) {
		replica->next_pause = 0;
		return NULL;
	}
	replica->pause = replica->next_pause;
	replica->next_pause = BZ_MIN(2 * replica->next_pause + 1, LONGEST_PAUSE);
	replica->reason = s->result->fallback ?: DRM_BRAZE_FALLBACK_WORKER_LOST;
	return fall_back(s, replica->reason);
}

static bool takes_a_cache(const struct bz_binder *binder)
{
	const struct bz_kv_caches *caches = binder->call->caches;

	for (size_t i = 0; caches && i < caches->count; i++)
		for (size_t j = BZ_BUFFER_FIRST_PORT; j < bz_first_output(binder->executable); j++)
			if (binder->buffers[j].data == caches->items[i].data)
				return true;
	return false;
}

struct braze_error *bz_node_execute(struct bz_node_job *job, struct bz_node_run *run,
				    bool no_fallback, struct drm_braze_result *result)
{
	struct submission s = { job, run, no_fallback, result };
	struct braze_error *error;

	run->caches = takes_a_cache(run->binder) ? run->binder->call->caches : NULL;
	error = run->caches ? run_with_caches(&s) : run_without_caches(&s);
	if (error || has_ended(result))
		return error;
	if (result->status == DRM_BRAZE_STATUS_FAILED)
		error = bz_workers_take_failure(run->handles->client->workers);
	return error ?: bz_result_error(result);
}
