// SPDX-License-Identifier: MIT
#include "runtime/node/transport.h"

#include <errno.h>
#include <xf86drm.h>

#include "base/clock.h"
#include "base/watch.h"
#include "firmware-stubs/cuda/target.h"
#include "runtime/commands.h"
#include "runtime/node/job.h"
#include "runtime/node/result.h"
#include "runtime/node/workers.h"

#define POLL_INTERVAL_NS 10000000

struct transport {
	struct bz_transport base;
	struct bz_client_setup setup;
	uint32_t submit_flags;
	/* No lock guards it, so a fork can leave none held. */
	_Atomic(struct bz_client *) client;
};

struct queue {
	struct bz_queue base;
	struct transport *transport;
	struct bz_client *client; /* that @id and the job's buffers belong to; or NULL */
	uint32_t id;
	struct bz_node_job job;
};

/* A forked child becomes a client of its own when it first needs one. */
static struct braze_error *current_client(struct transport *transport, struct bz_client **client)
{
	struct braze_error *error;
	struct bz_client *fresh;

	*client = transport->client;
	if (*client && !bz_client_is_inherited(*client))
		return NULL;
	error = bz_client_open(&transport->setup, &fresh);
	if (!fresh)
		return error;
	fresh->inherited = *client;
	if (atomic_compare_exchange_strong(&transport->client, client, fresh)) {
		*client = fresh;
	} else {
		fresh->inherited = NULL;
		bz_client_close(fresh);
	}
	return NULL;
}

static void detach(void *object)
{
	struct queue *queue = object;

	if (!queue->client)
		return;
	if (!bz_client_is_inherited(queue->client))
		bz_client_destroy_queue(queue->client, queue->id);
	bz_node_job_drop_buffers(&queue->job, queue->client);
	queue->client = NULL;
}

static struct braze_error *attach(struct queue *queue)
{
	struct braze_error *error;
	struct bz_client *client;

	if (queue->client && !bz_client_is_inherited(queue->client))
		return NULL;
	detach(queue);
	error = current_client(queue->transport, &client);
	if (!error)
		error = bz_client_create_queue(client, &queue->id);
	if (!error)
		queue->client = client;
	return error;
}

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

/* With the job's first @stream_count streams. After a failed job, the queue takes others again. */
static struct braze_error *submit_and_wait(const struct queue *queue, size_t stream_count,
					   struct drm_braze_result *result)
{
	const struct bz_node_job *job = &queue->job;
	struct drm_braze_submit submit = {
		.queue = queue->id,
		.flags = queue->transport->submit_flags,
		.streams = { (uintptr_t)job->streams, stream_count, sizeof(*job->streams) },
		.buffers = { (uintptr_t)job->table, job->table_length, sizeof(*job->table) },
		.waits.stride = sizeof(struct drm_braze_point),
	};
	struct drm_braze_wait wait = { .job.queue = queue->id };
	int fd = queue->client->node.fd;
	struct braze_error *error;

	if (drmIoctl(fd, DRM_IOCTL_BRAZE_SUBMIT, &submit))
		return bz_node_error("submit the job");
	wait.job.point = submit.point;
	error = await_job(fd, &wait);
	if (error)
		return error;
	if (wait.result.status != DRM_BRAZE_STATUS_OK &&
	    drmIoctl(fd, DRM_IOCTL_BRAZE_QUEUE_ACKNOWLEDGE,
		     &(struct drm_braze_queue){ .queue = queue->id }))
		return bz_node_error("acknowledge the job's failure");
	*result = wait.result;
	return NULL;
}

/*
 * The driver will not replay a job that reads one of its outputs. It cannot know what we do: that
 * a run writes each output before reading it, and only ever writes to copies of its inputs.
 */
static struct braze_error *replay_on_cpu(struct queue *queue, const struct bz_binder *binder,
					 struct drm_braze_result *result)
{
	uint32_t reason = result->fallback;
	struct braze_error *error = NULL;

	if (queue->transport->submit_flags & DRM_BRAZE_SUBMIT_NO_FALLBACK)
		result->status = DRM_BRAZE_STATUS_NO_FALLBACK;
	else
		error = bz_node_job_fill(&queue->job, queue->client, binder) ?:
				submit_and_wait(queue, BZ_STREAM_CPU + 1, result);
	result->fallback = reason;
	return error;
}

/* A bad index is no error here. */
static struct braze_error *execute(struct queue *queue, const struct bz_binder *binder,
				   struct drm_braze_result *result)
{
	struct braze_error *error = bz_node_job_fill(&queue->job, queue->client, binder);

