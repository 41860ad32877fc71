/* SPDX-License-Identifier: MIT */
/* A state: the tensors that one sequence carries from run to run, a decoder's KV cache above all.
 */
#ifndef BZ_RUNTIME_MODEL_STATE_H
#define BZ_RUNTIME_MODEL_STATE_H

#include <braze/state.h>

#include "runtime/model/kept.h"
#include "runtime/model/model.h"

struct braze_state {
	struct bz_arena arena;
	struct braze_model *model;
	struct bz_gpu_place place; /* On a GPU, the default stream puts its work in order. */
	size_t output_count;
	BZ_VEC(struct bz_kept_tensor)
	kept;			    /* Each has no data until it is set, or a run starts it. */
	struct bz_kv_caches caches; /* These are the caches whose growing axis is first. */
};

static inline bool bz_state_is_on_gpu(const struct braze_state *state)
{
	return state->place.ordinal >= 0;
}

/* Makes the empty @to a copy of @from, @on_gpu or not, and with that @capacity. Raises. */
void bz_state_copy(const struct braze_state *state, struct bz_kept_tensor *to,
		   const struct bz_kept_tensor *from, bool on_gpu, int64_t capacity);

#endif
