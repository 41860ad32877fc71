// SPDX-License-Identifier: MIT
#include "runtime/slot.h"

#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "runtime/output.h"
#include "runtime/program/damage.h"

struct bz_share {
	size_t holders;
	size_t capacity;
	void *data; /* NULL once given away */
};

static size_t byte_count(const struct braze_tensor *tensor)
{
	size_t bytes = bz_dtypes[tensor->dtype].size;

	for (int axis = 0; axis < tensor->rank; axis++)
		bytes *= (size_t)tensor->shape[axis];
	return bytes;
}

void bz_slot_clear(struct bz_slot *slot)
{
	if (slot->share && !--slot->share->holders) {
		braze_output_free(slot->share->data);
		free(slot->share);
	}
	*slot = (struct bz_slot){ 0 };
}

static void own(struct bz_slot *slot, struct braze_tensor tensor, size_t capacity)
{
	struct bz_share *share = malloc(sizeof(*share));

	if (!share) {
		braze_output_free(tensor.data);
		bz_raise_error(bz_error_no_memory());
	}
	*share = (struct bz_share){ 1, capacity, tensor.data };
	bz_slot_clear(slot);
	tensor.name = NULL;
	*slot = (struct bz_slot){ tensor, share };
}

/* With @capacity bytes, the first of which are @tensor's. */
static struct braze_tensor copy_of(struct braze_tensor tensor, size_t capacity)
{
	size_t bytes = byte_count(&tensor);
	void *data;

	bz_program_expect(tensor.data || !bytes, "script");
	data = bz_output_alloc(capacity);
	if (!data)
		bz_raise_error(bz_error_no_memory());
	if (bytes)
		memcpy(data, tensor.data, bytes);
	tensor.data = data;
	return tensor;
}

void bz_slot_adopt(struct bz_slot *slot, struct braze_tensor *output)
{
	struct braze_tensor tensor = *output;

	output->data = NULL;
	own(slot, tensor, byte_count(&tensor));
}

void bz_slot_move(struct bz_slot *to, const struct bz_slot *from)
{
	struct bz_slot moved = *from;

	if (moved.share)
		moved.share->holders++;
	bz_slot_clear(to);
	*to = moved;
}

void bz_slot_set_integer(struct bz_slot *slot, int64_t value)
{
	own(slot,
	    copy_of((struct braze_tensor){ .data = &value, .dtype = BRAZE_INT64 }, sizeof(value)),
	    sizeof(value));
}

int64_t bz_slot_scalar(const struct bz_slot *slot, enum braze_dtype dtype)
{
	int64_t value = 0;

	bz_program_expect(slot->tensor.dtype == dtype && !slot->tensor.rank && slot->tensor.data,
			  "script");
	memcpy(&value, slot->tensor.data, bz_dtypes[dtype].size);
	return value;
}

/* A stack's memory doubles as it grows. */
bool bz_slot_append(struct bz_slot *stack, const struct bz_slot *row)
{
	struct braze_tensor *all = &stack->tensor;
	size_t dims_size = (size_t)row->tensor.rank * sizeof(all->shape[0]);
	size_t used = byte_count(all), bytes = byte_count(&row->tensor);

	bz_program_expect(all->dtype == row->tensor.dtype && all->rank == row->tensor.rank + 1 &&
				  (row->tensor.data || !bytes),
			  "script");
	if (all->shape[0] && memcmp(all->shape + 1, row->tensor.shape, dims_size) != 0)
		return false;
	if (!stack->share || stack->share->holders > 1 || stack->share->capacity < used + bytes)
		own(stack, copy_of(*all, 2 * used + bytes), 2 * used + bytes);
	if (bytes)
		memcpy((char *)all->data + used, row->tensor.data, bytes);
	memcpy(all->shape + 1, row->tensor.shape, dims_size);
	all->shape[0]++;
	return true;
}

struct braze_tensor bz_slot_give(struct bz_slot *slot)
{
	if (!slot->share || !slot->share->data)
		return copy_of(slot->tensor, byte_count(&slot->tensor));
	slot->share->data = NULL;
	return slot->tensor;
}
