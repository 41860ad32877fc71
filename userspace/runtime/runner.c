// SPDX-License-Identifier: MIT
#include "runtime/runner.h"

#include <braze/cuda.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "firmware-stubs/cuda/backend.h"
#include "runtime/commands.h"
#include "runtime/output.h"
#include "runtime/script.h"

#define MAX_IDLE_WORKSPACES 64

/* All that one run needs to itself. Later runs reuse it. */
struct workspace {
	struct bz_runner *runner;
	struct bz_arena arena;
	struct bz_binder binder;
	struct bz_queue *queue; /* or, for a script: */
	struct bz_interpreter *interpreter;
	struct bz_tally_entry *sizes; /* of the last run */
};

struct bz_runner {
	const struct bz_program *program;
	const struct bz_executable *executable;
	struct bz_transport *transport; /* or, for a script: */
	struct bz_runner *const *stages;
	struct bz_tally *tally;
	struct bz_observer *observer;
	const struct bz_port *outputs;
	size_t output_count;
	/* No lock guards these, so a fork can leave none held. */
	_Atomic(struct workspace *) idle[MAX_IDLE_WORKSPACES];
	_Atomic(const struct braze_placement *) placement;
};

static void free_workspace(struct workspace *workspace)
{
	if (!workspace)
		return;
	bz_arena_release(&workspace->arena);
	free(workspace);
}

