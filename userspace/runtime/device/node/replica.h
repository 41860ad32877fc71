/* SPDX-License-Identifier: MIT */
/*
 * Copies of a state's caches in the driver's buffers, so that a job moves only the rows that are
 * new.
 *
 * The state's own memory stays the truth, for a resident buffer is lost with its GPU worker, and a
 * forked child keeps no buffer at all. Each copy catches up with it before a job that needs it.
 */
#ifndef BZ_RUNTIME_DEVICE_NODE_REPLICA_H
#define BZ_RUNTIME_DEVICE_NODE_REPLICA_H

#include "runtime/device/node/client.h"
#include "runtime/job/call.h"

/* A job has one for each kind of engine. The CPU's comes first, so that it can be submitted alone.
 */
enum bz_stream_index {
	BZ_STREAM_CPU,
	BZ_STREAM_GPU,
	BZ_STREAM_COUNT
};

struct bz_node_replica {
	struct bz_replica base;
	struct bz_client *client;
	uint32_t handles[BZ_STREAM_COUNT]; /* The GPU's is resident. Each is zero until it is
					      needed. */
	size_t bytes;

	/* After a failure on the GPU, so many jobs stay on the CPU, for this DRM_BRAZE_FALLBACK_*
	 * reason. */
	uint32_t pause, next_pause, reason;

	struct bz_replica_part {
		size_t offset, capacity;
		size_t synced[BZ_STREAM_COUNT]; /* So many bytes equal the state's. */
	} parts[];
};

/* Gives @caches a replica that fits them and @client, with a buffer for @stream. */
struct braze_error *bz_replica_prepare(struct bz_kv_caches *caches, struct bz_client *client,
				       enum bz_stream_index stream);

/* Forgets the buffer for @stream, which is lost or may still be written. */
void bz_replica_drop(struct bz_kv_caches *caches, enum bz_stream_index stream);

static inline struct bz_node_replica *bz_replica_of(const struct bz_kv_caches *caches)
{
	return (struct bz_node_replica *)caches->replica;
}

#endif
