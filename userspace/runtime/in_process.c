// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/validate.h"
#include "runtime/transport.h"

struct transport {
	struct bz_transport base;
	const struct bz_executable *executable;
	struct bz_engine *engine;
};

struct queue {
	struct bz_queue base;
	const struct bz_executable *executable;
	struct bz_stream *stream;
};

static struct braze_error *submit(struct bz_queue *base, enum bz_phase phase,
				  const struct bz_buffer *buffers, const int64_t *parameters,
				  struct braze_cmd_fault *fault)
{
	const struct queue *queue = (struct queue *)base;
	struct bz_job job = { queue->executable->tables[bz_commands_table(phase)], buffers,
			      parameters };

	return bz_process_job(queue->stream, &job, fault);
}

static void close_queue(struct bz_queue *base)
{
	struct queue *queue = (struct queue *)base;

	queue->stream->close(queue->stream);
	free(queue);
}

static struct braze_error *open_queue(struct bz_transport *base, struct bz_queue **result)
{
	const struct transport *transport = (struct transport *)base;
	struct queue *queue = malloc(sizeof(*queue));
	struct braze_error *error;

	if (!queue)
		return bz_error_no_memory();
	*queue = (struct queue){ { submit, close_queue }, transport->executable, NULL };
	error = transport->engine->open_stream(transport->engine, &queue->stream);
	if (error) {
		free(queue);
		return error;
	}
	*result = &queue->base;
	return NULL;
}

static void close_engine(void *object)
{
	struct bz_engine *engine = object;

	engine->close(engine);
}

/* Once, here: every job has the same commands and the same kinds of buffer. */
static void validate(struct bz_arena *arena, const struct transport *transport,
		     size_t segment_count, enum bz_phase phase)
{
	const struct bz_executable *executable = transport->executable;
	size_t first_output = BZ_BUFFER_FIRST_PORT + bz_summary_of(executable)->input_count;
	size_t first_segment =
		BZ_BUFFER_FIRST_PORT + bz_record_count(executable, BZ_TABLE_PORTS, struct bz_port);
	uint32_t *access = bz_new_array(arena, uint32_t, first_segment + segment_count);
	struct bz_job_limits limits = {
		.kernel_count = transport->engine->kernel_count,
		.parameter_count = bz_record_count(executable, BZ_TABLE_STEPS, struct bz_step),
		.buffer_count = first_segment + segment_count,
		.access = access,
	};

	for (size_t i = 0; i < limits.buffer_count; i++) {
		bool is_result = phase == BZ_PHASE_PREPARE ? i == BZ_BUFFER_PREPARED :
							     i >= first_output && i < first_segment;

		access[i] = BRAZE_ACCESS_READ;
		if (is_result || i == BZ_BUFFER_ARENA)
			access[i] |= BRAZE_ACCESS_WRITE;
	}
	bz_raise_if(bz_validate_commands(executable->tables[bz_commands_table(phase)], &limits));
}

struct bz_transport *bz_in_process_transport(struct bz_arena *arena,
					     const struct bz_program *program,
					     const struct bz_executable *executable, int threads)
{
	struct transport *transport = bz_new(arena, struct transport);

	transport->base.open_queue = open_queue;
	transport->executable = executable;
	bz_raise_if(
		bz_cpu_engine_open(executable->tables[BZ_TABLE_CODE], threads, &transport->engine));
	bz_arena_defer(arena, close_engine, transport->engine);
	for (enum bz_phase phase = 0; phase < BZ_PHASE_COUNT; phase++)
		validate(arena, transport, program->segments.count, phase);
	return &transport->base;
}
