/* SPDX-License-Identifier: MIT */
/* A hash table from byte strings to pointers, in an arena. A zeroed one is empty. */
#ifndef BZ_BASE_MAP_H
#define BZ_BASE_MAP_H

#include "base/arena.h"

struct bz_map {
	struct bz_map_entry **buckets;
	size_t count, capacity;
};

/* The value under @key, or NULL. A struct used as a key must have no padding. */
void *bz_map_get(const struct bz_map *map, const void *key, size_t size);

/* Where @key's value is kept: NULL there if the key is new. The address never moves. */
void **bz_map_slot(struct bz_arena *arena, struct bz_map *map, const void *key, size_t size);

#endif
