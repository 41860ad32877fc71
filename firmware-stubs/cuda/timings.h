/* SPDX-License-Identifier: MIT */
/*
 * How long dispatches take. A launched graph cannot be cut short, so a slice of a job has to be
 * measured out beforehand. Once the times are settled, so are the slices, and their graphs recur.
 */
#ifndef BZ_FIRMWARE_CUDA_TIMINGS_H
#define BZ_FIRMWARE_CUDA_TIMINGS_H

#include "firmware-stubs/engine.h"

struct bz_timing {
	uint64_t key;
	int64_t ns;
	unsigned int samples;
};

/* A zeroed one is empty. Free `slots` when done. */
struct bz_timings {
	struct bz_timing *slots;
	size_t count;
};

/* Of dispatches with the same kernel and sizes. Valid until the next call; NULL without memory. */
struct bz_timing *bz_timing_of(struct bz_timings *timings, const struct bz_dispatch *dispatch);

/* The first launch also pays for loading code and for cold caches. */
static inline bool bz_timing_is_settled(const struct bz_timing *timing)
{
	return timing->samples >= 2;
}

static inline void bz_timing_add(struct bz_timing *timing, int64_t ns)
{
	timing->ns = timing->samples++ ? BZ_MIN(timing->ns, ns) : ns;
}

#endif
