// SPDX-License-Identifier: MIT
#include "runtime/device/node/replica.h"

#include <stdlib.h>

#include "firmware-stubs/cuda/staging.h"

static void free_replica(struct bz_replica *base)
{
	struct bz_node_replica *replica = (struct bz_node_replica *)base;

	for (size_t stream = 0; stream < BZ_STREAM_COUNT; stream++)
		bz_client_close_handle(replica->client, replica->handles[stream]);
	bz_client_release(replica->client);
	free(replica);
}

void bz_replica_drop(struct bz_kv_caches *caches, enum bz_stream_index stream)
{
	struct bz_node_replica *replica = bz_replica_of(caches);

	if (!replica)
		return;
	bz_client_close_handle(replica->client, replica->handles[stream]);
	replica->handles[stream] = 0;
	for (size_t i = 0; i < caches->count; i++)
		replica->parts[i].synced[stream] = 0;
}

/* Capacities double, so copying all again when one has changed costs a constant for each row. */
static void lay_out(struct bz_kv_caches *caches)
{
	struct bz_node_replica *replica = bz_replica_of(caches);
	bool has_changed = false;

	replica->bytes = 0;
	for (size_t i = 0; i < caches->count; i++) {
		struct bz_replica_part *part = &replica->parts[i];

		has_changed |= part->capacity != caches->items[i].capacity;
		part->capacity = caches->items[i].capacity;
		part->offset = replica->bytes;
		replica->bytes += bz_round_up(part->capacity, BZ_STAGING_ALIGN);
		/* The state may have moved rows, or not have taken those of a run that failed. */
		for (size_t stream = 0; stream < BZ_STREAM_COUNT; stream++)
			part->synced[stream] =
				BZ_MIN(part->synced[stream], caches->items[i].unchanged);
		caches->items[i].unchanged = part->capacity;
	}
	for (size_t stream = 0; has_changed && stream < BZ_STREAM_COUNT; stream++)
		bz_replica_drop(caches, stream);
}

struct braze_error *bz_replica_prepare(struct bz_kv_caches *caches, struct bz_client *client,
				       enum bz_stream_index stream)
{
	struct bz_node_replica *replica = bz_replica_of(caches);

	if (!replica || replica->client != client) {
		if (replica)
			free_replica(&replica->base);
		replica = calloc(1, sizeof(*replica) + caches->count * sizeof(*replica->parts));
		caches->replica = (struct bz_replica *)replica;
		if (!replica)
			return bz_error_no_memory();
		replica->base.free = free_replica;
		replica->client = bz_client_hold(client);
	}
	lay_out(caches);
	if (replica->handles[stream] || !replica->bytes)
		return NULL;
	return bz_create_buffer(client->node.fd, replica->bytes,
				stream == BZ_STREAM_GPU ? DRM_BRAZE_BUFFER_RESIDENT : 0,
				"the state", &replica->handles[stream]);
}
