/* SPDX-License-Identifier: MIT */
/* A script's tensors. Slots share memory, and never change what another can see. All may raise. */
#ifndef BZ_RUNTIME_SLOT_H
#define BZ_RUNTIME_SLOT_H

#include <braze/braze.h>

/* A zeroed one is empty. */
struct bz_slot {
	struct braze_tensor tensor;
	struct bz_share *share; /* NULL if the memory is the caller's */
};

void bz_slot_clear(struct bz_slot *slot);

/* Takes over the data of @output, and leaves NULL there. */
void bz_slot_adopt(struct bz_slot *slot, struct braze_tensor *output);

void bz_slot_move(struct bz_slot *to, const struct bz_slot *from);
void bz_slot_set_integer(struct bz_slot *slot, int64_t value);

/* The one element of a bool[] or an int64[]. */
int64_t bz_slot_scalar(const struct bz_slot *slot, enum braze_dtype dtype);

/* Adds @row along the first axis. The first row sets the other sizes; false if a later differs. */
bool bz_slot_append(struct bz_slot *stack, const struct bz_slot *row);

/* The tensor, with data for braze_output_free() that nothing else was given. */
struct braze_tensor bz_slot_give(struct bz_slot *slot);

#endif
