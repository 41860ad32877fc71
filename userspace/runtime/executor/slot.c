// SPDX-License-Identifier: MIT
#include "runtime/executor/slot.h"

#include <stdlib.h>

#include "runtime/program/damage.h"

struct bz_share {
	size_t holders;
	size_t capacity;
	bool is_given_away;
};

void bz_slot_clear(const struct bz_gpu_place *place, struct bz_slot *slot)
{
	if (slot->share && !--slot->share->holders) {
		if (!slot->share->is_given_away)
			bz_tensor_free(place, &slot->tensor);
		free(slot->share);
	}
	*slot = (struct bz_slot){ 0 };
}

static void own(const struct bz_gpu_place *place, struct bz_slot *slot, struct braze_tensor tensor,
		size_t capacity)
{
	struct bz_share *share = malloc(sizeof(*share));

	if (!share) {
		bz_tensor_free(place, &tensor);
		bz_raise_error(bz_error_no_memory());
	}
	*share = (struct bz_share){ 1, capacity, false };
	bz_slot_clear(place, slot);
	tensor.name = NULL;
	*slot = (struct bz_slot){ tensor, share };
}

static struct braze_tensor filled(const struct bz_slot *slot)
{
	bz_program_expect(slot->tensor.data || !bz_tensor_bytes(&slot->tensor), "host program");
	return slot->tensor;
}

void bz_slot_adopt(const struct bz_gpu_place *place, struct bz_slot *slot,
		   struct braze_tensor *output)
{
	struct braze_tensor tensor = *output;

	output->data = NULL;
	own(place, slot, tensor, bz_tensor_bytes(&tensor));
}

void bz_slot_move(const struct bz_gpu_place *place, struct bz_slot *to, const struct bz_slot *from)
{
	struct bz_slot moved = *from;

	if (moved.share)
		moved.share->holders++;
	bz_slot_clear(place, to);
	*to = moved;
}

void bz_slot_set_integer(const struct bz_gpu_place *place, struct bz_slot *slot, int64_t value)
{
	struct braze_tensor tensor = { .data = &value, .dtype = BRAZE_INT64 };

	own(place, slot, bz_tensor_clone(place, tensor, false, sizeof(value)), sizeof(value));
}

int64_t bz_slot_scalar(const struct bz_gpu_place *place, const struct bz_slot *slot,
		       enum braze_dtype dtype)
{
	int64_t value = 0;

	bz_program_expect(slot->tensor.dtype == dtype && !slot->tensor.rank && slot->tensor.data,
			  "host program");
	bz_raise_if(bz_buffer_copy(place, (struct bz_buffer){ .data = (char *)&value },
				   bz_tensor_buffer(&slot->tensor, bz_dtypes[dtype].size)));
	return value;
}

/* A stack's memory doubles as it grows, and is where its rows come from. */
bool bz_slot_append(const struct bz_gpu_place *place, struct bz_slot *stack,
		    const struct bz_slot *row)
{
	struct braze_tensor *all = &stack->tensor, added = filled(row);
	size_t dims_size = (size_t)added.rank * sizeof(all->shape[0]);
	size_t used = bz_tensor_bytes(all), bytes = bz_tensor_bytes(&added);

	bz_program_expect(all->dtype == added.dtype && all->rank == added.rank + 1, "host program");
	if (all->shape[0] && memcmp(all->shape + 1, added.shape, dims_size) != 0)
		return false;
	if (!stack->share || stack->share->holders > 1 || stack->share->capacity < used + bytes)
		own(place, stack,
		    bz_tensor_clone(place, filled(stack), bz_is_on_gpu(&added), 2 * used + bytes),
		    2 * used + bytes);
	bz_raise_if(bz_buffer_copy(place, bz_buffer_part(bz_tensor_buffer(all, 0), used, bytes),
				   bz_tensor_buffer(&added, bytes)));
	memcpy(all->shape + 1, added.shape, dims_size);
	all->shape[0]++;
	return true;
}

struct braze_tensor bz_slot_give(const struct bz_gpu_place *place, struct bz_slot *slot,
				 bool on_gpu)
{
	if (!slot->share || slot->share->is_given_away || bz_is_on_gpu(&slot->tensor) != on_gpu)
		return bz_tensor_clone(place, filled(slot), on_gpu, bz_tensor_bytes(&slot->tensor));
	slot->share->is_given_away = true;
	return slot->tensor;
}
