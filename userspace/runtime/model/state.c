// SPDX-License-Identifier: MIT
/* A state: the tensors that one sequence carries from run to run, a decoder's KV cache above all.
 */
#include <braze/state.h>

#include <stdlib.h>

#include "runtime/device/tensor.h"
#include "runtime/model/execute.h"

/* A new cache has at least so many positions. Its capacity doubles from there. */
#define FIRST_CAPACITY 64

struct kept {
	const struct bz_kept_port *port;
	struct braze_tensor tensor; /* It has no data before the first run. */
	int64_t length, added; /* A cache has so many positions in use, and a run adds so many. */
};

struct braze_state {
	struct bz_arena arena;
	struct braze_model *model;
	struct bz_gpu_place place; /* On a GPU, the default stream puts its work in order. */
	size_t output_count;
	BZ_VEC(struct kept) kept;
	struct bz_kv_caches caches;
	bool has_run;
};

struct step {
	struct braze_state *state;
	const struct braze_tensor *given;
	size_t given_count;
	struct bz_arena scratch;
	BZ_VEC(struct braze_tensor) inputs;
	struct braze_tensor *results; /* These are the executable's outputs, once it has run. */
	struct braze_tensor *outputs; /* These are the caller's. */
};

static bool is_cache(const struct kept *kept)
{
	return kept->port->length_name;
}

static bool is_on_gpu(const struct braze_state *state)
{
	return state->place.ordinal >= 0;
}

static void set_up(void *context)
{
	struct braze_state *state = context;
	const struct bz_ports *ports = &state->model->ports;

	if (!ports->kept.count)
		bz_raise(BRAZE_ERROR_ARGUMENT, "the model was loaded without the option `state`");
	bz_vec_each(port, &ports->kept)
		bz_vec_push(&state->arena, &state->kept, (struct kept){ .port = port });
	state->output_count = ports->output_count - ports->kept.count;
	state->caches.items = bz_new_array(&state->arena, struct bz_kv_cache, ports->cache_count);
	state->caches.count = ports->cache_count;
}

struct braze_error *braze_state_new(struct braze_model *model, struct braze_state **state)
{
	struct braze_error *error;

	*state = calloc(1, sizeof(**state));
	if (!*state)
		return bz_error_no_memory();
	(*state)->model = model;
	(*state)->place.ordinal = -1;
	if (model->site.device)
		(*state)->place = bz_gpu_place_of(model->site.device, NULL);
	error = bz_try(set_up, *state);
	if (error) {
		braze_state_free(*state);
		*state = NULL;
	}
	return error;
}

static void drop_kept(struct braze_state *state)
{
	bz_vec_each(kept, &state->kept)
		bz_tensor_free(&state->place, &kept->tensor);
	if (state->caches.replica)
		state->caches.replica->free(state->caches.replica);
	state->caches.replica = NULL;
}

void braze_state_free(struct braze_state *state)
{
	if (!state)
		return;
	drop_kept(state);
	bz_arena_release(&state->arena);
	free(state);
}

size_t braze_state_output_count(const struct braze_state *state)
{
	return state->output_count;
}

int64_t braze_state_length(const struct braze_state *state)
{
	int64_t length = 0;

	bz_vec_each(kept, &state->kept)
		length = BZ_MAX(length, kept->length);
	return length;
}

static int64_t given_size(const struct step *step, struct braze_dim dim)
{
	return bz_given_size(&step->state->model->ports, step->given, step->given_count, dim);
}

static void start(const struct step *step, struct kept *kept)
{
	const struct braze_port *input = kept->port->input;
	struct braze_tensor *tensor = &kept->tensor;

	*tensor = (struct braze_tensor){ input->name, .dtype = input->dtype, .rank = input->rank };
	for (int axis = 0; axis < tensor->rank; axis++)
		tensor->shape[axis] = BZ_MAX(given_size(step, input->dims[axis]), 0);
	if (is_cache(kept)) {
		bz_cache_shape(kept->port, tensor);
		tensor->shape[0] = 0;
	}
	bz_raise_if(bz_tensor_allocate(&step->state->place, tensor, bz_tensor_bytes(tensor)));
	memset(tensor->data, 0, bz_tensor_bytes(tensor));
}

