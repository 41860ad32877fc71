// SPDX-License-Identifier: MIT
#include "runtime/device/in_process.h"

#include <stdlib.h>
#include <unistd.h>

#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/staging.h"
#include "firmware-stubs/prepack.h"
#include "firmware-stubs/workspace.h"
#include "runtime/device/weights.h"
#include "runtime/job/commands.h"
#include "runtime/program/cache.h"

_Static_assert(BZ_WORKSPACE_ALIGN % BZ_STAGING_ALIGN == 0, "staging copies lie in the workspace");

struct device {
	struct bz_device base;
	pid_t opener;
	struct bz_prepack_store store;
	struct bz_workspace_pool workspaces;
};

struct loaded {
	struct bz_loaded base;
	struct bz_loadable loadable;
	struct bz_engine *engine;
	struct bz_prepacked *prepacked;
	uint32_t *access; /* By buffer, this is what a run does with it. */
	size_t buffer_count;
};

struct queue {
	struct bz_queue base;
	const struct loaded *loaded;
	struct bz_stream *stream;
	struct bz_buffer *buffers; /* A GPU's kernels get these, staging copies among them. */
};

static struct device *device_of(const struct loaded *loaded)
{
	return (struct device *)loaded->base.device;
}

static size_t workspace_bytes(const struct bz_binder *binder)
{
	return (size_t)binder->parameters[bz_summary_of(binder->executable)->workspace_bytes];
}

/* Finds @bytes in the caller's workspace, if that has them. */
static bool use_callers_workspace(const struct queue *queue, const struct bz_call *call,
				  size_t bytes, struct bz_buffer *memory)
{
	size_t lead = -(uintptr_t)call->workspace.data % BZ_WORKSPACE_ALIGN;

	if (call->workspace.on_gpu != queue->stream->on_gpu || call->workspace.size < lead ||
	    call->workspace.size - lead < bytes)
		return false;
	*memory = bz_buffer_part(call->workspace, lead, bytes);
	return true;
}

static struct braze_error *find_workspace(const struct queue *queue, const struct bz_call *call,
					  size_t bytes, struct bz_workspace **borrowed,
					  struct bz_buffer *memory)
{
	struct braze_error *error;

	*memory = (struct bz_buffer){ 0 };
	if (!bytes || use_callers_workspace(queue, call, bytes, memory))
		return NULL;
	error = bz_workspace_reserve(&device_of(queue->loaded)->workspaces, borrowed, bytes,
				     "intermediate results");
	if (!error)
		*memory = bz_buffer_part((*borrowed)->memory, 0, bytes);
	return error;
}

static struct bz_job job_of(const struct queue *queue, const struct bz_binder *binder,
			    const struct bz_buffer *buffers)
{
	return (struct bz_job){ binder->selection.commands, buffers, binder->parameters,
				queue->loaded->prepacked->map, BZ_BUFFER_PREPACKED };
}

static struct braze_error *run_on_cpu(struct bz_queue *base, const struct bz_binder *binder,
				      const struct braze_placement **placement)
{
	static const struct braze_placement here = { .description = "ran on the CPU" };
	struct bz_slice slice = { .observer = bz_commands_observer(binder->observer) };
	struct queue *queue = (struct queue *)base;
	struct bz_job job = job_of(queue, binder, binder->buffers);
	struct bz_workspace *borrowed = NULL;
	struct braze_cmd_fault fault = { 0 };
	struct braze_error *error =
		find_workspace(queue, binder->call, workspace_bytes(binder), &borrowed,
			       &binder->buffers[BZ_BUFFER_WORKSPACE]);

	if (!error)
		error = bz_process_slice(queue->stream, &job, &slice, &fault);
	bz_workspace_return(&device_of(queue->loaded)->workspaces, &borrowed);
	*placement = &here;
	return !error && fault.check ? bz_fault_error(binder->executable, &fault) : error;
}

