// SPDX-License-Identifier: MIT
#include "runtime/executor/runner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "runtime/device/in_process.h"
#include "runtime/device/tensor.h"
#include "runtime/job/commands.h"

/* It holds the tables that one run needs to itself. Later runs use it again. */
struct context {
	struct bz_runner *runner;
	struct bz_arena arena;
	struct bz_binder binder;
	struct bz_queue *queue;
	struct bz_histogram_bin *bin; /* The last run was counted there. */
};

static void free_context(struct context *context)
{
	bz_arena_release(&context->arena);
	free(context);
}

static void set_up_context(void *argument)
{
	struct context *context = argument;
	const struct bz_runner *runner = context->runner;

	bz_binder_init(&context->binder, &context->arena, runner->program, runner->executable);
	context->queue = runner->loaded->open_queue(runner->loaded, &context->arena);
}

/* Returns NULL, with an @error, if there is none to be had. */
static struct context *take_context(struct bz_runner *runner, struct braze_error **error)
{
	struct context *context = bz_free_list_take(&runner->idle_contexts);

	if (context)
		return context;
	context = calloc(1, sizeof(*context));
	if (!context) {
		*error = bz_error_no_memory();
		return NULL;
	}
	context->runner = runner;
	*error = bz_try(set_up_context, context);
	if (!*error)
		return context;
	free_context(context);
	return NULL;
}

static void return_context(struct context *context)
{
	if (!bz_free_list_put(&context->runner->idle_contexts, context))
		free_context(context);
}

static struct braze_error *bind_output(struct bz_binder *binder, const struct bz_gpu_place *place,
				       size_t output)
{
	const struct bz_port *port = bz_output_port(binder->executable, output);
	struct braze_tensor *tensor = &binder->call->outputs[output];
	bool is_needed = binder->selection.needed[output];
	size_t bytes = is_needed ? (size_t)binder->parameters[port->bytes] : 0;
	struct braze_error *error = NULL;

	if (bz_wish_of(binder->call, output) != BZ_WISH_GIVEN) {
		bool to_host = binder->call->to_host && binder->call->to_host[output];

		*tensor = bz_port_tensor(binder, port);
		tensor->flags = binder->call->on_stream && !to_host ? BRAZE_TENSOR_ON_GPU : 0;
		if (is_needed)
			error = bz_tensor_allocate(place, tensor, bytes);
	}
	binder->buffers[bz_first_output(binder->executable) + output] =
		bz_tensor_buffer(tensor, bytes);
	return error;
}

static struct braze_error *run_job(struct context *context,
				   const struct braze_placement **placement)
{
	struct bz_observer *observer = context->binder.observer;
	int64_t start = observer ? bz_nanoseconds() : 0;
	struct braze_error *error =
		context->queue->run(context->queue, &context->binder, placement);

	if (!error && observer && observer->job_ended)
		observer->job_ended(observer, start, bz_nanoseconds(), *placement);
	return error;
}

static struct braze_error *produce(struct context *context,
				   const struct braze_placement **placement)
{
	const struct bz_call *call = context->binder.call;
	struct bz_gpu_place place = bz_gpu_place_of(context->runner->loaded->device, call->stream);
	struct braze_error *error = NULL;
	size_t bound = 0;

	for (; bound < bz_output_count(context->runner->executable) && !error; bound++)
		error = bind_output(&context->binder, &place, bound);
	if (!error)
		error = run_job(context, placement);
	while (bound--) {
		enum bz_wish wish = bz_wish_of(call, bound);

		if (wish == BZ_WISH_NONE || (error && wish == BZ_WISH_NEW))
			bz_tensor_free(&place, &call->outputs[bound]);
	}
	return error;
}

/* A node's workers have their own workspace. */
static void plan(const struct context *context)
{
	const struct bz_binder *binder = &context->binder;
	size_t bytes = binder->parameters[bz_summary_of(binder->executable)->workspace_bytes];

	for (size_t i = 0; i < bz_output_count(binder->executable); i++)
		binder->call->outputs[i] =
			bz_port_tensor(binder, bz_output_port(binder->executable, i));
	*binder->call->plan =
		bytes && context->runner->loaded->device->backend ? bytes + BZ_WORKSPACE_ALIGN : 0;
}

/* The sizes are known, and have passed the guards. */
static struct braze_error *run_bound(struct context *context,
				     const struct braze_placement **placement)
{
	struct bz_runner *runner = context->runner, *specialised;
	struct bz_binder *binder = &context->binder;
	struct braze_error *error;

	context->bin = bz_histogram_find(runner->histogram, binder->parameters, context->bin);
	if (context->bin && !binder->call->plan)
		atomic_fetch_add_explicit(&context->bin->runs, 1, memory_order_relaxed);
	specialised = context->bin ? atomic_load(&context->bin->specialised) : NULL;
	if (specialised)
		return bz_runner_run(specialised, binder->call, placement);
	if (binder->call->plan) {
		plan(context);
		return NULL;
	}
	error = bz_bind_memory(binder);
	if (error)
		return error;
	/* A host program learns the sizes of its outputs as it goes, and allocates them itself. */
	return (bz_has_host_program(runner->executable) ? run_job : produce)(context, placement);
}

struct braze_error *bz_runner_run(struct bz_runner *runner, const struct bz_call *call,
				  const struct braze_placement **placement)
{
	const struct braze_placement *where = *placement;
	struct braze_error *error = NULL;
	struct context *context = take_context(runner, &error);

	if (!context)
		return error;
	context->binder.observer =
		runner->observed_thread == pthread_self() ? runner->observer : NULL;
	error = bz_bind_sizes(&context->binder, call) ?: run_bound(context, &where);
	return_context(context);
	if (!error)
		*placement = where;
	return error;
}

static void release_runner(void *object)
{
	struct bz_runner *runner = object;
	struct context *context;

	while ((context = bz_free_list_take(&runner->idle_contexts)))
		free_context(context);
}

struct bz_runner *bz_runner_new(struct bz_arena *arena, const struct bz_program *program,
				const struct bz_executable *executable, struct bz_loaded *loaded)
{
	struct bz_runner *runner = bz_new(arena, struct bz_runner);
	struct braze_error *error = NULL;
	struct context *context;

	*runner = (struct bz_runner){ executable, loaded, bz_histogram_new(arena, executable),
				      .program = program };
	bz_arena_defer(arena, release_runner, runner);

	/* A device that will give no queue should fail the load, not the first run. */
	context = take_context(runner, &error);
	if (context)
		return_context(context);
	bz_raise_if(error);
	return runner;
}