static size_t bytes_of_rows(struct braze_tensor cache, int64_t rows)
{
	cache.shape[0] = rows;
	return bz_tensor_bytes(&cache);
}

/* Returns a copy of the part of @kept that is in use. A cache's copy has that @capacity. */
static struct braze_tensor copy_kept(const struct braze_state *state, const struct kept *kept,
				     int64_t capacity)
{
	struct braze_tensor copy = kept->tensor;

	if (!is_cache(kept))
		return bz_tensor_clone(&state->place, copy, is_on_gpu(state),
				       bz_tensor_bytes(&copy));
	copy.shape[0] = kept->length;
	copy = bz_tensor_clone(&state->place, copy, is_on_gpu(state),
			       bytes_of_rows(copy, capacity));
	copy.shape[0] = capacity;
	return copy;
}

/* Pages that are never written cost nothing on a host, and doubling makes moves rare. */
static void reserve(const struct braze_state *state, struct kept *kept)
{
	int64_t needed = kept->length + kept->added;
	struct braze_tensor grown;

	if (needed <= kept->tensor.shape[0])
		return;
	grown = copy_kept(state, kept, BZ_MAX(2 * needed, FIRST_CAPACITY));
	bz_tensor_free(&state->place, &kept->tensor);
	kept->tensor = grown;
}

struct forking {
	const struct braze_state *original;
	struct braze_state *copy;
};

static void copy_tensors(void *context)
{
	const struct forking *f = context;

	for (size_t i = 0; f->original->has_run && i < f->copy->kept.count; i++) {
		const struct kept *from = &f->original->kept.items[i];
		struct kept *to = &f->copy->kept.items[i];

		to->tensor = copy_kept(f->original, from, from->tensor.shape[0]);
		to->length = from->length;
	}
	f->copy->has_run = f->original->has_run;
}

struct braze_error *braze_state_fork(const struct braze_state *state, struct braze_state **copy)
{
	struct braze_error *error = braze_state_new(state->model, copy);

	error = error ?: bz_try(copy_tensors, &(struct forking){ state, *copy });
	if (error) {
		braze_state_free(*copy);
		*copy = NULL;
	}
	return error;
}

/* They are in the executable's own order, as far as that is known, for it finds names fastest so.
 */
static void gather_inputs(struct step *step)
{
	struct braze_state *state = step->state;
	struct bz_kv_cache *cache = state->caches.items;

	for (size_t i = 0; i < step->given_count; i++) {
		if (!step->given[i].name)
			bz_raise(BRAZE_ERROR_ARGUMENT, "input %zu has no name, which a state needs",
				 i);
		bz_require_input(&step->scratch, &state->model->ports, step->given[i].name);
		bz_vec_push(&step->scratch, &step->inputs, step->given[i]);
	}
	bz_vec_each(kept, &state->kept) {
		if (!state->has_run)
			start(step, kept);
		if (is_cache(kept)) {
			kept->added = BZ_MAX(given_size(step, kept->port->added), 0);
			reserve(state, kept);
			*cache++ = (struct bz_kv_cache){ kept->tensor.data,
							 bz_tensor_bytes(&kept->tensor),
							 bytes_of_rows(kept->tensor, kept->length),
							 bytes_of_rows(kept->tensor, kept->added) };
		}
		bz_vec_push(&step->scratch, &step->inputs, kept->tensor);
	}
	bz_vec_each(kept, &state->kept)
		if (is_cache(kept))
			bz_vec_push(&step->scratch, &step->inputs,
				    (struct braze_tensor){ kept->port->length_name, &kept->length,
							   .dtype = BRAZE_INT64 });
}

