/* SPDX-License-Identifier: MIT */
/* Growing arrays in an arena. A zeroed one is empty. Growth moves the items. */
#ifndef BZ_BASE_VEC_H
#define BZ_BASE_VEC_H

#include "base/arena.h"

#define BZ_VEC(type)                     \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}

/* Returns @items, or a larger copy if it has no room for @needed elements of @size bytes. */
void *bz_vec_reserve(struct bz_arena *arena, void *items, size_t *capacity, size_t needed,
		     size_t size);

/* The item is evaluated first, so computing it may push to the same array. */
#define bz_vec_push(arena, vec, ...)                                                 \
	do {                                                                         \
		__typeof__(*(vec)->items) item_ = __VA_ARGS__;                       \
		(vec)->items = bz_vec_reserve(arena, (vec)->items, &(vec)->capacity, \
					      (vec)->count + 1, sizeof(item_));      \
		(vec)->items[(vec)->count++] = item_;                                \
	} while (0)

/* Declares @item as a pointer to each element in turn. The body must not push to @vec. */
#define bz_vec_each(item, vec)                               \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#endif
