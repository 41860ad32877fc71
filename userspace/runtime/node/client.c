// SPDX-License-Identifier: MIT
#include "runtime/node/client.h"

#include <errno.h>
#include <stdlib.h>
#include <xf86drm.h>

#include "runtime/node/buffer.h"
#include "runtime/node/workers.h"

static struct braze_error *seal_program(struct bz_client *client)
{
	const struct bz_client_setup *setup = client->setup;
	struct braze_error *error = NULL;

	for (size_t i = 0; i < setup->stream_count && !error; i++)
		error = bz_seal(client->node.fd, setup->executables[i]->tables[BZ_TABLE_CODE],
				"the code", &client->code[i]);
	for (size_t i = 0; i < setup->program->segments.count && !error; i++)
		error = bz_seal(client->node.fd, setup->program->segments.items[i], "the weights",
				&client->segments[i]);
	return error;
}

static struct braze_error *set_up(struct bz_client *client)
{
	struct drm_braze_device_info device = { 0 };
	int fd;
	struct braze_error *error = bz_node_open(client->setup->path, &fd);

	bz_private_fd_adopt(&client->node, fd);
	if (!error)
		error = bz_node_describe(fd, &device) ?: seal_program(client);
	client->max_workers = (int)device.max_cpu_workers;
	return error ?: braze_workers_start(fd, 1, client->setup->threads, &client->workers);
}

struct braze_error *bz_client_open(const struct bz_client_setup *setup, struct bz_client **result)
{
	struct bz_client *client = calloc(1, sizeof(*client) + setup->program->segments.count *
								       sizeof(*client->segments));
	struct braze_error *error;

	*result = NULL;
	if (!client)
		return bz_error_no_memory();
	client->setup = setup;
	error = set_up(client);
	if (error)
		bz_client_close(client);
	else
		*result = client;
	return error;
}

void bz_client_close(struct bz_client *client)
{
	while (client) {
		struct bz_client *inherited = client->inherited;

		/* A child that no fork handler ran in may still hold the fd. */
		if (!bz_client_is_inherited(client))
			drmIoctl(client->node.fd, DRM_IOCTL_BRAZE_SHUTDOWN,
				 &(struct drm_braze_shutdown){ 0 });
		braze_error_free(braze_workers_stop(client->workers));
		bz_private_fd_close(&client->node);
		free(client);
		client = inherited;
	}
}

struct braze_error *bz_client_create_queue(struct bz_client *client, uint32_t *queue)
{
	struct drm_braze_queue_create call = client->setup->queue;
	struct braze_error *error;
	int count;

	if (drmIoctl(client->node.fd, DRM_IOCTL_BRAZE_QUEUE_CREATE, &call)) {
		if (errno != EACCES)
			return bz_node_error("create a queue");
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "the priority is above the highest that this tenant may use");
	}
	count = ++client->queue_count;
	error = bz_workers_ensure(client->workers, client->node.fd,
				  BZ_MIN(count, client->max_workers));
	if (error)
		bz_client_destroy_queue(client, call.queue);
	else
		*queue = call.queue;
	return error;
}

void bz_client_destroy_queue(struct bz_client *client, uint32_t queue)
{
	drmIoctl(client->node.fd, DRM_IOCTL_BRAZE_QUEUE_DESTROY,
		 &(struct drm_braze_queue){ .queue = queue });
	client->queue_count--;
}
