// SPDX-License-Identifier: MIT
#include "base/map.h"

#include <string.h>

#include "base/hash.h"

struct bz_map_entry {
	struct bz_map_entry *next;
	void *value;
	uint64_t hash;
	size_t size;
	char key[];
};

static struct bz_map_entry *find(const struct bz_map *map, uint64_t hash, const void *key,
				 size_t size)
{
	struct bz_map_entry *entry;

	if (!map->capacity)
		return NULL;
	for (entry = map->buckets[hash & (map->capacity - 1)]; entry; entry = entry->next)
		if (entry->hash == hash && entry->size == size &&
		    (!size || !memcmp(entry->key, key, size)))
			break;
	return entry;
}

static void link_entry(struct bz_map *map, struct bz_map_entry *entry)
{
	struct bz_map_entry **bucket = &map->buckets[entry->hash & (map->capacity - 1)];

	entry->next = *bucket;
	*bucket = entry;
}

static void grow(struct bz_arena *arena, struct bz_map *map)
{
	struct bz_map old = *map;
	size_t capacity = BZ_MAX(4 * old.capacity, 16);

	map->buckets = bz_new_array(arena, struct bz_map_entry *, capacity);
	map->capacity = capacity;
	for (size_t i = 0; i < old.capacity; i++) {
		for (struct bz_map_entry *entry = old.buckets[i], *next; entry; entry = next) {
			next = entry->next;
			link_entry(map, entry);
		}
	}
}

void *bz_map_get(const struct bz_map *map, const void *key, size_t size)
{
	struct bz_map_entry *entry = find(map, bz_table_hash(key, size), key, size);

	return entry ? entry->value : NULL;
}

void **bz_map_slot(struct bz_arena *arena, struct bz_map *map, const void *key, size_t size)
{
	uint64_t hash = bz_table_hash(key, size);
	struct bz_map_entry *entry = find(map, hash, key, size);

	if (entry)
		return &entry->value;
	if (map->count == map->capacity)
		grow(arena, map);
	entry = bz_alloc(arena, 1, sizeof(*entry) + size);
	entry->hash = hash;
	entry->size = size;
	if (size)
		memcpy(entry->key, key, size);
	link_entry(map, entry);
	map->count++;
	return &entry->value;
}
