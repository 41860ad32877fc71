// SPDX-License-Identifier: MIT
#include "compiler/assemble/constants.h"

#include <string.h>

#include "base/pages.h"

#define LARGE_BYTES ((size_t)64 * 1024)

static const struct bz_span *mapping_of(const struct bz_graph *graph, struct bz_span bytes)
{
	bz_vec_each(mapping, &graph->mappings) {
		uintptr_t offset = (uintptr_t)bytes.data - (uintptr_t)mapping->data;

		if (offset <= mapping->size && bytes.size <= mapping->size - offset)
			return mapping;
	}
	return NULL;
}

static size_t segment_of(struct bz_constants *constants, const struct bz_span *mapping)
{
	for (size_t i = 0; i < constants->mapped.count; i++)
		if (!memcmp(&constants->mapped.items[i], mapping, sizeof(*mapping)))
			return BZ_POOL_COUNT + i;
	bz_vec_push(constants->graph->arena, &constants->mapped, *mapping);
	return BZ_POOL_COUNT + constants->mapped.count - 1;
}

static struct bz_location locate(struct bz_constants *constants, struct bz_span bytes)
{
	const struct bz_span *mapping = mapping_of(constants->graph, bytes);
	bool is_large = bytes.size >= LARGE_BYTES;
	struct bz_constant_pool *pool = &constants->pools[is_large];
	size_t offset = pool->size;

	if (mapping && (is_large || constants->graph->maps_segments))
		return (struct bz_location){ segment_of(constants, mapping),
					     (uintptr_t)bytes.data - (uintptr_t)mapping->data };
	bz_vec_push(constants->graph->arena, &pool->constants, bytes);
	pool->size += bz_round_up(bytes.size, BZ_CACHE_LINE);
	return (struct bz_location){ is_large, offset };
}

struct bz_location bz_constants_place(struct bz_constants *constants, const void *data, size_t size)
{
	struct bz_arena *arena = constants->graph->arena;
	struct bz_span bytes = { data, size };
	void **slot = bz_map_slot(arena, &constants->placed, &bytes, sizeof(bytes));

	if (!*slot) {
		struct bz_location location = locate(constants, bytes);

		*slot = bz_memdup(arena, &location, sizeof(location));
	}
	return *(struct bz_location *)*slot;
}

static struct bz_span fill(struct bz_arena *arena, const struct bz_constant_pool *pool)
{
	char *start = bz_alloc_pages(arena, pool->size), *at = start;

	bz_vec_each(bytes, &pool->constants) {
		if (bytes->size)
			memcpy(at, bytes->data, bytes->size);
		at += bz_round_up(bytes->size, BZ_CACHE_LINE);
	}
	return (struct bz_span){ start, pool->size };
}

void bz_constants_seal(const struct bz_constants *constants, struct bz_arena *arena,
		       struct bz_program *program)
{
	for (size_t i = 0; i < BZ_POOL_COUNT; i++)
		bz_vec_push(arena, &program->segments, fill(arena, &constants->pools[i]));
	bz_vec_each(mapping, &constants->mapped)
		bz_vec_push(arena, &program->segments, *mapping);
}
