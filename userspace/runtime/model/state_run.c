// SPDX-License-Identifier: MIT
/* One run of a model with a state. */
#include "runtime/model/state.h"

#include "runtime/model/execute.h"

/* A new cache has at least so many positions. Its capacity grows by half from there. */
#define FIRST_CAPACITY 64

struct step {
	struct braze_state *state;
	const struct braze_tensor *given;
	size_t given_count;
	struct bz_arena scratch;
	BZ_VEC(struct bz_kept_tensor *) started;
	struct bz_kept_tensor grown; /* It is on its way to replace a full cache. */
	bz_tensors inputs;
	struct braze_tensor *results; /* These are the executable's outputs, once it has run. */
	struct braze_tensor *outputs; /* These are the caller's. */
};

static int64_t given_size(const struct step *step, struct braze_dim dim)
{
	return bz_given_size(&step->state->model->ports, step->given, step->given_count, dim);
}

static void start(struct step *step, struct bz_kept_tensor *kept)
{
	const struct braze_port *input = kept->port->input;
	struct braze_tensor shown = { .dtype = input->dtype, .rank = input->rank };

	for (int axis = 0; axis < shown.rank; axis++)
		shown.shape[axis] = BZ_MAX(given_size(step, input->dims[axis]), 0);
	if (bz_is_cache(kept->port))
		shown.shape[kept->port->axis] = 0;
	bz_vec_push(&step->scratch, &step->started, kept);
	*kept = bz_kept_like(kept->port, shown, 0);
	bz_kept_allocate(&step->state->place, kept);
	memset(kept->tensor.data, 0, bz_tensor_bytes(&kept->tensor));
}

/* Pages that are never written cost nothing on a host, and growing by a factor makes moves rare. */
static void reserve(struct step *step, struct bz_kept_tensor *cache, int64_t added)
{
	const struct braze_state *state = step->state;
	int64_t needed = cache->length + added;

	if (needed > bz_kept_capacity(cache)) {
		bz_state_copy(state, &step->grown, cache, bz_state_is_on_gpu(state),
			      BZ_MAX(needed + needed / 2, FIRST_CAPACITY));
		BZ_SWAP(*cache, step->grown);
		bz_tensor_free(&state->place, &step->grown.tensor);
	}
	cache->added = added;
}

static struct bz_kv_cache in_bytes(const struct bz_kept_tensor *cache)
{
	size_t row = bz_strided_of(&cache->tensor).axes[0].stride;

	return (struct bz_kv_cache){ cache->tensor.data, bz_tensor_bytes(&cache->tensor),
				     row * (size_t)cache->length, row * (size_t)cache->added,
				     row * (size_t)cache->unchanged };
}

/* The inputs are in the executable's own order as far as is known, for it finds names fastest so.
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
		if (!kept->tensor.data)
			start(step, kept);
		if (bz_is_cache(kept->port))
			reserve(step, kept, BZ_MAX(given_size(step, kept->port->added), 0));
		if (bz_is_cache(kept->port) && !kept->port->room_axis)
			*cache++ = in_bytes(kept);
		bz_vec_push(&step->scratch, &step->inputs, kept->tensor);
	}
	bz_vec_each(kept, &state->kept)
		if (bz_is_cache(kept->port))
			bz_cache_add_inputs(kept, &step->scratch, &step->inputs);
}

/*
 * A merged decoder computes its cross-attention cache once. In later runs it gives a tensor with a
 * batch of zero in its place, which no run could take, to say that the cache stays as it is.
 */
static bool is_placeholder(const struct step *step, const struct bz_kept_tensor *kept,
			   const struct braze_tensor *result)
{
	const struct braze_port *input = kept->port->input;

	for (int axis = 0; axis < BZ_MIN(result->rank, input->rank); axis++)
		if (!result->shape[axis] && given_size(step, input->dims[axis]) > 0)
			return true;
	return false;
}

static void keep(const struct step *step, struct bz_kept_tensor *kept, struct braze_tensor *result)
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
	struct bz_kept_tensor *kept = state->kept.items;

	for (const struct braze_port *port = ports->outputs;
	     port < ports->outputs + ports->output_count; port++) {
		if (port->kept && bz_is_cache(kept->port)) {
			if (!is_final)
				bz_cache_check_positions(kept);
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
	return state->model->ports.output_count - state->model->ports.cache_count;
}

/* Marks the results that the caller gets, so that a GPU's run brings them along in its one wait. */
static const bool *callers_results(struct step *step)
{
	const struct bz_ports *ports = &step->state->model->ports;
	bool *marks = bz_new_array(&step->scratch, bool, ports->output_count), *next = marks;
	const struct bz_kept_tensor *kept = step->state->kept.items;

	for (size_t i = 0; i < ports->output_count; i++)
		if (!ports->outputs[i].kept || !bz_is_cache(kept++->port))
			*next++ = !ports->outputs[i].kept;
	return marks;
}

static void take_step(void *context)
{
	struct step *step = context;
	struct braze_state *state = step->state;
	struct bz_call call = {
		.outputs = bz_new_array(&step->scratch, struct braze_tensor, result_count(state)),
		.on_stream = bz_state_is_on_gpu(state),
		.to_host = callers_results(step),
		.caches = &state->caches,
	};

	gather_inputs(step);
	call.inputs = step->inputs.items;
	call.input_count = step->inputs.count;
	bz_raise_if(bz_model_execute(state->model, &call));
	step->results = call.outputs;
	hand_over(step, false);
	bz_vec_each(kept, &state->kept)
		if (bz_is_cache(kept->port))
			bz_cache_take_rows(&state->place, kept);
	hand_over(step, true);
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
	for (size_t i = 0; error && i < step.started.count; i++)
		bz_tensor_free(&state->place, &step.started.items[i]->tensor);
	bz_tensor_free(&state->place, &step.grown.tensor);
	bz_arena_release(&step.scratch);
	return error;
}
