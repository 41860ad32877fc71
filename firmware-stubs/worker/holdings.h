/* SPDX-License-Identifier: MIT */
/* What one worker keeps from one piece of work to the next, by the id that it belongs to. */
#ifndef BZ_FIRMWARE_WORKER_HOLDINGS_H
#define BZ_FIRMWARE_WORKER_HOLDINGS_H

#include "firmware-stubs/worker/channel.h"
#include "firmware-stubs/worker/library.h"

#define BZ_STAYS_ON_GPU (DRM_BRAZE_BUFFER_SEALED | DRM_BRAZE_BUFFER_RESIDENT)

/* The memory that a job needs from its first command to its last. */
struct bz_job_memory {
	struct bz_buffer scratch, staging;
};

struct bz_holding {
	uint64_t id;

	/* Of a buffer */
	void *mapping;
	size_t mapped_bytes;
	bool pinned;
	struct bz_buffer on_gpu; /* all of it, if it is sealed or resident */

	/* Of a buffer that is a code object */
	struct bz_code *code;
	struct bz_stream *stream;

	/* Of a job that has yielded */
	struct bz_job_memory memory;
};

struct bz_holdings {
	struct bz_channel *channel;
	struct bz_library *library;
	void *tree; /* NULL at first */
};

/* NULL if nothing is held for @id. */
struct bz_holding *bz_holdings_find(const struct bz_holdings *holdings, uint64_t id);

/* Adds an empty holding if @id has none. NULL if memory ran out. */
struct bz_holding *bz_holdings_get(struct bz_holdings *holdings, uint64_t id);

/* The holding of @entry's buffer, mapped until it is dropped. */
struct braze_error *bz_holdings_map(struct bz_holdings *holdings,
				    const struct drm_braze_work_buffer *entry,
				    struct bz_holding **holding);

/* Gives back all that is held for @id, if anything is. */
void bz_holdings_drop(struct bz_holdings *holdings, uint64_t id);
void bz_holdings_drop_all(struct bz_holdings *holdings);

#endif
