// SPDX-License-Identifier: MIT
#include "runtime/in_process_gpu.h"

#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/mirror.h"
#include "runtime/commands.h"
#include "runtime/program/cache.h"

struct transport {
	struct bz_transport base;
	struct bz_engine *engine;
	struct bz_buffer prepared;
	size_t buffer_count;
	uint32_t *access[BZ_PHASE_COUNT]; /* to the buffers that may need mirrors */
	bool checks_indices;
};

struct queue {
	struct bz_queue base;
	const struct transport *transport;
	struct bz_stream *stream;
	struct bz_buffer memory; /* intermediate results, then the mirrors */
	struct bz_buffer *buffers;
};

static struct braze_error *make_room(struct queue *queue, size_t bytes)
{
	struct bz_backend *backend = queue->transport->base.gpu;
	struct braze_cmd_fault fault;

	if (bytes <= queue->memory.size)
		return NULL;
	/* The last run may still be using what there is. */
	return queue->stream->finish(queue->stream, &fault) ?:
		       backend->reserve(backend, &queue->memory, bytes, "intermediate results");
}

/* The caller may reuse the host's memory as soon as the run returns. */
static bool can_detach(const struct transport *transport, const struct bz_binder *binder)
{
	for (size_t i = BZ_BUFFER_FIRST_PORT; i < bz_first_output(binder->executable); i++)
		if (binder->buffers[i].size && !binder->buffers[i].on_gpu)
			return false;
	return binder->on_stream && !transport->checks_indices;
}

static struct braze_error *issue(struct queue *queue, const struct bz_mirrors *mirrors,
				 const struct bz_job *job, struct bz_slice slice,
				 struct braze_cmd_fault *fault)
{
	struct braze_error *error = bz_mirrors_upload(mirrors, queue->stream);

	if (!error)
		error = bz_issue_slice(queue->stream, job, &slice, fault);
	return error ?: bz_mirrors_download(mirrors, queue->stream);
}

static struct braze_error *process(struct queue *queue, const struct bz_binder *binder,
				   enum bz_phase phase)
{
	const struct transport *transport = queue->transport;
	const struct bz_executable *executable = binder->executable;
	size_t bytes = (size_t)binder->parameters[bz_summary_of(executable)->arena_bytes[phase]];
	struct bz_mirrors mirrors = { binder->buffers, transport->access[phase], queue->buffers,
				      transport->buffer_count };
	struct bz_job job = { executable->tables[bz_commands_table(phase)], queue->buffers,
			      binder->parameters };
	struct braze_error *error = make_room(queue, bz_mirrors_end(&mirrors, bytes));
	struct braze_cmd_fault fault = { 0 };

	if (error)
		return error;
	bz_mirrors_place(&mirrors, queue->memory, bytes);
	queue->buffers[BZ_BUFFER_ARENA] = bz_buffer_part(queue->memory, 0, bytes);
	queue->buffers[BZ_BUFFER_PREPARED] = transport->prepared;
	if (binder->on_stream)
		bz_cuda_stream_attach(queue->stream, binder->stream);
	error = issue(queue, &mirrors, &job,
		      (struct bz_slice){ .observer = bz_commands_observer(binder->observer) },
		      &fault);
	if (!error && can_detach(transport, binder)) {
		error = bz_cuda_stream_detach(queue->stream);
		if (!error)
			return NULL;
	}
	error = bz_stream_finish(queue->stream, error, &fault);
	return !error && fault.check ? bz_fault_error(executable, phase, &fault) : error;
}

/* A wrong pointer would cost the whole process its GPU. */
static struct braze_error *check_inputs(const struct transport *transport,
					const struct bz_binder *binder)
{
	const struct bz_port *ports = binder->executable->tables[BZ_TABLE_PORTS].data;

	for (size_t i = 0; i < bz_summary_of(binder->executable)->input_count; i++) {
		struct bz_buffer input = binder->buffers[BZ_BUFFER_FIRST_PORT + i];

		if (input.on_gpu && input.size && !bz_cuda_holds(transport->base.gpu, input.data))
			return bz_error_new(BRAZE_ERROR_ARGUMENT, "%s: the tensor is not on GPU %d",
					    bz_string_at(binder->executable, ports[i].name),
					    transport->base.gpu_ordinal);
	}
	return NULL;
}

