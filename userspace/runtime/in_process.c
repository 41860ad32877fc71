// SPDX-License-Identifier: MIT
#include "runtime/in_process.h"

#include "firmware-stubs/cpu/engine.h"
#include "runtime/commands.h"

/* Packs a few megabytes. */
#define PREPARING_SLICE_NS 1000000

struct transport {
	struct bz_transport base;
	struct bz_backend *backend;
	struct bz_engine *engine;
	struct bz_buffer prepared;
};

struct queue {
	struct bz_queue base;
	const struct transport *transport;
	struct bz_stream *stream;
	struct bz_buffer temporaries;
};

static struct braze_error *process(struct queue *queue, const struct bz_binder *binder,
				   enum bz_phase phase, struct bz_slice *slice)
{
	const struct bz_executable *executable = binder->executable;
	size_t bytes = (size_t)binder->parameters[bz_summary_of(executable)->arena_bytes[phase]];
	struct bz_job job = { executable->tables[bz_commands_table(phase)], binder->buffers,
			      binder->parameters };
	struct bz_backend *backend = queue->transport->backend;
	struct braze_error *error =
		backend->reserve(backend, &queue->temporaries, bytes, "intermediate results");
	struct braze_cmd_fault fault;

	if (error)
		return error;
	binder->buffers[BZ_BUFFER_ARENA] = bz_buffer_part(queue->temporaries, 0, bytes);
	binder->buffers[BZ_BUFFER_PREPARED] = queue->transport->prepared;
	error = bz_process_slice(queue->stream, &job, slice, &fault);
	return !error && fault.check ? bz_fault_error(executable, phase, &fault) : error;
}

static struct braze_error *run(struct bz_queue *base, const struct bz_binder *binder,
			       const struct braze_placement **placement)
{
	static const struct braze_placement here = { .description = "ran on the CPU" };

	*placement = &here;
	return process((struct queue *)base, binder, BZ_PHASE_RUN,
		       &(struct bz_slice){ .observer = bz_commands_observer(binder->observer) });
}

static void close_queue(void *object)
{
	struct queue *queue = object;
	struct bz_backend *backend = queue->transport->backend;

	backend->release(backend, &queue->temporaries);
	queue->stream->close(queue->stream);
}

static void init_queue(struct queue *queue, const struct transport *transport)
{
	*queue = (struct queue){ .base = { run }, .transport = transport };
	bz_raise_if(transport->engine->open_stream(transport->engine, &queue->stream));
}

static struct bz_queue *open_queue(struct bz_transport *base, struct bz_arena *arena)
{
	struct queue *queue = bz_new(arena, struct queue);

	init_queue(queue, (struct transport *)base);
	bz_arena_defer(arena, close_queue, queue);
	return &queue->base;
}

/* On a queue of its own, for runs may need far less memory. */
static void prepare(struct transport *transport, struct bz_binder *binder,
		    struct bz_weights *weights)
{
	struct bz_slice slice = { .duration_ns = PREPARING_SLICE_NS };
	struct bz_backend *backend = transport->backend;
	struct braze_error *error;
	struct queue queue;
	int64_t bytes;

	bz_raise_if(bz_bind_nothing(binder));
	bytes = binder->parameters[bz_summary_of(binder->executable)->prepared_bytes];
	bz_raise_if(
		backend->reserve(backend, &transport->prepared, (size_t)bytes, "packed weights"));
	init_queue(&queue, transport);
	do {
		slice.first_command = slice.next_command;
		error = process(&queue, binder, BZ_PHASE_PREPARE, &slice);
		if (!error && weights)
			bz_weights_release(weights, binder->executable, transport->prepared.data,
					   slice.next_command);
	} while (!error && slice.next_command);
	close_queue(&queue);
	bz_raise_if(error);
}

static void close_transport(void *object)
{
	struct transport *transport = object;

	transport->backend->release(transport->backend, &transport->prepared);
	if (transport->engine)
		transport->engine->close(transport->engine);
	transport->backend->close(transport->backend);
}

struct bz_transport *bz_in_process_transport(struct bz_arena *arena,
					     const struct bz_program *program,
					     const struct bz_executable *executable, int threads,
					     struct bz_weights *weights)
{
	struct transport *transport = bz_new(arena, struct transport);
	struct bz_binder binder;

	transport->base.open_queue = open_queue;
	bz_raise_if(bz_cpu_backend_open(threads, &transport->backend));
	bz_arena_defer(arena, close_transport, transport);
	bz_raise_if(transport->backend->load(transport->backend, executable->tables[BZ_TABLE_CODE],
					     &transport->engine));
	bz_commands_check(arena, program, executable);
	bz_binder_init(&binder, arena, program, executable);
	prepare(transport, &binder, weights);
	return &transport->base;
}