/* A wrong pointer would cost the whole process its GPU. */
static struct braze_error *check_on_gpu(const struct bz_device *device, struct bz_buffer buffer,
					const char *name)
{
	if (!buffer.on_gpu || !buffer.size || bz_cuda_holds(device->backend, buffer.data))
		return NULL;
	return bz_wrong_argument("%s: the tensor is not on GPU %d", name, device->id.gpu);
}

static struct braze_error *check_callers_memory(const struct bz_device *device,
						const struct bz_binder *binder)
{
	const struct bz_executable *executable = binder->executable;
	struct braze_error *error = check_on_gpu(device, binder->call->workspace, "the workspace");
	size_t inputs = bz_input_count(executable);

	for (size_t i = 0; i < inputs + bz_output_count(executable) && !error; i++)
		if (i < inputs || bz_wish_of(binder->call, i - inputs) == BZ_WISH_GIVEN)
			error = check_on_gpu(
				device, binder->buffers[BZ_BUFFER_FIRST_PORT + i],
				bz_string_at(executable, bz_ports_of(executable)[i].name));
	return error;
}

static bool uses_host_memory(const struct loaded *loaded, const struct bz_binder *binder)
{
	for (size_t i = BZ_BUFFER_FIRST_PORT; i < bz_first_segment(binder->executable); i++)
		if (loaded->access[i] && binder->buffers[i].size && !binder->buffers[i].on_gpu)
			return true;
	return false;
}

/* The caller may reuse the host's memory once the run returns, and must hear of a bad index. */
static bool can_detach(const struct loaded *loaded, const struct bz_binder *binder)
{
	return binder->call->on_stream && !uses_host_memory(loaded, binder) &&
	       !binder->executable->tables[BZ_TABLE_BLAME].size;
}

/* Memory that a graph allocates does not exist until that runs, so pointers cannot be checked. */
static struct braze_error *check_capturable(const struct loaded *loaded,
					    const struct bz_binder *binder)
{
	if (!uses_host_memory(loaded, binder))
		return NULL;
	return bz_wrong_argument(
		"the stream is capturing a graph, so all tensors must be on the GPU");
}

/* @memory holds the intermediate results, and after them the staging copies. */
static struct braze_error *launch(struct queue *queue, const struct bz_binder *binder,
				  const struct bz_staging_copies *copies, struct bz_buffer memory,
				  bool detaches)
{
	struct bz_slice slice = { .observer = bz_commands_observer(binder->observer) };
	struct bz_job job = job_of(queue, binder, queue->buffers);
	struct braze_cmd_fault fault = { 0 };
	struct braze_error *error;

	bz_staging_place(copies, memory, workspace_bytes(binder));
	queue->buffers[BZ_BUFFER_WORKSPACE] = bz_buffer_part(memory, 0, workspace_bytes(binder));
	if (binder->call->on_stream)
		bz_cuda_stream_attach(queue->stream, binder->call->stream);
	error = bz_staging_upload(copies, queue->stream) ?:
			bz_issue_slice(queue->stream, &job, &slice, &fault);
	if (!error)
		error = bz_staging_download(copies, queue->stream);
	if (!error && detaches) {
		error = bz_cuda_stream_detach(queue->stream);
		if (!error)
			return NULL;
	}
	error = bz_stream_finish(queue->stream, error, &fault);
	return !error && fault.check ? bz_fault_error(binder->executable, &fault) : error;
}

/* The kernels outlast the call, so their workspace is allocated and freed in the stream's order. */
static struct braze_error *launch_detached(struct queue *queue, const struct bz_binder *binder,
					   const struct bz_staging_copies *copies, size_t bytes)
{
	const struct bz_device *device = queue->loaded->base.device;
	struct bz_buffer memory = { .on_gpu = true };
	struct braze_error *error;
	void *data;

	if (!bytes || use_callers_workspace(queue, binder->call, bytes, &memory))
		return launch(queue, binder, copies, memory, true);
	error = bz_cuda_allocate(device->backend, binder->call->stream, bytes, &data);
	if (error)
		return bz_error_wrap(error, "%zu bytes for intermediate results", bytes);
	error = launch(queue, binder, copies, (struct bz_buffer){ data, bytes, true }, true);
	bz_cuda_free(device->id.gpu, binder->call->stream, data);
	return error;
}

