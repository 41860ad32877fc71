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

static void drop(struct bz_holdings *holdings, struct bz_holding *holding)
{
	struct bz_backend *backend = holdings->library->backend;

	tdelete(holding, &holdings->tree, by_id);
	backend->release(backend, &holding->scratch);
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
