// SPDX-License-Identifier: MIT
#include "runtime/model/kept.h"

#include <inttypes.h>

#include "runtime/job/tensor_check.h"

/* Returns where the model's @axis is among those of the executable's tensor. */
static int stored_axis(const struct bz_kept_port *port, int axis)
{
	if (!bz_is_cache(port) || port->room_axis == port->axis || axis > port->axis)
		return axis;
	return axis == port->axis ? 0 : axis + 1;
}

void bz_check_kept(const struct bz_kept_port *port, const struct braze_tensor *tensor)
{
	struct braze_tensor expected = { port->input->name, .dtype = port->input->dtype,
					 .rank = port->input->rank };

	if (tensor->rank != expected.rank)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: expected %d axes, got %d", expected.name,
			 expected.rank, tensor->rank);
	for (int axis = 0; axis < expected.rank; axis++)
		expected.shape[axis] = port->input->dims[axis].size;
	bz_raise_if(bz_check_output(&expected, tensor, false));
}

struct bz_kept_tensor bz_kept_like(const struct bz_kept_port *port, struct braze_tensor shown,
				   int64_t capacity)
{
	struct bz_kept_tensor kept = { port, .tensor = shown };

	kept.tensor.name = port->input->name;
	kept.tensor.data = NULL;
	if (!bz_is_cache(port))
		return kept;
	for (int axis = 0; axis < shown.rank; axis++)
		kept.tensor.shape[stored_axis(port, axis)] = shown.shape[axis];
	kept.length = shown.shape[port->axis];
	kept.tensor.shape[port->room_axis] = capacity;
	return kept;
}

void bz_kept_allocate(const struct bz_gpu_place *place, struct bz_kept_tensor *kept)
{
	bz_raise_if(bz_tensor_allocate(place, &kept->tensor, bz_tensor_bytes(&kept->tensor)));
}

int64_t bz_kept_capacity(const struct bz_kept_tensor *kept)
{
	return kept->tensor.shape[kept->port->room_axis];
}

struct braze_tensor bz_kept_shown(const struct bz_kept_tensor *kept)
{
	struct braze_tensor shown = kept->tensor;

	shown.data = NULL;
	for (int axis = 0; axis < shown.rank; axis++)
		shown.shape[axis] = kept->tensor.shape[stored_axis(kept->port, axis)];
	if (bz_is_cache(kept->port))
		shown.shape[kept->port->axis] = kept->length;
	return shown;
}

struct bz_strided bz_kept_view(const struct bz_kept_tensor *kept)
{
	struct bz_strided stored = bz_strided_of(&kept->tensor), view = stored;

	for (int axis = 0; axis < view.rank; axis++)
		view.axes[axis] = stored.axes[stored_axis(kept->port, axis)];
	if (bz_is_cache(kept->port))
		view.axes[kept->port->axis].size = (size_t)kept->length;
	return view;
}

static int64_t count_entries(const struct bz_kept_tensor *cache)
{
	return cache->tensor.shape[stored_axis(cache->port, 0)];
}

/* The layers of a decoder mostly share their positions. */
static const int64_t *add_positions(const struct bz_kept_tensor *cache, struct bz_arena *scratch,
				    bz_tensors *inputs)
{
	struct braze_tensor positions = { cache->port->positions_name, .dtype = BRAZE_INT64,
					  .rank = 2,
					  .shape = { count_entries(cache), cache->added } };

	bz_vec_each(input, inputs)
		if (input->name == positions.name)
			return input->data;
	positions.data = bz_alloc(scratch, bz_tensor_bytes(&positions), 1);
	bz_vec_push(scratch, inputs, positions);
	return positions.data;
}

void bz_cache_add_inputs(struct bz_kept_tensor *cache, struct bz_arena *scratch, bz_tensors *inputs)
{
	bz_vec_push(scratch, inputs,
		    (struct braze_tensor){ cache->port->length_name, &cache->length,
					   .dtype = BRAZE_INT64 });
	cache->positions =
		cache->port->positions_name ? add_positions(cache, scratch, inputs) : NULL;
}

/* A row that moved forward could land on one that has yet to move. */
void bz_cache_check_positions(const struct bz_kept_tensor *cache)
{
	for (int64_t i = 0; cache->positions && i < count_entries(cache) * cache->added; i++)
		if (cache->positions[i] < 0 ||
		    cache->positions[i] > cache->length + i % cache->added)
			bz_raise(BRAZE_ERROR_UNSUPPORTED,
				 "%s: a cache of %" PRId64
				 " positions cannot take a new row at %" PRId64,
				 cache->tensor.name, cache->length, cache->positions[i]);
}

void bz_cache_take_rows(const struct bz_gpu_place *place, struct bz_kept_tensor *cache)
{
	int64_t end = cache->length;
	int axis = cache->port->axis;

	cache->unchanged = cache->length += cache->added;
	for (int64_t i = 0; cache->positions && i < count_entries(cache) * cache->added; i++) {
		int64_t from = end + i % cache->added, to = cache->positions[i];
		struct bz_strided entry;

		if (to == from)
			continue;
		entry = bz_strided_narrow(bz_kept_view(cache), 0, i / cache->added, 1);
		bz_strided_copy(place, bz_strided_narrow(entry, axis, to, 1),
				bz_strided_narrow(entry, axis, from, 1));
		cache->unchanged = BZ_MIN(cache->unchanged, to);
	}
}
