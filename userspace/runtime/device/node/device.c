// SPDX-License-Identifier: MIT
#include "runtime/device/node/device.h"

#include <stdlib.h>

#include "base/lock.h"
#include "firmware-stubs/cuda/target.h"
#include "runtime/device/node/result.h"
#include "runtime/device/node/submit.h"
#include "runtime/job/commands.h"

struct device {
	struct bz_device base;
	struct bz_client *client; /* BZ_LOCK_LISTS covers it. It is NULL until a model is loaded. */
	char path[];
};

struct loaded {
	struct bz_loaded base;
	struct bz_loadable loadable;
	struct drm_braze_queue_create queue;
	_Atomic(struct bz_node_handles *) handles;
};

struct queue {
	struct bz_queue base;
	struct loaded *loaded;
	struct bz_node_job job;
};

/* Returns the device's client, held, if it has one of this process's. If not, it takes @fresh. */
static struct bz_client *hold_client(struct device *device, struct bz_client *fresh)
{
	struct bz_client *client = NULL, *replaced = NULL;

	bz_lock(BZ_LOCK_LISTS);
	if (fresh && (!device->client || bz_client_is_inherited(device->client))) {
		replaced = device->client;
		device->client = bz_client_hold(fresh);
	}
	if (device->client && !bz_client_is_inherited(device->client))
		client = bz_client_hold(device->client);
	bz_unlock(BZ_LOCK_LISTS);
	bz_client_release(replaced);
	return client;
}

/* A forked child becomes a client of its own when it first needs one. */
static struct braze_error *connect_client(struct device *device, struct bz_client **client)
{
	struct braze_error *error;
	struct bz_client *fresh;

	*client = hold_client(device, NULL);
	if (*client)
		return NULL;
	error = bz_client_open(device->path, &fresh);
	*client = hold_client(device, fresh);
	bz_client_release(fresh);
	return error;
}

static void close_handles(const struct loaded *loaded, struct bz_node_handles *handles)
{
	if (handles->client) {
		for (size_t i = 0; i < BZ_STREAM_COUNT; i++)
			bz_client_close_handle(handles->client, handles->code[i]);
		for (size_t i = 0; i < loaded->loadable.program->segments.count; i++)
			bz_client_unshare(handles->client, handles->segments[i]);
		/* The staging buffers may have grown for this executable alone. */
		bz_lanes_trim(handles->client, 0);
		bz_client_release(handles->client);
	}
	free(handles);
}

/* The workers serve all of the client's models, so the code itself says how many threads it gets.
 */
static struct braze_error *seal_code(int fd, const struct bz_executable *executable, int threads,
				     uint32_t *handle)
{
	struct bz_span code = executable->tables[BZ_TABLE_CODE];
	struct braze_code_header *copy = malloc(code.size);
	struct braze_error *error;

	if (!copy)
		return bz_error_no_memory();
	memcpy(copy, code.data, code.size);
	((struct braze_code_options *)(copy + 1))->threads = (uint32_t)threads;
	error = bz_seal(fd, (struct bz_span){ copy, code.size }, "the code", handle);
	free(copy);
	return error;
}

static struct braze_error *seal(const struct bz_loadable *loadable, struct bz_node_handles *handles)
{
	const struct bz_executable *executables[BZ_STREAM_COUNT] = {
		[BZ_STREAM_CPU] = loadable->executable, [BZ_STREAM_GPU] = loadable->gpu_executable
	};
	struct braze_error *error = NULL;

	for (size_t i = 0; i < BZ_STREAM_COUNT && executables[i] && !error; i++)
		error = seal_code(handles->client->node.fd, executables[i], loadable->threads,
				  &handles->code[i]);
	for (size_t i = 0; i < loadable->program->segments.count && !error; i++)
		error = bz_client_share(handles->client, loadable->program->segments.items[i],
					&handles->segments[i]);
	return error;
}

/* Returns NULL, with an @error, if this process has none and cannot get them. */
static struct bz_node_handles *current_handles(struct loaded *loaded, struct braze_error **error)
{
	size_t segments = loaded->loadable.program->segments.count;
	struct bz_node_handles *handles = loaded->handles, *fresh;

	if (handles && !bz_client_is_inherited(handles->client))
		return handles;
	fresh = calloc(1, sizeof(*fresh) + segments * sizeof(*fresh->segments));
	if (!fresh) {
		*error = bz_error_no_memory();
		return NULL;
	}
	fresh->inherited = handles;
	*error = connect_client((struct device *)loaded->base.device, &fresh->client) ?:
			 seal(&loaded->loadable, fresh);
	if (!*error && atomic_compare_exchange_strong(&loaded->handles, &handles, fresh))
		return fresh;
	close_handles(loaded, fresh);
	return *error ? NULL : handles;
}

