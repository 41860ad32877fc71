/* SPDX-License-Identifier: MIT */
/*
 * A host program's tensors, in the host's memory or a GPU's. Slots share memory, and never change
 * what another can see. All but clearing may raise.
 */
#ifndef BZ_RUNTIME_EXECUTOR_SLOT_H
#define BZ_RUNTIME_EXECUTOR_SLOT_H

#include "runtime/device/tensor.h"

/* A zeroed one is empty. */
struct bz_slot {
	struct braze_tensor tensor;
	struct bz_share *share; /* It is NULL if the memory is the caller's. */
};

void bz_slot_clear(const struct bz_gpu_place *place, struct bz_slot *slot);

/* Takes over the data of @output, and leaves NULL there. */
void bz_slot_adopt(const struct bz_gpu_place *place, struct bz_slot *slot,
		   struct braze_tensor *output);

void bz_slot_move(const struct bz_gpu_place *place, struct bz_slot *to, const struct bz_slot *from);
void bz_slot_set_integer(const struct bz_gpu_place *place, struct bz_slot *slot, int64_t value);

/* Returns the one element of a bool[] or an int64[]. */
int64_t bz_slot_scalar(const struct bz_gpu_place *place, const struct bz_slot *slot,
		       enum braze_dtype dtype);

/* Adds @row along the first axis. The first row sets the other sizes; false if a later differs. */
bool bz_slot_append(const struct bz_gpu_place *place, struct bz_slot *stack,
		    const struct bz_slot *row);

/* Returns the tensor, @on_gpu or not, with data that nothing else was given. */
struct braze_tensor bz_slot_give(const struct bz_gpu_place *place, struct bz_slot *slot,
				 bool on_gpu);

#endif
