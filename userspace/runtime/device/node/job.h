/* SPDX-License-Identifier: MIT */
/* A run as the driver takes it: streams, a table of buffers, and staged copies of the tensors. */
#ifndef BZ_RUNTIME_DEVICE_NODE_JOB_H
#define BZ_RUNTIME_DEVICE_NODE_JOB_H

#include "runtime/device/device.h"
#include "runtime/device/node/replica.h"

/* These are an executable's sealed buffers in one client. */
struct bz_node_handles {
	struct bz_client *client;
	struct bz_node_handles
		*inherited; /* They are the parent's, which another thread may be reading. */
	uint32_t code[BZ_STREAM_COUNT];
	uint32_t segments[];
};

/* It is kept from run to run. */
struct bz_node_job {
	struct drm_braze_stream streams[BZ_STREAM_COUNT];
	struct drm_braze_job_buffer *table;
	size_t table_length, staged_bytes;
	uint32_t *access; /* By buffer, this is what the commands do with it. */
	struct bz_binder gpu_binder;

	/* A job with caches has one stream, which is extended by copies to and from their replica.
	 */
	struct bz_cache_transfer *transfers;
	size_t transfer_count;
	uint32_t leading_copies;
	char *commands;
	int64_t *parameters;
};

/* Raises. */
void bz_node_job_init(struct bz_node_job *job, struct bz_arena *arena,
		      const struct bz_loadable *loadable);

/* It says what a job is filled from. */
struct bz_node_run {
	const struct bz_binder *binder; /* It is bound for the CPU's executable. */
	const struct bz_node_handles *handles;
	struct bz_lane *lane;
	struct bz_kv_caches
		*caches; /* Unless NULL, they have a replica for the one stream, which is: */
	enum bz_stream_index stream;
};

/* Describes the run, and copies its inputs in. */
struct braze_error *bz_node_job_fill(struct bz_node_job *job, const struct bz_node_run *run);

/* Copies what the job wrote to where the binder wants it. */
void bz_node_job_collect(const struct bz_node_job *job, const struct bz_node_run *run);

#endif
