/* SPDX-License-Identifier: MIT */
/*
 * Fills a code object's cache, which holds its prepacked weights, by running its preparing
 * commands.
 *
 * If the code has BRAZE_CODE_SHARES_CACHE, a command runs only if no other code on the device has
 * run the same one on the same bytes. So the stages and variants of a model share their weights.
 */
#ifndef BZ_FIRMWARE_PREPACK_H
#define BZ_FIRMWARE_PREPACK_H

#include "firmware-stubs/processor.h"

/* It holds what a device's code has prepacked. Start from `{ .backend = … }`. */
struct bz_prepack_store {
	struct bz_backend *backend;
	void *tree; /* BZ_LOCK_LISTS covers it. */
};

/* It names bytes that stay the same for as long as any code that reads them is loaded. */
struct bz_origin {
	uint64_t id, offset;
};

struct bz_preparation {
	struct bz_span code; /* It has been validated. */
	struct bz_job job;   /* It has the preparing commands, and names the cache's buffer. */
	const struct bz_origin *origins; /* By buffer; with NULL, addresses name the bytes. */
	size_t cache_bytes;
};

/* Its users read the first two fields. */
struct bz_prepacked {
	struct bz_buffer whole;		/* This is the cache of code that does not share it. */
	const struct bz_cache_map *map; /* This is the cache of code that does, or else NULL. */
};

/* Finds or allocates the memory. It needs no engine, so a quota is met before any compiling. */
struct braze_error *bz_prepacked_place(struct bz_prepack_store *store,
				       const struct bz_preparation *preparation,
				       struct bz_prepacked **prepacked);

/* Hears that the first @count preparing commands are done with what they read. */
typedef void bz_prepack_progress_fn(void *context, size_t count);

/* Runs the commands of @job that have to run. @progress may be NULL. */
struct braze_error *bz_prepacked_fill(struct bz_prepacked *prepacked, struct bz_stream *stream,
				      const struct bz_job *job, bz_prepack_progress_fn *progress,
				      void *context);

/* Accepts NULL. */
void bz_prepacked_free(struct bz_prepacked *prepacked);

#endif
