// SPDX-License-Identifier: MIT
#include <braze/state.h>

#include <stdlib.h>
#include <string.h>

#include "api/model.h"
#include "base/state_ports.h"
#include "base/text.h"
#include "firmware-stubs/cuda/backend.h"
#include "runtime/output.h"

/* Positions of a new cache. The room doubles from there. */
#define FIRST_ROOM 64

struct kept {
	const struct braze_port *input, *output;
	struct braze_tensor tensor; /* without data before the first run */
	struct braze_tensor length; /* a cache's marker; for any other tensor it has no name */
};

struct braze_state {
	struct bz_arena arena;
	struct braze_model *model;
	int gpu; /* whose memory it uses, or -1 */
	size_t output_count;
	BZ_VEC(struct kept) kept; /* in the order of the model's last outputs */
	bool has_run;
};

struct step {
	struct braze_state *state;
	const struct braze_tensor *given;
	size_t given_count;
	struct bz_arena scratch;
	BZ_VEC(struct braze_tensor) inputs;
	struct braze_tensor *outputs; /* all of the model's */
};

static const char *after_prefix(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) ? NULL : name + strlen(prefix);
}

static void find_kept(void *context)
{
	struct braze_state *state = context;
	const struct braze_model *model = state->model;

	for (state->output_count = model->output_count; state->output_count;
	     state->output_count--) {
		const char *name = braze_model_output(model, state->output_count - 1)->name;

		if (!after_prefix(name, BZ_STATE_ADDED) && !after_prefix(name, BZ_STATE_NEXT))
			break;
	}
	if (state->output_count == model->output_count)
		bz_raise(BRAZE_ERROR_ARGUMENT, "the model was loaded without the option `state`");
	for (size_t i = state->output_count; i < model->output_count; i++) {
		struct kept kept = { .output = braze_model_output(model, i) };
		const char *cache = after_prefix(kept.output->name, BZ_STATE_ADDED);

		kept.input = bz_model_input_named(
			model, cache ?: after_prefix(kept.output->name, BZ_STATE_NEXT));
		if (!kept.input || (cache && (!kept.input->rank || !kept.output->rank)))
			bz_raise(BRAZE_ERROR_MODEL, "output %s has no input to go to",
				 kept.output->name);
		if (cache)
			kept.length = (struct braze_tensor){ bz_format(&state->arena,
								       BZ_STATE_LENGTH "%s", cache),
							     .dtype = BRAZE_BOOL, .rank = 2 };
		bz_vec_push(&state->arena, &state->kept, kept);
	}
}

struct braze_error *braze_state_new(struct braze_model *model, struct braze_state **state)
{
	struct braze_error *error;

	*state = calloc(1, sizeof(**state));
	if (!*state)
		return bz_error_no_memory();
	(*state)->model = model;
	/* A script keeps its tensors in the host's memory. */
	(*state)->gpu = model->executable && !bz_has_script(model->executable) ?
				model->site.gpu_ordinal :
				-1;
	error = bz_try(find_kept, *state);
	if (error) {
		braze_state_free(*state);
		*state = NULL;
	}
	return error;
}

static void drop(const struct braze_state *state, struct braze_tensor *tensor)
{
	if (!(tensor->flags & BRAZE_TENSOR_ON_GPU))
		braze_output_free(tensor->data);
	else if (tensor->data)
		bz_cuda_free(state->gpu, NULL, tensor->data);
	tensor->data = NULL;
}

static void drop_kept(struct braze_state *state)
{
	bz_vec_each(kept, &state->kept)
		drop(state, &kept->tensor);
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
		length = BZ_MAX(length, kept->length.shape[0]);
	return length;
}

/* Returns -1 if no given input has a size of that name. The run checks that they agree. */
static int64_t given_size(const struct step *step, struct braze_dim dim)
{
	for (size_t i = 0; dim.name && i < step->given_count; i++) {
		const struct braze_tensor *tensor = &step->given[i];
		const struct braze_port *port =
			bz_model_input_named(step->state->model, tensor->name);

		for (int axis = 0; port && axis < BZ_MIN(port->rank, tensor->rank); axis++)
			if (port->dims[axis].name && !strcmp(port->dims[axis].name, dim.name))
				return BZ_MAX(BZ_MIN(tensor->shape[axis], BZ_MAX_SIZE), 0);
	}
	return dim.size;
}

static int64_t size_of(const struct step *step, struct braze_dim dim)
{
	return BZ_MAX(given_size(step, dim), 0);
}

static size_t bytes_of(const struct braze_tensor *tensor)
{
	size_t bytes = braze_dtype_size(tensor->dtype);

	for (int axis = 0; axis < tensor->rank; axis++)
		if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
			bz_raise_error(bz_error_no_memory());
	return bytes;
}

static void *host_memory(size_t bytes)
{
	void *data = bz_output_alloc(bytes);

	if (!data)
		bz_raise_error(bz_error_no_memory());
	return data;
}

static void start(const struct step *step, struct kept *kept)
{
	struct braze_tensor *tensor = &kept->tensor;

	*tensor = (struct braze_tensor){ kept->input->name, .dtype = kept->input->dtype,
					 .rank = kept->input->rank };
	for (int axis = 0; axis < tensor->rank; axis++)
		tensor->shape[axis] = size_of(step, kept->input->dims[axis]);
	tensor->data = memset(host_memory(bytes_of(tensor)), 0, bytes_of(tensor));
}