static struct braze_error *run(struct bz_queue *base, const struct bz_binder *binder,
			       const struct braze_placement **placement)
{
	struct queue *queue = (struct queue *)base;
	struct braze_error *error =
		check_inputs(queue->transport, binder) ?: process(queue, binder, BZ_PHASE_RUN);

	*placement = bz_cuda_stream_take_placement(queue->stream);
	return error;
}

static void close_queue(void *object)
{
	struct queue *queue = object;
	struct bz_backend *backend = queue->transport->base.gpu;

	queue->stream->close(queue->stream);
	backend->release(backend, &queue->memory);
}

static void init_queue(struct queue *queue, const struct transport *transport,
		       struct bz_arena *arena)
{
	*queue = (struct queue){
		.base = { run },
		.transport = transport,
		.buffers = bz_new_array(arena, struct bz_buffer, transport->buffer_count),
	};
	bz_raise_if(transport->engine->open_stream(transport->engine, &queue->stream));
}

static struct bz_queue *open_queue(struct bz_transport *base, struct bz_arena *arena)
{
	struct queue *queue = bz_new(arena, struct queue);

	init_queue(queue, (struct transport *)base, arena);
	bz_arena_defer(arena, close_queue, queue);
	return &queue->base;
}

static void prepare(struct transport *transport, struct bz_arena *arena, struct bz_binder *binder)
{
	struct bz_backend *backend = transport->base.gpu;
	struct braze_error *error;
	struct queue queue;
	int64_t bytes;

	bz_raise_if(bz_bind_nothing(binder));
	bytes = binder->parameters[bz_summary_of(binder->executable)->prepared_bytes];
	bz_raise_if(backend->reserve(backend, &transport->prepared, (size_t)bytes, "weights"));
	init_queue(&queue, transport, arena);
	error = process(&queue, binder, BZ_PHASE_PREPARE);
	close_queue(&queue);
	bz_raise_if(error);
}

static void study_commands(struct transport *transport, struct bz_arena *arena,
			   const struct bz_executable *executable)
{
	const struct bz_blame *blames = executable->tables[BZ_TABLE_BLAME].data;
	uint32_t *access;

	for (enum bz_phase phase = 0; phase < BZ_PHASE_COUNT; phase++)
		transport->access[phase] = bz_new_array(arena, uint32_t, transport->buffer_count);
	access = transport->access[BZ_PHASE_RUN];
	bz_commands_add_access(executable, access);
	/* An output is read only once it has been written, so it needs no upload. */
	for (size_t i = bz_first_output(executable); i < bz_first_segment(executable); i++)
		access[i] = BRAZE_ACCESS_WRITE;
	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_BLAME, *blames); i++)
		transport->checks_indices |= blames[i].phase == BZ_PHASE_RUN;
}

static void close_transport(void *object)
{
	struct transport *transport = object;

	transport->base.gpu->release(transport->base.gpu, &transport->prepared);
	transport->engine->close(transport->engine);
}

struct bz_transport *bz_in_process_gpu_transport(struct bz_arena *arena,
						 const struct bz_program *program,
						 const struct bz_executable *executable,
						 struct bz_backend *backend, int ordinal)
{
	struct transport *transport = bz_new(arena, struct transport);
	struct bz_binder binder;

	transport->base = (struct bz_transport){ open_queue, backend, ordinal };
	transport->buffer_count = bz_first_segment(executable) + program->segments.count;
	bz_commands_check(arena, program, executable);
	study_commands(transport, arena, executable);
	bz_raise_if(backend->load(backend, executable->tables[BZ_TABLE_CODE], &transport->engine));
	bz_arena_defer(arena, close_transport, transport);
	bz_binder_init(&binder, arena, program, executable);
	prepare(transport, arena, &binder);
	return &transport->base;
}

static void close_backend(void *backend)
{
	((struct bz_backend *)backend)->close(backend);
}

struct braze_error *bz_open_gpu(struct bz_arena *arena, int ordinal, struct bz_backend **backend)
{
	struct braze_error *error = bz_cuda_backend_open(ordinal, bz_nvrtc_compile,
							 (void *)bz_cache_open(arena), backend);

	if (!error)
		bz_arena_defer(arena, close_backend, *backend);
	return error;
}
