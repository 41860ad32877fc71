/* SPDX-License-Identifier: MIT */
/* A device's memory for intermediate results, which each job borrows for as long as it runs. */
#ifndef BZ_FIRMWARE_WORKSPACE_H
#define BZ_FIRMWARE_WORKSPACE_H

#include "base/demand.h"
#include "base/free_list.h"
#include "firmware-stubs/engine.h"

struct bz_workspace {
	struct bz_buffer memory;
	size_t needed; /* This is the most that the present job has asked for. */
};

/* Start from `{ .backend = … }`. Any thread may use it. */
struct bz_workspace_pool {
	struct bz_backend *backend;
	struct bz_free_list idle;
	struct bz_demand demand;
};

/* Borrows a workspace if *@held is NULL, and grows it to @bytes. Even on failure, return it. */
struct braze_error *bz_workspace_reserve(struct bz_workspace_pool *pool, struct bz_workspace **held,
					 size_t bytes, const char *purpose);

/* Sets *@held to NULL, which it may be already. No kernel may still be using the memory. */
void bz_workspace_return(struct bz_workspace_pool *pool, struct bz_workspace **held);

/* Frees the idle workspaces that hold more than @limit bytes, or for zero all of them. */
void bz_workspace_pool_trim(struct bz_workspace_pool *pool, size_t limit);

#endif
