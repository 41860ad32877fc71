/* SPDX-License-Identifier: MIT */
/* One process's use of a node for one program: its code and weights sealed, its CPU workers up. */
#ifndef BZ_RUNTIME_NODE_CLIENT_H
#define BZ_RUNTIME_NODE_CLIENT_H

#include <stdatomic.h>

#include "firmware-stubs/node.h"
#include "runtime/node/private_fd.h"
#include "runtime/program/program.h"

/* A job's streams. The CPU's comes first, so that it can be submitted alone. */
enum bz_stream_index {
	BZ_STREAM_CPU,
	BZ_STREAM_GPU,
	BZ_STREAM_COUNT
};

/* All that stays the same from one process to its child. */
struct bz_client_setup {
	const char *path;
	const struct bz_program *program;
	const struct bz_executable *executables[BZ_STREAM_COUNT];
	size_t stream_count;
	int threads;
	struct drm_braze_queue_create queue;
};

struct bz_client {
	const struct bz_client_setup *setup;
	struct bz_private_fd node;
	struct braze_workers *workers;
	int max_workers;
	atomic_int queue_count;
	struct bz_client *inherited; /* the parent's, which queues may still point to */
	uint32_t code[BZ_STREAM_COUNT];
	uint32_t segments[];
};

struct braze_error *bz_client_open(const struct bz_client_setup *setup, struct bz_client **client);

/* Closes the inherited ones too. Accepts NULL. */
void bz_client_close(struct bz_client *client);

/* Whether it came through a fork. Then its handles and mappings are not this process's. */
static inline bool bz_client_is_inherited(const struct bz_client *client)
{
	return client->node.fd < 0;
}

/* Each queue brings a CPU worker, as far as the driver allows, so that callers run side by side. */
struct braze_error *bz_client_create_queue(struct bz_client *client, uint32_t *queue);
void bz_client_destroy_queue(struct bz_client *client, uint32_t queue);

#endif
