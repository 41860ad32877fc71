// SPDX-License-Identifier: MIT
#include "runtime/runner.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/pages.h"
#include "runtime/bind.h"
#include "runtime/output.h"

#define MAX_IDLE_WORKSPACES 64

/* All that one run needs to itself. Later runs reuse it. */
struct workspace {
	const struct bz_runner *runner;
	struct bz_arena tables;
	struct bz_binder binder;
	struct bz_pages temporaries;
	struct bz_queue *queue;
};

struct bz_runner {
	const struct bz_program *program;
	const struct bz_executable *executable;
	struct bz_transport *transport;
	const struct bz_port *outputs;
	size_t output_count;
	struct bz_pages prepared;
	/* No lock guards these, so a fork can leave none held. */
	_Atomic(struct workspace *) idle[MAX_IDLE_WORKSPACES];
};

static void free_workspace(struct workspace *workspace)
{
	if (!workspace)
		return;
	if (workspace->queue)
		workspace->queue->close(workspace->queue);
	bz_pages_release(&workspace->temporaries);
	bz_arena_release(&workspace->tables);
	free(workspace);
}

static void set_up_workspace(void *context)
{
	struct workspace *workspace = context;
	const struct bz_runner *runner = workspace->runner;

	bz_binder_init(&workspace->binder, &workspace->tables, runner->program, runner->executable);
	bz_raise_if(runner->transport->open_queue(runner->transport, &workspace->queue));
}

/* NULL, with an @error, if there is none to be had. */
static struct workspace *take_workspace(struct bz_runner *runner, struct braze_error **error)
{
	struct workspace *workspace;

	for (size_t i = 0; i < MAX_IDLE_WORKSPACES; i++) {
		workspace = atomic_exchange(&runner->idle[i], NULL);
		if (workspace)
			return workspace;
	}
	workspace = calloc(1, sizeof(*workspace));
	if (!workspace) {
		*error = bz_error_no_memory();
		return NULL;
	}
	workspace->runner = runner;
	*error = bz_try(set_up_workspace, workspace);
	if (!*error)
		return workspace;
	free_workspace(workspace);
	return NULL;
}

static void return_workspace(struct bz_runner *runner, struct workspace *workspace)
{
	for (size_t i = 0; i < MAX_IDLE_WORKSPACES; i++) {
		struct workspace *none = NULL;

		if (atomic_compare_exchange_strong(&runner->idle[i], &none, workspace))
			return;
	}
	free_workspace(workspace);
}

static const char *blamed_node(const struct bz_executable *executable, enum bz_phase phase,
			       const struct braze_cmd_fault *fault)
{
	const struct bz_blame *blames = executable->tables[BZ_TABLE_BLAME].data;

	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_BLAME, *blames); i++)
		if (blames[i].phase == phase && blames[i].command == fault->command &&
		    blames[i].check == fault->check)
			return bz_string_at(executable, blames[i].origin);
	return "";
}

static struct braze_error *fault_error(const char *node, const struct braze_cmd_fault *fault)
{
	int64_t index = fault->index, extent = fault->extent;
	struct braze_error *error;

	if (extent > 0)
		error = bz_error_new(BRAZE_ERROR_INDEX,
				     "index %" PRId64 " is out of range [%" PRId64 ", %" PRId64 "]",
				     index, -extent, extent - 1);
	else
		error = bz_error_new(BRAZE_ERROR_INDEX,
				     "index %" PRId64 " is out of range: the axis is empty", index);
	return *node ? bz_error_wrap(error, "node %s", node) : error;
}

static struct braze_error *out_of_memory(int64_t bytes, const char *purpose)
{
	return bz_error_new(BRAZE_ERROR_MEMORY, "out of memory: %" PRId64 " bytes for %s", bytes,
			    purpose);
}

static struct braze_error *submit(struct workspace *workspace, enum bz_phase phase)
{
	const struct bz_runner *runner = workspace->runner;
	const struct bz_binder *binder = &workspace->binder;
	int64_t bytes = binder->parameters[bz_summary_of(runner->executable)->arena_bytes[phase]];
	struct braze_cmd_fault fault;
	struct braze_error *error;

