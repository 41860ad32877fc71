// SPDX-License-Identifier: MIT
#include "firmware-stubs/worker/holdings.h"

#include <search.h>
#include <stdlib.h>

static int by_id(const void *a, const void *b)
{
	uint64_t x = ((const struct bz_holding *)a)->id, y = ((const struct bz_holding *)b)->id;

	return (x > y) - (x < y);
}

static struct bz_holding *holding_at(void *node)
{
	return node ? *(struct bz_holding **)node : NULL;
}

struct bz_holding *bz_holdings_find(const struct bz_holdings *holdings, uint64_t id)
{
	return holding_at(tfind(&(struct bz_holding){ .id = id }, &holdings->tree, by_id));
}

struct bz_holding *bz_holdings_get(struct bz_holdings *holdings, uint64_t id)
{
	struct bz_holding *holding = bz_holdings_find(holdings, id);

	if (holding)
		return holding;
	holding = calloc(1, sizeof(*holding));
	if (!holding)
		return NULL;
	holding->id = id;
	if (tsearch(holding, &holdings->tree, by_id))
		return holding;
	free(holding);
	return NULL;
}

struct braze_error *bz_holdings_map(struct bz_holdings *holdings,
				    const struct drm_braze_work_buffer *entry,
				    struct bz_holding **result)
{
	struct bz_holding *holding = *result = bz_holdings_get(holdings, entry->id);
	struct bz_backend *backend = holdings->library->backend;
	struct braze_error *error;

	if (!holding)
		return bz_error_no_memory();
	if (holding->mapping)
		return NULL;
	error = holdings->channel->map(holdings->channel, entry, &holding->mapping);
	if (error)
		return error;
	holding->mapped_bytes = entry->buffer_size;
	/* The others are uploaded only once. */
	if (backend->on_gpu && !(entry->flags & BZ_STAYS_ON_GPU))
		holding->pinned = backend->pin(backend, holding->mapping, holding->mapped_bytes);
	return NULL;
}

static void drop(struct bz_holdings *holdings, struct bz_holding *holding)
{
	struct bz_backend *backend = holdings->library->backend;

	tdelete(holding, &holdings->tree, by_id);
	backend->release(backend, &holding->memory.scratch);
	backend->release(backend, &holding->memory.staging);
	backend->release(backend, &holding->on_gpu);
	if (holding->pinned)
		backend->unpin(backend, holding->mapping);
	if (holding->stream)
		holding->stream->close(holding->stream);
	if (holding->code)
		bz_library_return(holdings->library, holding->code);
	if (holding->mapping)
		holdings->channel->unmap(holdings->channel, holding->mapping,
					 holding->mapped_bytes);
	free(holding);
}

void bz_holdings_drop(struct bz_holdings *holdings, uint64_t id)
{
	struct bz_holding *holding = bz_holdings_find(holdings, id);

	if (holding)
		drop(holdings, holding);
}

void bz_holdings_drop_all(struct bz_holdings *holdings)
{
	while (holdings->tree)
		drop(holdings, holding_at(holdings->tree));
}