static struct braze_error *run_on_gpu(struct bz_queue *base, const struct bz_binder *binder,
				      const struct braze_placement **placement)
{
	struct queue *queue = (struct queue *)base;
	const struct loaded *loaded = queue->loaded;
	struct bz_staging_copies copies = { binder->buffers, loaded->access, queue->buffers,
					    loaded->buffer_count };
	size_t bytes = bz_staging_end(&copies, workspace_bytes(binder));
	bool is_captured = bz_cuda_is_capturing(loaded->base.device->backend, binder->call->stream);
	struct braze_error *error = is_captured ? check_capturable(loaded, binder) :
						  check_callers_memory(loaded->base.device, binder);
	struct bz_workspace *borrowed = NULL;
	struct bz_buffer memory;

	if (error)
		return error;
	if (is_captured || can_detach(loaded, binder))
		error = launch_detached(queue, binder, &copies, bytes);
	else
		error = find_workspace(queue, binder->call, bytes, &borrowed, &memory) ?:
				launch(queue, binder, &copies, memory, false);
	bz_workspace_return(&device_of(loaded)->workspaces, &borrowed);
	*placement = bz_cuda_stream_take_placement(queue->stream);
	return error;
}

static void close_stream(void *stream)
{
	((struct bz_stream *)stream)->close(stream);
}

static struct bz_queue *open_queue(struct bz_loaded *base, struct bz_arena *arena)
{
	struct queue *queue = bz_new(arena, struct queue);
	struct loaded *loaded = (struct loaded *)base;

	queue->loaded = loaded;
	bz_raise_if(loaded->engine->open_stream(loaded->engine, &queue->stream));
	bz_arena_defer(arena, close_stream, queue->stream);
	queue->base.run = queue->stream->on_gpu ? run_on_gpu : run_on_cpu;
	queue->buffers = bz_new_array(arena, struct bz_buffer, loaded->buffer_count);
	return &queue->base;
}

static void release_packed_weights(void *context, size_t commands)
{
	const struct loaded *loaded = context;

	bz_weights_release(loaded->loadable.weights, loaded->loadable.executable,
			   loaded->prepacked->map, commands);
}

static void prepare(struct loaded *loaded, const struct bz_binder *binder)
{
	const struct bz_executable *executable = binder->executable;
	struct bz_backend *backend = loaded->base.device->backend;
	struct bz_preparation preparation = {
		.code = executable->tables[BZ_TABLE_CODE],
		.job = { executable->tables[BZ_TABLE_PREPARE], binder->buffers, binder->parameters,
			 NULL, BZ_BUFFER_PREPACKED },
		.cache_bytes = binder->parameters[bz_summary_of(executable)->prepared_bytes],
	};
	struct braze_error *error;
	struct bz_stream *stream;

	bz_raise_if(
		bz_prepacked_place(&device_of(loaded)->store, &preparation, &loaded->prepacked));
	bz_raise_if(backend->load(backend, preparation.code, &loaded->engine));
	loaded->engine->threads = loaded->loadable.threads;
	if (!preparation.job.commands.size)
		return;
	bz_raise_if(loaded->engine->open_stream(loaded->engine, &stream));
	error = bz_prepacked_fill(loaded->prepacked, stream, &preparation.job,
				  loaded->loadable.weights ? release_packed_weights : NULL, loaded);
	stream->close(stream);
	bz_raise_if(error);
}

