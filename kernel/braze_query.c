// SPDX-License-Identifier: GPL-2.0-only
#include <linux/compat.h>
#include <linux/uaccess.h>

#include "braze_engine.h"
#include "braze_query.h"
#include "braze_tenant.h"
#include "braze_user.h"

#define MAX_ANSWER_BYTES SZ_4K

union answer {
	struct drm_braze_device_info device;
	struct drm_braze_engine_info engine;
	struct drm_braze_tenant tenant;
	struct drm_braze_notice notice;
};

/* This is struct drm_version as a 32-bit caller lays it out. */
struct version32 {
	s32 major, minor, patchlevel;
	struct {
		u32 length, pointer;
	} strings[3];
};

/* They are the name, the date and the description. libdrm crashes on an empty one. */
static const char *const version_strings[] = { BRAZE_NAME, "0", BRAZE_DESCRIPTION };

/* @length is the room at @to on entry, and the string's whole length on return. */
static bool put_string(unsigned int index, char __user *to, size_t *length)
{
	size_t room = to ? *length : 0;

	*length = strlen(version_strings[index]);
	return !copy_to_user(to, version_strings[index], min(room, *length));
}

static bool put_strings32(struct version32 *args)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(args->strings); i++) {
		size_t length = args->strings[i].length;

		if (!put_string(i, u64_to_user_ptr((u64)args->strings[i].pointer), &length))
			return false;
		args->strings[i].length = length;
	}
	return true;
}

int braze_version_ioctl(struct braze_client *client, void *data)
{
	struct drm_version *args = data;
	bool copied;

	args->version_major = 1;
	args->version_minor = DRM_BRAZE_VERSION;
	args->version_patchlevel = 0;
	if (in_compat_syscall())
		copied = put_strings32(data);
	else
		copied = put_string(0, args->name, &args->name_len) &&
			 put_string(1, args->date, &args->date_len) &&
			 put_string(2, args->desc, &args->desc_len);
	return copied ? 0 : -EFAULT;
}

int braze_get_cap_ioctl(struct braze_client *client, void *data)
{
	struct drm_get_cap *args = data;

	args->value = 0;
	switch (args->capability) {
	case DRM_CAP_TIMESTAMP_MONOTONIC:
		args->value = 1;
		return 0;
	case DRM_CAP_PRIME:
		if (IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
			args->value = DRM_PRIME_CAP_IMPORT | DRM_PRIME_CAP_EXPORT;
		return 0;
	case DRM_CAP_SYNCOBJ:
	case DRM_CAP_SYNCOBJ_TIMELINE:
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static struct drm_braze_device_info describe_device(struct braze_client *client)
{
	return (struct drm_braze_device_info){
		.version = DRM_BRAZE_VERSION,
		.engines = client->bdev->online,
		.max_buffer_bytes = braze_client_memory_limit(client),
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
		answer->device = describe_device(client);
		return sizeof(answer->device);
	case DRM_BRAZE_QUERY_ENGINE:
		if (args->index >= BRAZE_MAX_ENGINES || !bdev->slots[args->index].engine)
			return braze_refuse(ENOENT, "engine %u", args->index);
		answer->engine = bdev->slots[args->index].engine->info;
		return sizeof(answer->engine);
	case DRM_BRAZE_QUERY_TENANT:
		answer->tenant = client->tenant->policy;
		return sizeof(answer->tenant);
	case DRM_BRAZE_QUERY_NOTICE:
		answer->notice = bdev->notifier ? bdev->notice : (struct drm_braze_notice){};
		return sizeof(answer->notice);
	default:
		return braze_refuse(EINVAL, "type %u", args->type);
	}
}

int braze_query_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_query *args = data;
	void __user *to = u64_to_user_ptr(args->pointer);
	union answer answer;
	size_t copied;
	int size;

	if (args->pad || args->size > MAX_ANSWER_BYTES)
		return braze_refuse(EINVAL, "size %u, pad %u", args->size, args->pad);
	if (args->index && args->type != DRM_BRAZE_QUERY_ENGINE)
		return braze_refuse(EINVAL, "index %u", args->index);
	size = look_up(client, args, &answer);
	if (size < 0)
		return size;

	copied = min_t(u32, size, args->size);
	if (copy_to_user(to, &answer, copied) || clear_user(to + copied, args->size - copied))
		return -EFAULT;
	args->size = size;
	return 0;
}

int braze_notice_set_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_notice *args = data;

	if (!braze_is_padded_text(args->text, sizeof(args->text)))
		return braze_refuse(EINVAL, "a malformed notice");

	guard(braze)(client->bdev);
	client->bdev->notice = *args;
	client->bdev->notifier = client;
	return 0;
}
