// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "braze_engine.h"
#include "braze_query.h"
#include "braze_tenant.h"

#define MAX_ANSWER_BYTES SZ_4K

union answer {
	struct drm_braze_device_info device;
	struct drm_braze_engine_info engine;
	struct drm_braze_tenant tenant;
};

static struct drm_braze_device_info describe_device(struct braze_device *bdev)
{
	return (struct drm_braze_device_info){
		.version = DRM_BRAZE_VERSION,
		.engines = bdev->online,
		.max_buffer_bytes = braze_client_memory_bytes(),
		.max_queued_bytes = BRAZE_MAX_QUEUED_BYTES,
		.max_time_limit_ns = braze_period_ns(BRAZE_PERIOD_TIME_LIMIT),
		.slice_ns = braze_period_ns(BRAZE_PERIOD_SLICE),
		.max_buffers = BRAZE_MAX_BUFFERS,
		.max_queues = BRAZE_MAX_QUEUES,
		.max_cpu_workers = BRAZE_MAX_CPU_WORKERS,
		.queue_depth = BRAZE_QUEUE_DEPTH,
		.kept_results = BRAZE_KEPT_RESULTS,
		.max_job_buffers = BRAZE_MAX_JOB_BUFFERS,
		.max_job_waits = BRAZE_MAX_JOB_WAITS,
		.max_parameters = BRAZE_MAX_PARAMETERS,
		.max_command_bytes = BRAZE_MAX_COMMAND_BYTES,
		.max_clients = BRAZE_MAX_CLIENTS,
	};
}

/* Returns the answer's size. */
static int look_up(struct braze_client *client, const struct drm_braze_query *args,
		   union answer *answer)
{
	struct braze_device *bdev = client->bdev;

	guard(braze)(bdev);
	switch (args->type) {
	case DRM_BRAZE_QUERY_DEVICE:
		answer->device = describe_device(bdev);
		return sizeof(answer->device);
	case DRM_BRAZE_QUERY_ENGINE:
		if (args->index >= BRAZE_MAX_ENGINES || !bdev->slots[args->index].engine)
			return braze_refuse(bdev, ENOENT, "engine %u", args->index);
		answer->engine = bdev->slots[args->index].engine->info;
		return sizeof(answer->engine);
	case DRM_BRAZE_QUERY_TENANT:
		answer->tenant = client->tenant->policy;
		return sizeof(answer->tenant);
	default:
		return braze_refuse(bdev, EINVAL, "type %u", args->type);
	}
}

int braze_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct braze_device *bdev = to_braze_device(drm);
	struct drm_braze_query *args = data;
	void __user *to = u64_to_user_ptr(args->pointer);
	union answer answer;
	size_t copied;
	int size;

	if (args->pad || args->size > MAX_ANSWER_BYTES)
		return braze_refuse(bdev, EINVAL, "size %u, pad %u", args->size, args->pad);
	if (args->index && args->type != DRM_BRAZE_QUERY_ENGINE)
		return braze_refuse(bdev, EINVAL, "index %u", args->index);
	size = look_up(file->driver_priv, args, &answer);
	if (size < 0)
		return size;

	copied = umin(size, args->size);
	if (copy_to_user(to, &answer, copied) || clear_user(to + copied, args->size - copied))
		return -EFAULT;
	args->size = size;
	return 0;
}
