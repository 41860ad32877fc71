/* SPDX-License-Identifier: MIT */
/* One process's use of a device node: its fd, its CPU workers and its sealed weights. */
#ifndef BZ_RUNTIME_DEVICE_NODE_CLIENT_H
#define BZ_RUNTIME_DEVICE_NODE_CLIENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/demand.h"
#include "base/free_list.h"
#include "runtime/device/node/buffer.h"
#include "runtime/device/node/private_fd.h"
#include "uapi/braze_accel.h"

struct bz_client {
	atomic_size_t users;
	struct bz_private_fd node;
	struct braze_workers *workers;
	int max_workers;

	pthread_mutex_t lock; /* It covers the list. A forked child never takes it. */
	struct bz_sealed *sealed;

	atomic_int lane_count;
	struct bz_free_list idle_lanes;
	struct bz_demand demand;
};

/* The client starts with one user. */
struct braze_error *bz_client_open(const char *path, struct bz_client **client);

static inline struct bz_client *bz_client_hold(struct bz_client *client)
{
	client->users++;
	return client;
}

/* The last release closes the client. It accepts NULL. */
void bz_client_release(struct bz_client *client);

/* Tells whether it came through a fork. Then its handles and mappings are not this process's. */
static inline bool bz_client_is_inherited(const struct bz_client *client)
{
	return client->node.fd < 0;
}

/* Closes a @handle, unless that is zero or not this process's. */
void bz_client_close_handle(const struct bz_client *client, uint32_t handle);

/* Seals @bytes, unless it has a copy of those very bytes already. They last until they are
 * unshared. */
struct braze_error *bz_client_share(struct bz_client *client, struct bz_span bytes,
				    uint32_t *handle);
void bz_client_unshare(struct bz_client *client, uint32_t handle);

/* A lane is what one job at a time needs: a queue, a CPU worker, and buffers to stage tensors in.
 */
struct bz_lane {
	struct drm_braze_queue_create queue;
	/* They are apart, so that the driver knows the inputs to be intact, and can replay the job.
	 */
	struct bz_mapped_buffer inputs, outputs;
};

/* Borrows a lane whose queue has the flags, priority and engine of @queue. */
struct braze_error *bz_lane_borrow(struct bz_client *client,
				   const struct drm_braze_queue_create *queue,
				   struct bz_lane **lane);

/* The job staged @bytes in it. */
void bz_lane_return(struct bz_client *client, struct bz_lane *lane, size_t bytes);

/* Destroys a lane in place of returning it, which cancels its job. */
void bz_lane_destroy(struct bz_client *client, struct bz_lane *lane);

/* Gives back the staging buffers of the idle lanes that hold more than @limit bytes. */
void bz_lanes_trim(struct bz_client *client, size_t limit);

#endif
