// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/timings.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

#define SLOTS 16384

static uint64_t key_of(const struct bz_dispatch *dispatch)
{
	uint64_t parts[] = { dispatch->kernel, dispatch->tasks,
			     bz_hash(dispatch->sizes, dispatch->size_count * sizeof(int64_t)) };

	return bz_hash(parts, sizeof(parts)) ?: 1;
}

struct bz_timing *bz_timing_of(struct bz_timings *timings, const struct bz_dispatch *dispatch)
{
	uint64_t key = key_of(dispatch);
	size_t index = key % SLOTS;

	if (!timings->slots)
		timings->slots = calloc(SLOTS, sizeof(*timings->slots));
	if (!timings->slots)
		return NULL;
	/* Those that still matter are soon measured again. */
	if (timings->count == SLOTS / 2) {
		memset(timings->slots, 0, SLOTS * sizeof(*timings->slots));
		timings->count = 0;
	}
	while (timings->slots[index].key && timings->slots[index].key != key)
		index = (index + 1) % SLOTS;
	timings->count += !timings->slots[index].key;
	timings->slots[index].key = key;
	return &timings->slots[index];
}
