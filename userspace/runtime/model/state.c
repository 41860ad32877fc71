// SPDX-License-Identifier: MIT
/* Makes, copies and frees states. */
#include "runtime/model/state.h"

#include <stdlib.h>

static void set_up(void *context)
{
	struct braze_state *state = context;
	const struct bz_ports *ports = &state->model->ports;

	if (!ports->kept.count)
		bz_raise(BRAZE_ERROR_ARGUMENT, "the model was loaded without the option `state`");
	bz_vec_each(port, &ports->kept) {
		bz_vec_push(&state->arena, &state->kept, (struct bz_kept_tensor){ .port = port });
		state->caches.count += bz_is_cache(port) && !port->room_axis;
	}
	state->output_count = ports->output_count - ports->kept.count;
	state->caches.items = bz_new_array(&state->arena, struct bz_kv_cache, ports->cache_count);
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

void braze_state_reset(struct braze_state *state)
{
	bz_vec_each(kept, &state->kept) {
		bz_tensor_free(&state->place, &kept->tensor);
		*kept = (struct bz_kept_tensor){ .port = kept->port };
	}
	if (state->caches.replica)
		state->caches.replica->free(state->caches.replica);
	state->caches.replica = NULL;
}

void braze_state_free(struct braze_state *state)
{
	if (!state)
		return;
	braze_state_reset(state);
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

void bz_state_copy(const struct braze_state *state, struct bz_kept_tensor *to,
		   const struct bz_kept_tensor *from, bool on_gpu, int64_t capacity)
{
	*to = bz_kept_like(from->port, bz_kept_shown(from), capacity);
	to->tensor.flags = on_gpu ? BRAZE_TENSOR_ON_GPU : 0;
	bz_kept_allocate(&state->place, to);
	bz_strided_copy(&state->place, bz_kept_view(to), bz_kept_view(from));
}

struct forking {
	const struct braze_state *original;
	struct braze_state *copy;
};

static void copy_tensors(void *context)
{
	const struct forking *f = context;

	for (size_t i = 0; i < f->copy->kept.count; i++) {
		const struct bz_kept_tensor *from = &f->original->kept.items[i];

		if (from->tensor.data)
			bz_state_copy(f->copy, &f->copy->kept.items[i], from,
				      bz_is_on_gpu(&from->tensor), bz_kept_capacity(from));
	}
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
