/* SPDX-License-Identifier: MIT */
/* The relations between two sizes that a guard can require. */
#ifndef BZ_BASE_RELATION_H
#define BZ_BASE_RELATION_H

#include <stdbool.h>
#include <stdint.h>

/* Programs store these numbers. */
enum bz_relation {
	BZ_EQUAL,
	BZ_AT_MOST,
	BZ_BROADCASTS_TO, /* The left side is 1, or equals the right side. */
	BZ_RELATION_COUNT
};

static inline bool bz_relation_holds(uint32_t relation, int64_t left, int64_t right)
{
	return left == right || (relation == BZ_AT_MOST && left < right) ||
	       (relation == BZ_BROADCASTS_TO && left == 1);
}

#endif