/*
 * A merged decoder computes its cross-attention cache once. In later runs it gives a tensor with a
 * batch of zero in its place, which no run could take, to say that the cache stays as it is.
 */
static bool is_placeholder(const struct step *step, const struct kept *kept,
			   const struct braze_tensor *result)
{
	const struct braze_port *input = kept->port->input;

	for (int axis = 0; axis < BZ_MIN(result->rank, input->rank); axis++)
		if (!result->shape[axis] && given_size(step, input->dims[axis]) > 0)
			return true;
	return false;
}

static void keep(const struct step *step, struct kept *kept, struct braze_tensor *result)
{
	if (is_placeholder(step, kept, result))
		return;
	bz_tensor_free(&step->state->place, &kept->tensor);
	kept->tensor = *result;
	kept->tensor.name = kept->port->input->name;
	result->data = NULL;
}

/* The first pass may fail, and brings the caller's outputs to the host. The second cannot. */
static void hand_over(struct step *step, bool is_final)
{
	const struct braze_state *state = step->state;
	const struct bz_ports *ports = &state->model->ports;
	struct braze_tensor *result = step->results, *output = step->outputs, copy;
	struct kept *kept = state->kept.items;

	for (const struct braze_port *port = ports->outputs;
	     port < ports->outputs + ports->output_count; port++) {
		if (port->kept && is_cache(kept)) {
			kept->length += is_final ? kept->added : 0;
			kept++;
			continue;
		}
		if (port->kept) {
			if (is_final)
				keep(step, kept, result);
			kept++;
		} else if (is_final) {
			*output = *result;
			output++->name = port->name;
			result->data = NULL;
		} else if (bz_is_on_gpu(result)) {
			copy = bz_tensor_clone(&state->place, *result, false,
					       bz_tensor_bytes(result));
			bz_tensor_free(&state->place, result);
			*result = copy;
		}
		result++;
	}
}

static size_t result_count(const struct braze_state *state)
{
	return state->model->ports.output_count - state->caches.count;
}

/* Marks the results that the caller gets, so that a GPU's run brings them along in its one wait. */
static const bool *callers_results(struct step *step)
{
	const struct bz_ports *ports = &step->state->model->ports;
	bool *marks = bz_new_array(&step->scratch, bool, ports->output_count), *next = marks;
	const struct kept *kept = step->state->kept.items;

	for (size_t i = 0; i < ports->output_count; i++)
		if (!ports->outputs[i].kept || !is_cache(kept++))
			*next++ = !ports->outputs[i].kept;
	return marks;
}

static void take_step(void *context)
{
	struct step *step = context;
	struct braze_state *state = step->state;
	struct bz_call call = {
		.outputs = bz_new_array(&step->scratch, struct braze_tensor, result_count(state)),
		.on_stream = is_on_gpu(state),
		.to_host = callers_results(step),
		.caches = &state->caches,
	};

	gather_inputs(step);
	call.inputs = step->inputs.items;
	call.input_count = step->inputs.count;
	bz_raise_if(bz_model_execute(state->model, &call));
	step->results = call.outputs;
	hand_over(step, false);
	hand_over(step, true);
	state->has_run = true;
}

struct braze_error *braze_state_run(struct braze_state *state, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count)
{
	struct step step = { state, inputs, input_count, .outputs = outputs };
	struct braze_error *error;

	if (output_count != state->output_count)
		return bz_wrong_argument("the state leaves %zu outputs, not %zu",
					 state->output_count, output_count);
	error = bz_try(take_step, &step);
	for (size_t i = 0; step.results && i < result_count(state); i++)
		bz_tensor_free(&state->place, &step.results[i]);
	/* The next attempt may have another batch size. */
	if (!state->has_run)
		drop_kept(state);
	bz_arena_release(&step.scratch);
	return error;
}
