// SPDX-License-Identifier: MIT
#include "base/vec.h"

#include <string.h>

void *bz_vec_reserve(struct bz_arena *arena, void *items, size_t *capacity, size_t needed,
		     size_t size)
{
	size_t grown = BZ_MAX(needed, BZ_MAX(2 * *capacity, 4));
	void *larger;

	if (items && needed <= *capacity)
		return items;
	larger = bz_alloc(arena, grown, size);
	if (items)
		memcpy(larger, items, *capacity * size);
	*capacity = grown;
	return larger;
}
