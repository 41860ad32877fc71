/* SPDX-License-Identifier: MIT */
/*
 * From a piece of work to a job for the command processor.
 *
 * The CPU works on the client's buffers in place. A GPU keeps the resident ones, and the sealed
 * ones that kernels read. Any other entry that a kernel uses has a staging copy for the job.
 */
#ifndef BZ_FIRMWARE_WORKER_TABLE_H
#define BZ_FIRMWARE_WORKER_TABLE_H

#include "firmware-stubs/cuda/staging.h"
#include "firmware-stubs/processor.h"
#include "firmware-stubs/worker/holdings.h"

enum bz_work_phase {
	BZ_PREPARING,
	BZ_RUNNING,
};

struct bz_work_setting {
	const struct drm_braze_work *work;
	enum bz_work_phase phase;
	uint32_t kernel_count;
	const struct bz_prepacked *prepacked; /* It is NULL until the cache has been placed. */
	struct bz_holdings *holdings;
	struct bz_job_memory *memory; /* with enough scratch */
};

/* A zeroed one is empty. */
struct bz_work_table {
	struct bz_job job;
	struct bz_staging_copies staging;
	bool writes_in_place; /* the commands themselves may change the client's buffers */

	struct bz_buffer *originals, *buffers;
	struct bz_origin *origins;
	uint32_t *allowed, *used;
	size_t capacity;
};

/* Validates the commands too. */
struct braze_error *bz_work_table_fill(struct bz_work_table *table,
				       const struct bz_work_setting *setting);

/* Brings a filled table's buffers within reach of a GPU's kernels. @stream is idle, and is left so.
 */
struct braze_error *bz_work_table_move_to_gpu(struct bz_work_table *table,
					      const struct bz_work_setting *setting,
					      struct bz_stream *stream);

void bz_work_table_release(struct bz_work_table *table);

#endif
