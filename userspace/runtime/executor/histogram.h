/* SPDX-License-Identifier: MIT */
/* Counts the runs with each set of sizes. It takes no lock, so a fork can leave none held. */
#ifndef BZ_RUNTIME_EXECUTOR_HISTOGRAM_H
#define BZ_RUNTIME_EXECUTOR_HISTOGRAM_H

#include <stdatomic.h>

#include "runtime/program/program.h"

/* Sizes that first come after this many others are not counted. */
#define BZ_HISTOGRAM_BINS 256

struct bz_histogram_bin {
	atomic_size_t runs;
	_Atomic(struct bz_runner *) specialised; /* It has code for just these sizes, or is NULL. */
	int64_t symbols[];			 /* Those that are not counted are zero. */
};

/* Bins are filled from the first on, and stay. */
struct bz_histogram {
	size_t symbol_count;
	bool *counts; /* By symbol. A cache's length is left out, for it differs in every run. */
	_Atomic(struct bz_histogram_bin *) bins[BZ_HISTOGRAM_BINS];
};

/* It goes with @arena. Raises. */
struct bz_histogram *bz_histogram_new(struct bz_arena *arena,
				      const struct bz_executable *executable);

/*
 * Returns the bin for @symbols, or NULL if there is no place for one. @likely is tried first, and
 * may be NULL.
 */
struct bz_histogram_bin *bz_histogram_find(struct bz_histogram *histogram, const int64_t *symbols,
					   struct bz_histogram_bin *likely);

#endif
