// SPDX-License-Identifier: MIT
#include "api/pins.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Of a pinned input. */
#define MAX_ELEMENTS 1024

/* A model compiled for one set of values. */
struct bz_pinned {
	struct bz_arena arena;
	struct bz_onnx_source onnx;
	struct braze_model *model;
};

/* Which of the named sizes a model is compiled for, in the order of trying. */
enum fixing {
	FIX_NONE,
	FIX_ONES,
	FIX_ALL,
};

struct run {
	struct braze_model *model;
	const struct bz_call *call;
	enum fixing fixing;
	bz_onnx_fixed_sizes sizes;
	struct bz_arena scratch;
	struct bz_pinned *unkept; /* to free afterwards */
};

static void free_pinned(struct bz_pinned *pinned)
{
	if (!pinned)
		return;
	braze_model_free(pinned->model);
	bz_arena_release(&pinned->arena);
	free(pinned);
}

static void release_pinning(void *object)
{
	struct bz_pinning *pinning = object;

	for (size_t i = 0; i < BZ_MOST_PINNED; i++)
		free_pinned(pinning->kept[i]);
}

static const char *copy_of(struct bz_arena *arena, const char *text)
{
	return text ? bz_strdup(arena, text) : NULL;
}

void bz_pinning_start(struct braze_model *model, const struct bz_onnx_source *onnx,
		      const struct braze_options *options, struct braze_error *lack)
{
	struct bz_arena *arena = &model->arena;
	struct bz_pinning *pinning;

	bz_arena_keep_error(arena, lack);
	pinning = model->pinning = bz_new(arena, struct bz_pinning);
	bz_arena_defer(arena, release_pinning, pinning);
	pinning->onnx = onnx;
	pinning->options = *options;
	pinning->options.size = sizeof(*options);
	pinning->options.device = copy_of(arena, options->device);
	pinning->options.fusion = copy_of(arena, options->fusion);
	pinning->options.priority = copy_of(arena, options->priority);
	pinning->options.state = copy_of(arena, options->state);
	if (!lack)
		return;
	pinning->wants_sizes = bz_error_wants_sizes(lack);
	pinning->reason = braze_error_message(lack);
	model->ports = onnx->ports.items;
	model->input_count = onnx->input_count;
	model->output_count = onnx->ports.count - onnx->input_count;
}

static const char *name_of(const struct braze_model *model, const struct bz_call *call,
			   size_t index)
{
	return call->inputs[index].name		  ?:
		       index < model->input_count ? model->ports[index].name :
						    "";
}

static const struct braze_tensor *given(const struct braze_model *model, const struct bz_call *call,
					const char *name)
{
	for (size_t i = 0; i < call->input_count; i++)
		if (!strcmp(name_of(model, call, i), name))
			return &call->inputs[i];
	return NULL;
}

static bool needs_other_code(const struct braze_model *model, const struct bz_call *call)
{
	bz_vec_each(pin, &model->pinning->onnx->pins)
		if (given(model, call, pin->name))
			return true;
	return !model->executable;
}

static size_t checked_bytes(const char *name, const struct braze_tensor *x)
{
	int64_t count = x->rank == 1 ? x->shape[0] : 1;

	if (x->rank < 0 || x->rank > 1 || count < 0 || count > MAX_ELEMENTS ||
	    !braze_dtype_size(x->dtype) || (count && !x->data) || x->flags)
		bz_raise(
			BRAZE_ERROR_ARGUMENT,
			"%s: its value decides the model's code, so it must be a list of at most %d numbers in the host's memory",
			name, MAX_ELEMENTS);
	return (size_t)count * braze_dtype_size(x->dtype);
}

static bool agrees(const struct run *run, const struct bz_onnx_pin *pin)
{
	const struct braze_tensor *x = given(run->model, run->call, pin->name);
	const struct bz_tensor *y = &pin->tensor;
	size_t bytes;

	if (!x || !y->data)
		return !x && !y->data;
	bytes = checked_bytes(pin->name, x);
	return x->dtype == y->dtype && x->rank == y->rank &&
	       (!x->rank || x->shape[0] == y->dims[0]) &&
	       (!bytes || !memcmp(x->data, y->data, bytes));
}

/* In the order of the ports. Tensors of a wrong rank or size are for the run to refuse. */
static void choose_sizes(struct run *run)
{
	for (size_t i = 0; run->fixing != FIX_NONE && i < run->model->input_count; i++) {
		const struct braze_port *port = &run->model->ports[i];
		const struct braze_tensor *x = given(run->model, run->call, port->name);

		for (int axis = 0; x && x->rank == port->rank && axis < port->rank; axis++) {
			struct braze_dim size = { x->shape[axis], port->dims[axis].name };

			if (size.name && size.size >= 0 && size.size <= BZ_MAX_SIZE &&
			    (size.size == 1 || run->fixing == FIX_ALL))
				bz_vec_push(&run->scratch, &run->sizes, size);
		}
	}
}

static bool fits(const struct run *run, const struct bz_pinned *pinned)
{
	const bz_onnx_fixed_sizes *sizes = &pinned->onnx.sizes;

	if (sizes->count != run->sizes.count)
		return false;
	for (size_t i = 0; i < sizes->count; i++)
		if (sizes->items[i].size != run->sizes.items[i].size ||
		    strcmp(sizes->items[i].name, run->sizes.items[i].name) != 0)
			return false;
	bz_vec_each(pin, &pinned->onnx.pins)
		if (!agrees(run, pin))
			return false;
	return true;
}

