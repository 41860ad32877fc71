// SPDX-License-Identifier: MIT
/*
 * Reads and changes a state between runs. Rows are rearranged in the host's memory, for on a GPU
 * each dense run of bytes would be a call of its own.
 */
#include "runtime/model/state.h"

#include <inttypes.h>

#include "runtime/job/tensor_check.h"

struct edit {
	const struct braze_state *state;
	const char *name;
	struct braze_tensor *tensor;
	const int64_t *rows;
	size_t row_count;

	struct bz_arena scratch;
	struct bz_kept_tensor *replacements;  /* These are parallel to the state's tensors. */
	struct bz_kept_tensor fetched, built; /* These are on the host. */
};

static struct braze_error *try_edit(void (*function)(void *), struct edit *e)
{
	struct braze_error *error = bz_try(function, e);

	for (size_t i = 0; e->replacements && i < e->state->kept.count; i++) {
		if (!error && e->replacements[i].port)
			BZ_SWAP(e->state->kept.items[i], e->replacements[i]);
		bz_tensor_free(&e->state->place, &e->replacements[i].tensor);
	}
	bz_tensor_free(&e->state->place, &e->fetched.tensor);
	bz_tensor_free(&e->state->place, &e->built.tensor);
	bz_arena_release(&e->scratch);
	return error;
}

static struct bz_kept_tensor *named(const struct braze_state *state, const char *name)
{
	bz_vec_each(kept, &state->kept)
		if (name && !strcmp(kept->port->input->name, name))
			return kept;
	bz_raise(BRAZE_ERROR_ARGUMENT, "the state keeps no input called %s", name ?: "(null)");
}

static struct bz_strided view_on_host(struct edit *e, const struct bz_kept_tensor *kept)
{
	if (!bz_is_on_gpu(&kept->tensor))
		return bz_kept_view(kept);
	bz_tensor_free(&e->state->place, &e->fetched.tensor);
	bz_state_copy(e->state, &e->fetched, kept, false, kept->length);
	return bz_kept_view(&e->fetched);
}

/* Returns a view of new memory for a tensor like @shown, which is to replace @kept. */
static struct bz_strided begin_replacement(struct edit *e, const struct bz_kept_tensor *kept,
					   struct braze_tensor shown, int64_t capacity)
{
	shown.flags = 0;
	e->built = bz_kept_like(kept->port, shown, capacity);
	bz_kept_allocate(&e->state->place, &e->built);
	return bz_kept_view(&e->built);
}

static void end_replacement(struct edit *e, const struct bz_kept_tensor *kept)
{
	struct bz_kept_tensor *replacement;

	e->replacements =
		e->replacements ?:
			bz_new_array(&e->scratch, struct bz_kept_tensor, e->state->kept.count);
	replacement = &e->replacements[kept - e->state->kept.items];
	if (bz_state_is_on_gpu(e->state))
		bz_state_copy(e->state, replacement, &e->built, true, bz_kept_capacity(&e->built));
	else
		BZ_SWAP(*replacement, e->built);
	bz_tensor_free(&e->state->place, &e->built.tensor);
}

static void get(void *context)
{
	struct edit *e = context;
	const struct bz_kept_tensor *kept = named(e->state, e->name);
	struct braze_tensor shown = bz_kept_shown(kept);
	struct bz_strided view;

	if (!kept->tensor.data)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: it has no shape yet, for the state has not run",
			 e->name);
	view = view_on_host(e, kept);
	shown.flags = 0;
	bz_raise_if(bz_tensor_allocate(&e->state->place, &shown, bz_tensor_bytes(&shown)));
	bz_strided_copy(&e->state->place, bz_strided_of(&shown), view);
	*e->tensor = shown;
}

struct braze_error *braze_state_get(const struct braze_state *state, const char *name,
				    struct braze_tensor *tensor)
{
	return try_edit(get, &(struct edit){ state, name, .tensor = tensor });
}

static void set(void *context)
{
	struct edit *e = context;
	const struct bz_kept_tensor *kept = named(e->state, e->name);
	const struct braze_tensor *given = e->tensor;

	bz_check_kept(kept->port, given);
	if (!given->data && bz_tensor_bytes(given))
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: the tensor has no data", e->name);
	bz_strided_copy(&e->state->place,
			begin_replacement(e, kept, *given, given->shape[kept->port->axis]),
			bz_strided_of(given));
	end_replacement(e, kept);
}

