/* SPDX-License-Identifier: MIT */
/* One tensor that is kept from run to run, as the executable takes it. Everything here may raise.
 */
#ifndef BZ_RUNTIME_MODEL_KEPT_H
#define BZ_RUNTIME_MODEL_KEPT_H

#include "runtime/device/strided.h"
#include "runtime/model/ports.h"

struct bz_kept_tensor {
	const struct bz_kept_port *port;
	struct braze_tensor tensor; /* A cache has room to spare, perhaps on another axis. */

	/* The rest is for a cache. */
	int64_t length, added;	  /* So many positions are in use, and a run adds so many. */
	const int64_t *positions; /* A run may say here where each entry's new rows belong. */
	int64_t unchanged;	  /* So many positions are as the last run left them. */
};

typedef BZ_VEC(struct braze_tensor) bz_tensors;

static inline bool bz_is_cache(const struct bz_kept_port *port)
{
	return port->length_name;
}

/* Checks that @tensor, which is on the host, could be the input of @port. */
void bz_check_kept(const struct bz_kept_port *port, const struct braze_tensor *tensor);

/* Returns one with the shape and flags of @shown but no data. A cache has that @capacity. */
struct bz_kept_tensor bz_kept_like(const struct bz_kept_port *port, struct braze_tensor shown,
				   int64_t capacity);

void bz_kept_allocate(const struct bz_gpu_place *place, struct bz_kept_tensor *kept);

int64_t bz_kept_capacity(const struct bz_kept_tensor *kept);

/* These describe the part that is in use, with the axes as in the model's file. */
struct braze_tensor bz_kept_shown(const struct bz_kept_tensor *kept);
struct bz_strided bz_kept_view(const struct bz_kept_tensor *kept);

/* Adds the further inputs that the executable takes with a @cache, whose `added` is set. */
void bz_cache_add_inputs(struct bz_kept_tensor *cache, struct bz_arena *scratch,
			 bz_tensors *inputs);

/* Once a run has succeeded, this checks its `positions`, and then takes its rows into @cache. */
void bz_cache_check_positions(const struct bz_kept_tensor *cache);
void bz_cache_take_rows(const struct bz_gpu_place *place, struct bz_kept_tensor *cache);

#endif
