/* SPDX-License-Identifier: MIT */
/* XXH3. It finds accidents, not forgeries. */
#ifndef BZ_BASE_HASH_H
#define BZ_BASE_HASH_H

#include "base/util.h"

struct bz_digest {
	uint64_t low, high;
};

uint64_t bz_hash(const void *data, size_t size);

/* Differs between processes, so that a file cannot choose names that share a table's bucket. */
uint64_t bz_table_hash(const void *data, size_t size);

/* Wide enough to name the data. */
struct bz_digest bz_digest(const void *data, size_t size);

#endif