static struct braze_error *take_lane(struct loaded *loaded, struct bz_node_run *run)
{
	struct braze_error *error = NULL;

	run->handles = current_handles(loaded, &error);
	if (run->handles)
		error = bz_lane_borrow(run->handles->client, &loaded->queue, &run->lane);
	return bz_error_wrap(error, "%s", loaded->base.device->id.node);
}

static struct braze_error *run(struct bz_queue *base, const struct bz_binder *binder,
			       const struct braze_placement **placement)
{
	struct queue *queue = (struct queue *)base;
	const struct bz_loadable *loadable = &queue->loaded->loadable;
	struct bz_node_run run = { .binder = binder };
	struct braze_error *error = take_lane(queue->loaded, &run);
	struct drm_braze_result result = { 0 };

	if (!run.lane)
		return error;
	error = bz_node_execute(&queue->job, &run, loadable->no_fallback, &result);
	if (error) {
		/* Its buffers may be poisoned, or still in use. */
		bz_lane_destroy(run.handles->client, run.lane);
		return bz_error_wrap(error, "%s", queue->loaded->base.device->id.node);
	}
	if (result.status == DRM_BRAZE_STATUS_FAULT)
		error = bz_fault_error(result.engine_class == DRM_BRAZE_CLASS_GPU ?
					       loadable->gpu_executable :
					       loadable->executable,
				       &result.fault);
	else
		bz_node_job_collect(&queue->job, &run);
	bz_lane_return(run.handles->client, run.lane, queue->job.staged_bytes);
	if (binder->observer) {
		binder->observer->wait_ns = result.wait_ns;
		binder->observer->engine_ns = result.gpu_ns + result.cpu_ns;
	}
	*placement = bz_result_placement(&result);
	return error;
}

static struct bz_queue *open_queue(struct bz_loaded *base, struct bz_arena *arena)
{
	struct queue *queue = bz_new(arena, struct queue);

	queue->base.run = run;
	queue->loaded = (struct loaded *)base;
	bz_node_job_init(&queue->job, arena, &queue->loaded->loadable);
	return &queue->base;
}

static void unload(void *object)
{
	struct loaded *loaded = object;

	for (struct bz_node_handles *handles = loaded->handles, *older; handles; handles = older) {
		older = handles->inherited;
		close_handles(loaded, handles);
	}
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

static struct bz_loaded *load(struct bz_device *device, struct bz_arena *arena,
			      const struct bz_loadable *loadable)
{
	const struct bz_executable *gpu = loadable->gpu_executable;
	struct loaded *loaded = bz_new(arena, struct loaded);
	struct bz_node_run run = { 0 };

	*loaded = (struct loaded){ { device, open_queue },
				   *loadable,
				   .queue.priority = device->id.priority };
	if (gpu) {
		check_same_interface(loadable->executable, gpu);
		choose_engine(&loaded->queue, loadable->gpus, bz_executable_target(gpu));
	}
	bz_arena_defer(arena, unload, loaded);

	/* A node that will take no weights, or give no queue, should fail the load and not a run.
	 */
	bz_raise_if(take_lane(loaded, &run));
	if (run.lane)
		bz_lane_return(run.handles->client, run.lane, 0);
	return &loaded->base;
}

/* The driver may have been unbound and bound again since the client was opened. */
static bool is_usable(struct bz_device *base)
{
	struct bz_client *client = hold_client((struct device *)base, NULL);
	struct braze_error *error =
		client ? bz_node_describe(client->node.fd, &(struct drm_braze_device_info){ 0 }) :
			 NULL;

	bz_client_release(client);
	braze_error_free(error);
	return !error;
}

static void close_device(struct bz_device *base)
{
	bz_client_release(((struct device *)base)->client);
	free(base);
}

struct braze_error *bz_node_device_open(struct bz_device_id id, struct bz_device **result)
{
	size_t path_bytes = strlen(id.node) + 1;
	struct device *device = calloc(1, sizeof(*device) + path_bytes);

	if (!device)
		return bz_error_no_memory();
	id.node = memcpy(device->path, id.node, path_bytes);
	device->base = (struct bz_device){ id, NULL, load, is_usable, close_device };
	*result = &device->base;
	return NULL;
}