static void set_up_workspace(void *context)
{
	struct workspace *workspace = context;
	const struct bz_runner *runner = workspace->runner;

	bz_binder_init(&workspace->binder, &workspace->arena, runner->program, runner->executable);
	if (!runner->transport)
		workspace->interpreter =
			bz_interpreter_new(&workspace->arena, runner->executable, runner->stages);
	else
		workspace->queue =
			runner->transport->open_queue(runner->transport, &workspace->arena);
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

static struct braze_error *allocate(const struct workspace *workspace, struct braze_tensor *tensor,
				    size_t bytes)
{
	struct braze_error *error;

	if (tensor->flags & BRAZE_TENSOR_ON_GPU) {
		error = bz_cuda_allocate(workspace->runner->transport->gpu,
					 workspace->binder.stream, bytes, &tensor->data);
		return bz_error_wrap(error, "%zu bytes for %s", bytes, tensor->name);
	}
	tensor->data = bz_output_alloc(bytes);
	if (!tensor->data)
		return bz_error_new(BRAZE_ERROR_MEMORY, "out of memory: %zu bytes for %s", bytes,
				    tensor->name);
	return NULL;
}

static void discard(const struct workspace *workspace, struct braze_tensor *tensor)
{
	if (tensor->flags & BRAZE_TENSOR_ON_GPU)
		braze_cuda_free(workspace->runner->transport->gpu_ordinal, workspace->binder.stream,
				tensor->data);
	else
		braze_output_free(tensor->data);
	tensor->data = NULL;
}

static struct braze_error *bind_output(struct workspace *workspace, size_t index,
				       struct braze_tensor *tensor)
{
	const struct bz_executable *executable = workspace->runner->executable;
	const struct bz_port *port = &workspace->runner->outputs[index];
	size_t buffer = bz_first_output(executable) + index;
	const int64_t *parameters = workspace->binder.parameters;
	size_t bytes = (size_t)parameters[port->bytes];
	bool on_gpu = workspace->binder.on_stream;
	struct braze_error *error;

	*tensor = bz_port_tensor(&workspace->binder, port);
	tensor->flags = on_gpu ? BRAZE_TENSOR_ON_GPU : 0;
	error = allocate(workspace, tensor, bytes);
	workspace->binder.buffers[buffer] = (struct bz_buffer){ tensor->data, bytes, on_gpu };
	return error;
}

static struct braze_error *run_job(struct workspace *workspace,
				   const struct braze_placement **placement)
{
	struct bz_observer *observer = workspace->binder.observer;
	int64_t start = observer ? bz_nanoseconds() : 0;
	struct braze_error *error =
		workspace->queue->run(workspace->queue, &workspace->binder, placement);

	if (!error && observer && observer->job_ended)
		observer->job_ended(observer, start, bz_nanoseconds(), *placement);
	return error;
}

static struct braze_error *produce(struct workspace *workspace, struct braze_tensor *outputs,
				   const struct braze_placement **placement)
{
	struct braze_error *error = NULL;
	size_t bound = 0;

	for (; bound < workspace->runner->output_count && !error; bound++)
		error = bind_output(workspace, bound, &outputs[bound]);
	if (!error)
		error = run_job(workspace, placement);
	while (error && bound--)
		discard(workspace, &outputs[bound]);
	return error;
}

/* The inputs are bound, so the sizes are known and have passed the guards. */
static struct braze_error *run_bound(struct workspace *workspace, const struct bz_call *call)
{
	struct bz_runner *runner = workspace->runner, *specialised = NULL;
	const struct braze_placement *placement = NULL;
	struct braze_error *error;

	workspace->sizes =
		bz_tally_count(runner->tally, workspace->binder.parameters, workspace->sizes);
	if (workspace->sizes)
		specialised = atomic_load(&workspace->sizes->specialised);
	if (specialised) {
		error = bz_runner_run(specialised, call);
		placement = bz_runner_placement(specialised);
	} else if (workspace->interpreter) {
		error = bz_interpret(workspace->interpreter, &workspace->binder, call->outputs,
				     &placement);
	} else {
		error = produce(workspace, call->outputs, &placement);
	}
	if (!error)
		atomic_store_explicit(&runner->placement, placement, memory_order_relaxed);
	return error;
}

struct braze_error *bz_runner_run(struct bz_runner *runner, const struct bz_call *call)
{
	struct braze_error *error = NULL;
	struct workspace *workspace = take_workspace(runner, &error);

	if (!workspace)
		return error;
	workspace->binder.on_stream = call->on_stream;
	workspace->binder.stream = call->stream;
	workspace->binder.observer = runner->observer;
	error = bz_bind_inputs(&workspace->binder, call->inputs, call->input_count);
	if (!error)
		error = run_bound(workspace, call);
	return_workspace(runner, workspace);
	return error;
}

const struct braze_placement *bz_runner_placement(const struct bz_runner *runner)
{
	return atomic_load_explicit(&runner->placement, memory_order_relaxed);
}

void bz_runner_observe(struct bz_runner *runner, struct bz_observer *observer)
{
	runner->observer = observer;
}

struct bz_tally *bz_runner_tally(const struct bz_runner *runner)
{
	return runner->tally;
}

struct bz_runner *bz_runner_stage(const struct bz_runner *runner, size_t stage)
{
	return runner->stages[stage];
}

static void release_runner(void *object)
{
	struct bz_runner *runner = object;

	for (size_t i = 0; i < MAX_IDLE_WORKSPACES; i++)
		free_workspace(runner->idle[i]);
}

struct bz_runner *bz_runner_new(struct bz_arena *arena, const struct bz_program *program,
				const struct bz_executable *executable,
				struct bz_transport *transport, struct bz_runner *const *stages)
{
	const struct bz_port *ports = executable->tables[BZ_TABLE_PORTS].data;
	size_t input_count = bz_summary_of(executable)->input_count;
	struct bz_runner *runner = bz_new(arena, struct bz_runner);
	struct braze_error *error = NULL;
	struct workspace *workspace;

	runner->program = program;
	runner->executable = executable;
	runner->transport = transport;
	runner->stages = stages;
	runner->tally = bz_tally_new(arena, bz_summary_of(executable)->symbol_count);
	runner->outputs = ports + input_count;
	runner->output_count = bz_record_count(executable, BZ_TABLE_PORTS, *ports) - input_count;
	bz_arena_defer(arena, release_runner, runner);

	/* A device that will give no queue should fail the load, not the first run. */
	workspace = take_workspace(runner, &error);
	if (workspace)
		return_workspace(runner, workspace);
	bz_raise_if(error);
	return runner;
}
