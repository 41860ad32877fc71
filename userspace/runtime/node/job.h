/* SPDX-License-Identifier: MIT */
/* A run as the driver takes it: streams, a table of buffers, and copies of the tensors. */
#ifndef BZ_RUNTIME_NODE_JOB_H
#define BZ_RUNTIME_NODE_JOB_H

#include "runtime/bind.h"
#include "runtime/node/buffer.h"
#include "runtime/node/client.h"

/* Kept from run to run. */
struct bz_node_job {
	struct drm_braze_stream streams[BZ_STREAM_COUNT];
	struct drm_braze_job_buffer *table;
	size_t table_length;
	struct bz_binder gpu_binder;
	/* Apart, so that the driver knows the inputs to be intact, and can replay the job. */
	struct bz_staging inputs, outputs;
};

/* Raises. */
void bz_node_job_init(struct bz_node_job *job, struct bz_arena *arena,
		      const struct bz_client_setup *setup);

/* Describes the run that @binder holds for the CPU's executable, and copies its inputs in. */
struct braze_error *bz_node_job_fill(struct bz_node_job *job, const struct bz_client *client,
				     const struct bz_binder *binder);

/* Copies the outputs to where @binder wants them. */
void bz_node_job_collect(const struct bz_node_job *job, const struct bz_binder *binder);

/* Lets go of the buffers that it has from @client. It can be filled again. */
void bz_node_job_drop_buffers(struct bz_node_job *job, const struct bz_client *client);

#endif