static void give_values(const struct run *run, struct bz_pinned *pinned)
{
	bz_vec_each(pin, &pinned->onnx.pins) {
		const struct braze_tensor *x = given(run->model, run->call, pin->name);
		size_t bytes = x ? checked_bytes(pin->name, x) : 0;

		if (x)
			pin->tensor = (struct bz_tensor){ x->dtype,
							  x->rank,
							  { x->shape[0] },
							  bz_memdup(&pinned->arena,
								    bytes ? x->data : "", bytes) };
	}
}

/* With some values known, the import gets further, and may find that it needs more. */
static void compile(const struct run *run, struct bz_pinned *pinned)
{
	const struct bz_pinning *pinning = run->model->pinning;
	struct braze_error *error = NULL;
	size_t known;

	bz_weights_restore(run->model->weights);
	pinned->onnx = (struct bz_onnx_source){ pinning->onnx->file, .lasting = &pinned->arena,
						.external = pinning->onnx->external };
	bz_vec_each(pin, &pinning->onnx->pins)
		bz_vec_push(&pinned->arena, &pinned->onnx.pins, *pin);
	bz_vec_each(size, &run->sizes)
		bz_vec_push(&pinned->arena, &pinned->onnx.sizes, *size);
	do {
		braze_error_free(error);
		braze_model_free(pinned->model);
		pinned->model = NULL;
		give_values(run, pinned);
		known = pinned->onnx.pins.count;
		error = bz_model_from_onnx(&pinned->onnx, &pinning->options, &pinned->model);
	} while (pinned->onnx.pins.count > known);
	bz_raise_if(error);
}

static const struct bz_pinned *find_or_compile(struct run *run)
{
	struct bz_pinning *pinning = run->model->pinning;
	struct bz_pinned *pinned;
	size_t slot = 0;

	choose_sizes(run);
	if (run->fixing == FIX_ONES && !run->sizes.count) {
		run->fixing = FIX_ALL;
		choose_sizes(run);
	}
	for (; slot < BZ_MOST_PINNED && (pinned = atomic_load(&pinning->kept[slot])); slot++)
		if (fits(run, pinned))
			return pinned;
	pinned = run->unkept = calloc(1, sizeof(*pinned));
	if (!pinned)
		bz_raise_error(bz_error_no_memory());
	compile(run, pinned);
	for (; slot < BZ_MOST_PINNED && run->unkept; slot++)
		if (atomic_compare_exchange_strong(&pinning->kept[slot],
						   &(struct bz_pinned *){ NULL }, pinned))
			run->unkept = NULL;
	return pinned;
}

static bool is_pinned(const struct bz_pinned *pinned, const char *name)
{
	bz_vec_each(pin, &pinned->onnx.pins)
		if (!strcmp(pin->name, name))
			return true;
	return false;
}

static void run_pinned(void *context)
{
	struct run *run = context;
	const struct braze_model *model = run->model;
	const struct bz_pinned *pinned = find_or_compile(run);
	struct braze_tensor *rest =
		bz_new_array(&run->scratch, struct braze_tensor, run->call->input_count);
	struct bz_call call = *run->call;

	call.inputs = rest;
	call.input_count = 0;
	for (size_t i = 0; i < run->call->input_count; i++) {
		rest[call.input_count] = run->call->inputs[i];
		rest[call.input_count].name = name_of(model, run->call, i);
		call.input_count += !is_pinned(pinned, rest[call.input_count].name);
	}
	bz_raise_if(bz_model_run(pinned->model, &call, model->output_count));
	for (size_t i = 0; i < model->output_count; i++)
		call.outputs[i].name = braze_model_output(model, i)->name;
	atomic_store(&model->pinning->placement, braze_model_placement(pinned->model));
}

static struct braze_error *attempt(struct braze_model *model, const struct bz_call *call,
				   enum fixing fixing)
{
	struct run run = { model, call, .fixing = fixing };
	struct braze_error *error;

	if (fixing == FIX_NONE && !needs_other_code(model, call)) {
		error = bz_runner_run(model->runner, call);
		if (!error)
			atomic_store_explicit(&model->pinning->placement,
					      bz_runner_placement(model->runner),
					      memory_order_relaxed);
		return error;
	}
	error = bz_try(run_pinned, &run);
	free_pinned(run.unkept);
	bz_arena_release(&run.scratch);
	return error;
}

/* Consumes @first, the error that wants sizes. */
static struct braze_error *retry(struct braze_model *model, const struct bz_call *call,
				 struct braze_error *first)
{
	struct braze_error *error = attempt(model, call, FIX_ONES);

	if (bz_error_wants_sizes(error)) {
		braze_error_free(error);
		error = attempt(model, call, FIX_ALL);
	}
	/* If the model makes no sense at these sizes, a guard says so best. */
	if (error && braze_error_code(error) == BRAZE_ERROR_MODEL &&
	    braze_error_code(first) == BRAZE_ERROR_ARGUMENT) {
		braze_error_free(error);
		return first;
	}
	braze_error_free(first);
	return error;
}

struct braze_error *bz_pinning_run(struct braze_model *model, const struct bz_call *call)
{
	const struct bz_pinning *pinning = model->pinning;
	struct braze_error *error = attempt(model, call, pinning->wants_sizes ? FIX_ALL : FIX_NONE);

	/* A state's ports follow from which sizes are named. */
	if (!bz_error_wants_sizes(error) || pinning->wants_sizes || pinning->options.state)
		return error;
	return retry(model, call, error);
}