static void unload(void *object)
{
	struct loaded *loaded = object;

	bz_prepacked_free(loaded->prepacked);
	if (loaded->engine)
		loaded->engine->close(loaded->engine);
	/* The workspace may have grown for this executable alone. */
	bz_workspace_pool_trim(&device_of(loaded)->workspaces, 0);
}

static struct bz_loaded *load(struct bz_device *device, struct bz_arena *arena,
			      const struct bz_loadable *loadable)
{
	const struct bz_executable *executable = loadable->executable;
	struct loaded *loaded = bz_new(arena, struct loaded);
	struct bz_arena *scratch = bz_arena_within(arena);
	struct bz_binder binder;

	*loaded = (struct loaded){ { device, open_queue },
				   *loadable,
				   .buffer_count = bz_first_segment(executable) +
						   loadable->program->segments.count };
	loaded->access = bz_new_array(arena, uint32_t, loaded->buffer_count);
	bz_commands_add_access(executable, loaded->access);
	/* An output is read only once it has been written, so it needs no upload. */
	for (size_t i = bz_first_output(executable); i < bz_first_segment(executable); i++)
		loaded->access[i] = BRAZE_ACCESS_WRITE;

	bz_arena_defer(arena, unload, loaded);
	bz_binder_init(&binder, scratch, loadable->program, executable);
	bz_raise_if(bz_bind_nothing(&binder));
	prepare(loaded, &binder);
	bz_arena_release(scratch);
	return &loaded->base;
}

static bool is_usable(struct bz_device *base)
{
	const struct device *device = (struct device *)base;

	return !base->backend->on_gpu ||
	       (device->opener == getpid() && !base->backend->is_lost(base->backend));
}

static void close_device(struct bz_device *base)
{
	struct device *device = (struct device *)base;

	bz_workspace_pool_trim(&device->workspaces, 0);
	base->backend->close(base->backend);
	free(device);
}

static struct bz_span compile_with_cache(void *context, struct bz_arena *arena,
					 const struct bz_cuda_source *source)
{
	(void)context;
	return bz_nvrtc_compile((void *)bz_cache_open(arena), arena, source);
}

static struct braze_error *read_forms_setting(struct bz_cuda_policy *policy)
{
	static const char *const names[] = {
		[BZ_FORMS_UNTUNED] = "untuned",
		[BZ_FORMS_TUNED] = "tuned",
		[BZ_FORMS_PLAIN] = "plain",
	};
	const char *setting = secure_getenv("BRAZE_CUDA_FORMS");
	const char *name = setting && *setting ? setting : names[BZ_FORMS_TUNED];

	for (policy->forms = 0; policy->forms < BZ_COUNT_OF(names); policy->forms++)
		if (!strcmp(name, names[policy->forms]))
			return NULL;
	return bz_wrong_argument("BRAZE_CUDA_FORMS: expected tuned, untuned or plain, got \"%s\"",
				 name);
}

static struct braze_error *open_gpu(int ordinal, struct bz_backend **backend)
{
	struct bz_cuda_policy policy = { .compiles_on_demand = true, .open_cache = bz_cache_open };
	struct braze_error *error = read_forms_setting(&policy);

	if (!error)
		error = bz_cuda_backend_open(ordinal, compile_with_cache, NULL, backend);
	if (!error)
		bz_cuda_set_policy(*backend, policy);
	return error;
}

struct braze_error *bz_in_process_device_open(struct bz_device_id id, struct bz_device **result)
{
	struct bz_backend *backend = NULL;
	struct braze_error *error =
		id.gpu < 0 ? bz_cpu_backend_open(1, &backend) : open_gpu(id.gpu, &backend);
	struct device *device;

	if (error)
		return error;
	device = malloc(sizeof(*device));
	if (!device) {
		backend->close(backend);
		return bz_error_no_memory();
	}
	*device = (struct device){ .base = { id, backend, load, is_usable, close_device },
				   .opener = getpid(),
				   .store.backend = backend,
				   .workspaces.backend = backend };
	*result = &device->base;
	return NULL;
}