/* Returns a copy of the part of @kept that is in use, in memory that has the shape of @room. */
static struct braze_tensor copy_kept(const struct braze_state *state, const struct kept *kept,
				     struct braze_tensor room)
{
	struct braze_tensor used = kept->tensor;
	struct braze_error *error;

	if (kept->length.name)
		used.shape[0] = kept->length.shape[0];
	if (state->gpu < 0) {
		room.data = memcpy(host_memory(bytes_of(&room)), used.data, bytes_of(&used));
		return room;
	}
	room.flags = BRAZE_TENSOR_ON_GPU;
	bz_raise_if(bz_cuda_allocate(state->model->site.gpu, NULL, bytes_of(&room), &room.data));
	error = bz_cuda_copy(state->gpu, NULL,
			     (struct bz_buffer){ room.data, bytes_of(&used), true }, used.data);
	if (error)
		drop(state, &room);
	bz_raise_if(error);
	return room;
}

/* Pages that are never written cost nothing on a host, and doubling makes moves rare. */
static void make_room(const struct braze_state *state, struct kept *kept, int64_t needed)
{
	struct braze_tensor grown = kept->tensor;

	grown.shape[0] = BZ_MAX(2 * needed, FIRST_ROOM);
	grown = copy_kept(state, kept, grown);
	drop(state, &kept->tensor);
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

		to->tensor = copy_kept(f->original, from, from->tensor);
		to->length.shape[0] = from->length.shape[0];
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

static void gather_inputs(struct step *step)
{
	struct braze_state *state = step->state;

	for (size_t i = 0; i < step->given_count; i++) {
		if (!step->given[i].name)
			bz_raise(BRAZE_ERROR_ARGUMENT, "input %zu has no name, which a state needs",
				 i);
		bz_vec_push(&step->scratch, &step->inputs, step->given[i]);
	}
	bz_vec_each(kept, &state->kept) {
		if (!state->has_run)
			start(step, kept);
		if (kept->length.name) {
			int64_t needed =
				kept->length.shape[0] + size_of(step, kept->output->dims[0]);

			if (needed > kept->tensor.shape[0])
				make_room(state, kept, needed);
			bz_vec_push(&step->scratch, &step->inputs, kept->length);
		}
		bz_vec_push(&step->scratch, &step->inputs, kept->tensor);
	}
}

static void download(const struct braze_state *state, struct braze_tensor *output)
{
	struct braze_tensor on_gpu = *output;
	struct braze_error *error;

	output->data = host_memory(bytes_of(output));
	output->flags = 0;
	error = bz_cuda_copy(state->gpu, NULL,
			     (struct bz_buffer){ output->data, bytes_of(output), false },
			     on_gpu.data);
	drop(state, &on_gpu);
	bz_raise_if(error);
}

/*
 * A merged decoder computes its cross-attention cache once. In later runs it gives a tensor with a
 * batch of zero in its place, which no run could take, to say that the cache stays as it is.
 */
static bool is_placeholder(const struct step *step, const struct kept *kept,
			   const struct braze_tensor *output)
{
	for (int axis = 0; axis < BZ_MIN(output->rank, kept->input->rank); axis++)
		if (!output->shape[axis] && given_size(step, kept->input->dims[axis]) > 0)
			return true;
	return false;
}

static void take_step(void *context)
{
	struct step *step = context;
	struct braze_state *state = step->state;
	size_t count = state->model->output_count;
	struct braze_tensor *outputs = bz_new_array(&step->scratch, struct braze_tensor, count);

	gather_inputs(step);
	bz_raise_if(bz_model_run(state->model,
				 &(struct bz_call){ step->inputs.items, step->inputs.count, outputs,
						    state->gpu >= 0, NULL },
				 count));
	step->outputs = outputs;
	for (size_t i = 0; state->gpu >= 0 && i < state->output_count; i++)
		download(state, &outputs[i]);

	/* Nothing fails from here on. */
	outputs += state->output_count;
	bz_vec_each(kept, &state->kept) {
		if (kept->length.name) {
			kept->length.shape[0] += outputs->shape[0];
			drop(state, outputs++);
		} else if (is_placeholder(step, kept, outputs)) {
			drop(state, outputs++);
		} else {
			drop(state, &kept->tensor);
			kept->tensor = *outputs++;
			kept->tensor.name = kept->input->name;
		}
	}
	state->has_run = true;
}

struct braze_error *braze_state_run(struct braze_state *state, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count)
{
	struct step step = { state, inputs, .given_count = input_count };
	struct braze_error *error;

	if (output_count != state->output_count)
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "the state leaves %zu outputs, not %zu",
				    state->output_count, output_count);
	error = bz_try(take_step, &step);
	for (size_t i = 0; error && step.outputs && i < state->model->output_count; i++)
		drop(state, &step.outputs[i]);
	for (size_t i = 0; !error && i < output_count; i++)
		outputs[i] = step.outputs[i];
	/* The next attempt may have another batch size. */
	if (!state->has_run)
		drop_kept(state);
	bz_arena_release(&step.scratch);
	return error;
}
