// SPDX-License-Identifier: MIT
#include "runtime/tally.h"

#include <stdlib.h>
#include <string.h>

static void release(void *object)
{
	struct bz_tally *tally = object;

	for (size_t i = 0; i < BZ_TALLY_ENTRIES; i++)
		free(tally->entries[i]);
}

struct bz_tally *bz_tally_new(struct bz_arena *arena, size_t symbol_count)
{
	struct bz_tally *tally = bz_new(arena, struct bz_tally);

	tally->symbol_count = symbol_count;
	bz_arena_defer(arena, release, tally);
	return tally;
}

/* Another thread may have filled the place first, with other sizes. */
static struct bz_tally_entry *claim(_Atomic(struct bz_tally_entry *) *place, const int64_t *symbols,
				    size_t bytes)
{
	struct bz_tally_entry *fresh = calloc(1, sizeof(*fresh) + bytes), *held = NULL;

	if (!fresh)
		return NULL;
	memcpy(fresh->symbols, symbols, bytes);
	if (atomic_compare_exchange_strong(place, &held, fresh))
		return fresh;
	free(fresh);
	return held;
}

struct bz_tally_entry *bz_tally_count(struct bz_tally *tally, const int64_t *symbols,
				      struct bz_tally_entry *likely)
{
	size_t bytes = tally->symbol_count * sizeof(*symbols);
	struct bz_tally_entry *entry = likely;

	for (size_t i = 0; !entry || memcmp(entry->symbols, symbols, bytes) != 0; i++) {
		if (i == BZ_TALLY_ENTRIES)
			return NULL;
		entry = atomic_load(&tally->entries[i]) ?:
							  claim(&tally->entries[i], symbols, bytes);
		if (!entry)
			return NULL;
	}
	atomic_fetch_add_explicit(&entry->runs, 1, memory_order_relaxed);
	return entry;
}
