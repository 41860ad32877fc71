// SPDX-License-Identifier: MIT
#include "runtime/device/node/client.h"

#include <errno.h>
#include <stdlib.h>
#include <xf86drm.h>

#include "firmware-stubs/node.h"
#include "runtime/device/node/workers.h"

struct bz_sealed {
	struct bz_span bytes;
	uint32_t handle;
	size_t users;
	struct bz_sealed *next;
};

struct braze_error *bz_client_open(const char *path, struct bz_client **result)
{
	struct bz_client *client = malloc(sizeof(*client));
	struct drm_braze_device_info device = { 0 };
	struct braze_error *error;
	int fd;

	*result = NULL;
	if (!client)
		return bz_error_no_memory();
	*client = (struct bz_client){ .users = 1, .lock = PTHREAD_MUTEX_INITIALIZER };
	error = bz_node_open(path, &fd);
	bz_private_fd_adopt(&client->node, fd);
	if (!error)
		error = bz_node_describe(fd, &device) ?:
				braze_workers_start(fd, 1, 0, &client->workers);
	client->max_workers = (int)device.max_cpu_workers;
	if (error)
		bz_client_release(client);
	else
		*result = client;
	return error;
}

void bz_client_release(struct bz_client *client)
{
	struct bz_lane *lane;

	if (!client || --client->users)
		return;
	while ((lane = bz_free_list_take(&client->idle_lanes)))
		bz_lane_destroy(client, lane);
	/* A child that no fork handler ran in may still hold the fd. */
	if (!bz_client_is_inherited(client))
		drmIoctl(client->node.fd, DRM_IOCTL_BRAZE_SHUTDOWN,
			 &(struct drm_braze_shutdown){ 0 });
	braze_error_free(braze_workers_stop(client->workers));
	bz_private_fd_close(&client->node);
	free(client);
}

void bz_client_close_handle(const struct bz_client *client, uint32_t handle)
{
	if (handle && !bz_client_is_inherited(client))
		drmCloseBufferHandle(client->node.fd, handle);
}

static struct braze_error *add_sealed(struct bz_client *client, struct bz_sealed **link,
				      struct bz_span bytes)
{
	struct bz_sealed *sealed = calloc(1, sizeof(*sealed));
	struct braze_error *error;

	if (!sealed)
		return bz_error_no_memory();
	sealed->bytes = bytes;
	error = bz_seal(client->node.fd, bytes, "the weights", &sealed->handle);
	if (error)
		free(sealed);
	else
		*link = sealed;
	return error;
}

struct braze_error *bz_client_share(struct bz_client *client, struct bz_span bytes,
				    uint32_t *handle)
{
	struct bz_sealed **link = &client->sealed;
	struct braze_error *error = NULL;

	if (!bytes.size)
		return NULL;
	pthread_mutex_lock(&client->lock);
	while (*link && memcmp(&(*link)->bytes, &bytes, sizeof(bytes)) != 0)
		link = &(*link)->next;
	if (!*link)
		error = add_sealed(client, link, bytes);
	if (*link) {
		(*link)->users++;
		*handle = (*link)->handle;
	}
	pthread_mutex_unlock(&client->lock);
	return error;
}

/* A fork may have caught the list halfway through a change, so a child leaves it as it is. */
void bz_client_unshare(struct bz_client *client, uint32_t handle)
{
	struct bz_sealed **link = &client->sealed, *sealed;

	if (!handle || bz_client_is_inherited(client))
		return;
	pthread_mutex_lock(&client->lock);
	while ((*link)->handle != handle)
		link = &(*link)->next;
	sealed = *link;
	if (!--sealed->users) {
		*link = sealed->next;
		bz_client_close_handle(client, handle);
		free(sealed);
	}
	pthread_mutex_unlock(&client->lock);
}

static void destroy_queue(const struct bz_client *client, struct bz_lane *lane)
{
	if (lane->queue.queue)
		drmIoctl(client->node.fd, DRM_IOCTL_BRAZE_QUEUE_DESTROY,
			 &(struct drm_braze_queue){ .queue = lane->queue.queue });
	lane->queue.queue = 0;
}

static struct braze_error *create_queue(struct bz_client *client, struct bz_lane *lane,
					struct drm_braze_queue_create queue)
{
	destroy_queue(client, lane);
	if (drmIoctl(client->node.fd, DRM_IOCTL_BRAZE_QUEUE_CREATE, &queue)) {
		if (errno != EACCES)
			return bz_node_error("create a queue");
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "the priority is above the highest that this tenant may use");
	}
	lane->queue = queue;
	/* Each lane brings a worker, as far as the driver allows, so that callers run side by side.
	 */
	return bz_workers_ensure(client->workers, client->node.fd,
				 BZ_MIN(client->lane_count, client->max_workers));
}

struct braze_error *bz_lane_borrow(struct bz_client *client,
				   const struct drm_braze_queue_create *queue,
				   struct bz_lane **result)
{
	struct bz_lane *lane = bz_free_list_take(&client->idle_lanes);
	struct braze_error *error = NULL;

	*result = NULL;
	if (!lane) {
		lane = calloc(1, sizeof(*lane));
		if (!lane)
			return bz_error_no_memory();
		client->lane_count++;
	}
	if (!lane->queue.queue || lane->queue.flags != queue->flags ||
	    lane->queue.engine != queue->engine)
		error = create_queue(client, lane, *queue);
	if (error)
		bz_lane_destroy(client, lane);
	else
		*result = lane;
	return error;
}

static void release_buffers(const struct bz_client *client, struct bz_lane *lane)
{
	bz_mapped_release(&lane->inputs, client->node.fd);
	bz_mapped_release(&lane->outputs, client->node.fd);
}

void bz_lane_destroy(struct bz_client *client, struct bz_lane *lane)
{
	if (!bz_client_is_inherited(client)) {
		destroy_queue(client, lane);
		release_buffers(client, lane);
	}
	client->lane_count--;
	free(lane);
}

static void put_lane(struct bz_client *client, struct bz_lane *lane)
{
	if (!bz_free_list_put(&client->idle_lanes, lane))
		bz_lane_destroy(client, lane);
}

void bz_lanes_trim(struct bz_client *client, size_t limit)
{
	void *idle[BZ_FREE_LIST_SLOTS];
	size_t count = bz_client_is_inherited(client) ?
			       0 :
			       bz_free_list_take_all(&client->idle_lanes, idle);

	for (size_t i = 0; i < count; i++) {
		struct bz_lane *lane = idle[i];

		if (lane->inputs.size + lane->outputs.size > limit)
			release_buffers(client, lane);
		put_lane(client, lane);
	}
}

void bz_lane_return(struct bz_client *client, struct bz_lane *lane, size_t bytes)
{
	size_t limit = bz_demand_count(&client->demand, bytes);

	put_lane(client, lane);
	if (limit != SIZE_MAX)
		bz_lanes_trim(client, limit);
}