struct braze_error *braze_state_set(struct braze_state *state, const struct braze_tensor *tensor)
{
	struct braze_tensor given = *tensor;

	return try_edit(set, &(struct edit){ state, given.name, .tensor = &given });
}

static bool is_given(const struct bz_ports *ports, const char *size)
{
	for (const struct braze_port *port = ports->inputs;
	     port < ports->inputs + ports->input_count; port++)
		for (int axis = 0; !port->kept && axis < port->rank; axis++)
			if (port->dims[axis].name && !strcmp(port->dims[axis].name, size))
				return true;
	return false;
}

/* Returns the first axis whose size the caller's inputs give by name, or -1. */
static int first_given_axis(const struct bz_ports *ports, const struct bz_kept_port *port)
{
	for (int axis = 0; axis < port->input->rank; axis++) {
		const char *size = port->input->dims[axis].name;

		if (size && is_given(ports, size))
			return axis;
	}
	return -1;
}

/* Returns -1 for a tensor that the whole batch shares. */
static int batch_axis(const struct bz_ports *ports, const struct bz_kept_port *port)
{
	int axis = first_given_axis(ports, port);

	if (axis >= 0 || !port->input->rank || (bz_is_cache(port) && !port->axis))
		return axis;
	/* Beside a batch that has a name, a fixed size is no batch. */
	bz_vec_each(other, &ports->kept)
		if (!port->input->dims[0].name && first_given_axis(ports, other) >= 0)
			return -1;
	/* A recurrent layer's state is often [layers, batch, features]. */
	if (!port->input->dims[0].name && !bz_is_cache(port) && port->input->rank > 2)
		bz_raise(
			BRAZE_ERROR_ARGUMENT,
			"%s: no size that it shares with an input has a name, so its batch axis is unknown; read and set the tensor instead",
			port->input->name);
	return 0;
}

static void select_rows_of(struct edit *e, const struct bz_kept_tensor *kept, int axis)
{
	struct braze_tensor shown = bz_kept_shown(kept);
	int64_t batch = shown.shape[axis];
	struct bz_strided from, to;

	if (!kept->port->input->dims[axis].name && (int64_t)e->row_count != batch)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "%s: the model fixes its batch at %" PRId64 " rows, not %zu", shown.name,
			 batch, e->row_count);
	for (size_t i = 0; i < e->row_count; i++)
		if (e->rows[i] < 0 || e->rows[i] >= batch)
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "%s: there is no row %" PRId64 " in a batch of %" PRId64,
				 shown.name, e->rows[i], batch);
	shown.shape[axis] = (int64_t)e->row_count;
	from = view_on_host(e, kept);
	to = begin_replacement(e, kept, shown, bz_kept_capacity(kept));
	for (size_t i = 0; i < e->row_count; i++)
		bz_strided_copy(&e->state->place, bz_strided_narrow(to, axis, (int64_t)i, 1),
				bz_strided_narrow(from, axis, e->rows[i], 1));
	end_replacement(e, kept);
}

static void select_rows(void *context)
{
	struct edit *e = context;

	bz_vec_each(kept, &e->state->kept) {
		int axis = batch_axis(&e->state->model->ports, kept->port);

		if (axis >= 0 && kept->tensor.data)
			select_rows_of(e, kept, axis);
	}
	if (!e->replacements)
		bz_raise(BRAZE_ERROR_ARGUMENT, "the state holds no batch to select rows from");
}

struct braze_error *braze_state_select(struct braze_state *state, const int64_t *rows, size_t count)
{
	return try_edit(select_rows, &(struct edit){ state, .rows = rows, .row_count = count });
}

struct braze_error *braze_state_rewind(struct braze_state *state, int64_t length)
{
	int64_t now = braze_state_length(state);

	if (length < 0 || length > now)
		return bz_wrong_argument(
			"a state of %" PRId64 " positions cannot rewind to %" PRId64, now, length);
	bz_vec_each(kept, &state->kept) {
		const char *name = kept->port->input->name;

		if (!bz_is_cache(kept->port))
			return bz_wrong_argument(
				"%s: each run replaces it, so it cannot rewind; keep a fork instead",
				name);
		if (kept->length != now)
			return bz_wrong_argument("%s: it has %" PRId64
						 " positions where another cache has %" PRId64
						 ", so it cannot rewind",
						 name, kept->length, now);
	}
	bz_vec_each(kept, &state->kept) {
		kept->length = length;
		kept->unchanged = BZ_MIN(kept->unchanged, length);
	}
	return NULL;
}