	if (!bz_pages_reserve(&workspace->temporaries, (size_t)bytes))
		return out_of_memory(bytes, "intermediate results");
	binder->buffers[BZ_BUFFER_ARENA] =
		(struct bz_buffer){ workspace->temporaries.data, (size_t)bytes };
	binder->buffers[BZ_BUFFER_PREPARED] =
		(struct bz_buffer){ runner->prepared.data, runner->prepared.size };

	error = workspace->queue->submit(workspace->queue, phase, binder->buffers,
					 binder->parameters, &fault);
	if (!error && fault.check)
		error = fault_error(blamed_node(runner->executable, phase, &fault), &fault);
	return error;
}

static struct braze_error *bind_output(struct workspace *workspace, size_t index,
				       struct braze_tensor *tensor)
{
	const struct bz_executable *executable = workspace->runner->executable;
	const struct bz_port *port = &workspace->runner->outputs[index];
	size_t buffer = BZ_BUFFER_FIRST_PORT + bz_summary_of(executable)->input_count + index;
	const int64_t *parameters = workspace->binder.parameters;
	int64_t bytes = parameters[port->bytes];

	*tensor = (struct braze_tensor){
		.name = bz_string_at(executable, port->name),
		.data = bz_output_alloc((size_t)bytes),
		.dtype = port->dtype,
		.rank = (int)port->rank,
	};
	for (uint32_t axis = 0; axis < port->rank; axis++)
		tensor->shape[axis] = parameters[port->dims[axis].parameter];
	workspace->binder.buffers[buffer] = (struct bz_buffer){ tensor->data, (size_t)bytes };
	return tensor->data ? NULL : out_of_memory(bytes, tensor->name);
}

static struct braze_error *produce(struct workspace *workspace, struct braze_tensor *outputs)
{
	struct braze_error *error = NULL;
	size_t bound = 0;

	for (; bound < workspace->runner->output_count && !error; bound++)
		error = bind_output(workspace, bound, &outputs[bound]);
	if (!error)
		error = submit(workspace, BZ_PHASE_RUN);
	while (error && bound--) {
		braze_output_free(outputs[bound].data);
		outputs[bound].data = NULL;
	}
	return error;
}

struct braze_error *bz_runner_run(struct bz_runner *runner, const struct braze_tensor *inputs,
				  size_t input_count, struct braze_tensor *outputs)
{
	struct braze_error *error = NULL;
	struct workspace *workspace = take_workspace(runner, &error);

	if (!workspace)
		return error;
	error = bz_bind_inputs(&workspace->binder, inputs, input_count) ?:
									  produce(workspace, outputs);
	return_workspace(runner, workspace);
	return error;
}

static struct braze_error *prepare(struct bz_runner *runner, struct workspace *workspace)
{
	struct braze_error *error = bz_bind_nothing(&workspace->binder);
	int64_t bytes;

	if (error)
		return error;
	bytes = workspace->binder.parameters[bz_summary_of(runner->executable)->prepared_bytes];
	if (!bz_pages_reserve(&runner->prepared, (size_t)bytes))
		return out_of_memory(bytes, "packed weights");
	error = submit(workspace, BZ_PHASE_PREPARE);
	bz_pages_release(&workspace->temporaries); /* runs may need far less */
	return error;
}

static void release_runner(void *object)
{
	struct bz_runner *runner = object;

	for (size_t i = 0; i < MAX_IDLE_WORKSPACES; i++)
		free_workspace(runner->idle[i]);
	bz_pages_release(&runner->prepared);
}

struct bz_runner *bz_runner_new(struct bz_arena *arena, const struct bz_program *program,
				const struct bz_executable *executable,
				struct bz_transport *transport)
{
	const struct bz_port *ports = executable->tables[BZ_TABLE_PORTS].data;
	size_t input_count = bz_summary_of(executable)->input_count;
	struct bz_runner *runner = bz_new(arena, struct bz_runner);
	struct braze_error *error = NULL;
	struct workspace *workspace;

	runner->program = program;
	runner->executable = executable;
	runner->transport = transport;
	runner->outputs = ports + input_count;
	runner->output_count = bz_record_count(executable, BZ_TABLE_PORTS, *ports) - input_count;
	bz_arena_defer(arena, release_runner, runner);

	workspace = take_workspace(runner, &error);
	if (workspace) {
		error = prepare(runner, workspace);
		return_workspace(runner, workspace);
	}
	bz_raise_if(error);
	return runner;
}
