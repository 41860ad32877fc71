/* SPDX-License-Identifier: MIT */
/* Counts the runs with each set of sizes. It takes no lock, so a fork can leave none held. */
#ifndef BZ_RUNTIME_TALLY_H
#define BZ_RUNTIME_TALLY_H

#include <stdatomic.h>

#include "base/arena.h"

/* Sizes that first come after this many others are not counted. */
#define BZ_TALLY_ENTRIES 256

struct bz_tally_entry {
	atomic_size_t runs;
	_Atomic(struct bz_runner *) specialised; /* for just these sizes, or NULL */
	int64_t symbols[];
};

/* Entries are filled from the first on, and stay. */
struct bz_tally {
	size_t symbol_count;
	_Atomic(struct bz_tally_entry *) entries[BZ_TALLY_ENTRIES];
};

/* It goes with @arena. Raises. */
struct bz_tally *bz_tally_new(struct bz_arena *arena, size_t symbol_count);

/* Counts one run. @likely is tried first, and may be NULL; so may the result, for want of room. */
struct bz_tally_entry *bz_tally_count(struct bz_tally *tally, const int64_t *symbols,
				      struct bz_tally_entry *likely);

#endif