	if (!error)
		error = submit_and_wait(queue, queue->transport->setup.stream_count, result);
	if (!error && result->status == DRM_BRAZE_STATUS_NOT_REPLAYABLE)
		error = replay_on_cpu(queue, binder, result);
	if (error || result->status == DRM_BRAZE_STATUS_OK ||
	    result->status == DRM_BRAZE_STATUS_FAULT)
		return error;
	if (result->status == DRM_BRAZE_STATUS_FAILED)
		error = bz_workers_take_failure(queue->client->workers);
	return error ?: bz_result_error(result);
}

static struct braze_error *run(struct bz_queue *base, const struct bz_binder *binder,
			       const struct braze_placement **placement)
{
	struct queue *queue = (struct queue *)base;
	const struct bz_client_setup *setup = &queue->transport->setup;
	struct drm_braze_result result = { 0 };
	struct braze_error *error = attach(queue) ?: execute(queue, binder, &result);
	bool on_gpu = result.engine_class == DRM_BRAZE_CLASS_GPU;

	if (error) {
		detach(queue); /* its buffers may be poisoned, or still in use */
		return bz_error_wrap(error, "%s", setup->path);
	}
	if (result.status == DRM_BRAZE_STATUS_FAULT)
		return bz_fault_error(setup->executables[on_gpu ? BZ_STREAM_GPU : BZ_STREAM_CPU],
				      BZ_PHASE_RUN, &result.fault);
	bz_node_job_collect(&queue->job, binder);
	if (binder->observer) {
		binder->observer->wait_ns = result.wait_ns;
		binder->observer->engine_ns = result.gpu_ns + result.cpu_ns;
	}
	*placement = bz_result_placement(&result);
	return NULL;
}

static struct bz_queue *open_queue(struct bz_transport *base, struct bz_arena *arena)
{
	struct transport *transport = (struct transport *)base;
	struct queue *queue = bz_new(arena, struct queue);

	queue->base.run = run;
	queue->transport = transport;
	bz_node_job_init(&queue->job, arena, &transport->setup);
	bz_arena_defer(arena, detach, queue);
	bz_raise_if(bz_error_wrap(attach(queue), "%s", transport->setup.path));
	return &queue->base;
}

static void close_transport(void *object)
{
	struct transport *transport = object;

	bz_client_close(transport->client);
}

/* The driver does not match targets, so among unlike GPUs the queues keep to one that suits. */
static void choose_engine(struct drm_braze_queue_create *queue, const struct bz_gpus *gpus,
			  const char *target)
{
	const struct bz_gpu *suitable = NULL;
	bool unlike = false;

	for (size_t i = 0; i < gpus->count; i++) {
		if (!bz_target_runs_on(target, gpus->items[i].info.target))
			unlike = true;
		else if (!suitable)
			suitable = &gpus->items[i];
	}
	if (suitable && unlike) {
		queue->flags |= DRM_BRAZE_QUEUE_ENGINE;
		queue->engine = suitable->index;
	}
}

static void check_same_interface(const struct bz_executable *cpu, const struct bz_executable *gpu)
{
	if (bz_first_output(cpu) != bz_first_output(gpu) ||
	    bz_first_segment(cpu) != bz_first_segment(gpu) ||
	    bz_summary_of(cpu)->symbol_count != bz_summary_of(gpu)->symbol_count)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the program is damaged: its executables differ in inputs or outputs");
}

struct bz_transport *bz_node_transport(struct bz_arena *arena, const struct bz_program *program,
				       const struct bz_executable *cpu,
				       const struct bz_executable *gpu,
				       const struct bz_node_options *options)
{
	struct transport *transport = bz_new(arena, struct transport);

	transport->base.open_queue = open_queue;
	transport->submit_flags = options->no_fallback ? DRM_BRAZE_SUBMIT_NO_FALLBACK : 0;
	transport->setup = (struct bz_client_setup){
		.path = options->path,
		.program = program,
		.executables = { [BZ_STREAM_CPU] = cpu, [BZ_STREAM_GPU] = gpu },
		.stream_count = gpu ? BZ_STREAM_COUNT : 1,
		.threads = options->threads,
		.queue.priority = options->priority,
	};
	bz_commands_check(arena, program, cpu);
	if (gpu) {
		check_same_interface(cpu, gpu);
		bz_commands_check(arena, program, gpu);
		choose_engine(&transport->setup.queue, &options->gpus, bz_executable_target(gpu));
	}
	bz_arena_defer(arena, close_transport, transport);
	return &transport->base;
}
