// SPDX-License-Identifier: MIT
#include "firmware-stubs/workspace.h"

#include <stdlib.h>

struct braze_error *bz_workspace_reserve(struct bz_workspace_pool *pool, struct bz_workspace **held,
					 size_t bytes, const char *purpose)
{
	if (!*held)
		*held = bz_free_list_take(&pool->idle) ?: calloc(1, sizeof(**held));
	if (!*held)
		return bz_error_no_memory();
	(*held)->needed = BZ_MAX((*held)->needed, bytes);
	return pool->backend->reserve(pool->backend, &(*held)->memory, bytes, purpose);
}

static void keep_or_free(struct bz_workspace_pool *pool, struct bz_workspace *workspace,
			 size_t limit)
{
	if (limit && workspace->memory.size <= limit && bz_free_list_put(&pool->idle, workspace))
		return;
	pool->backend->release(pool->backend, &workspace->memory);
	free(workspace);
}

void bz_workspace_return(struct bz_workspace_pool *pool, struct bz_workspace **held)
{
	size_t limit;

	if (!*held)
		return;
	limit = bz_demand_count(&pool->demand, (*held)->needed);
	(*held)->needed = 0;
	keep_or_free(pool, *held, SIZE_MAX);
	*held = NULL;
	if (limit != SIZE_MAX)
		bz_workspace_pool_trim(pool, limit);
}

void bz_workspace_pool_trim(struct bz_workspace_pool *pool, size_t limit)
{
	void *idle[BZ_FREE_LIST_SLOTS];
	size_t count = bz_free_list_take_all(&pool->idle, idle);

	for (size_t i = 0; i < count; i++)
		keep_or_free(pool, idle[i], limit);
}
