/* SPDX-License-Identifier: MIT */
/*
 * From a piece of work to a job for the command processor.
 *
 * The CPU works on the client's buffers in place. A GPU keeps the resident ones, and the sealed
 * ones that kernels read. Any other entry that a kernel uses is mirrored for as long as the job.
 */
#ifndef BZ_FIRMWARE_WORKER_TABLE_H
#define BZ_FIRMWARE_WORKER_TABLE_H

#include "firmware-stubs/cuda/mirror.h"
#include "firmware-stubs/processor.h"
#include "firmware-stubs/worker/holdings.h"

enum bz_stage {
	BZ_PREPARING,
	BZ_RUNNING,
};

struct bz_work_setting {
	const struct drm_braze_work *work;
	enum bz_stage stage;
	const struct bz_code *code;
	struct bz_holdings *holdings;
	struct bz_job_memory *memory; /* with enough scratch */
	struct bz_stream *stream;     /* idle, and left so */
};

/* A zeroed one is empty. */
struct bz_work_table {
	struct bz_job job;
	struct bz_mirrors mirrors;
	bool writes_in_place; /* the commands themselves may change the client's buffers */

	struct bz_buffer *originals, *buffers;
	uint32_t *allowed, *used;
	size_t capacity;
};

/* Validates the commands too. */
struct braze_error *bz_work_table_fill(struct bz_work_table *table,
				       const struct bz_work_setting *setting);
void bz_work_table_release(struct bz_work_table *table);

#endif
