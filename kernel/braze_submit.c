// SPDX-License-Identifier: GPL-2.0-only
/* Builds a job from user memory. All that can fail comes before anything is published. */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "braze_client.h"
#include "braze_job.h"
#include "braze_queue.h"
#include "braze_user.h"

static int get_entry(struct braze_job *job, struct braze_client *client,
		     const struct drm_braze_array *array, u32 i)
{
	struct drm_braze_job_buffer args;
	struct braze_buffer *buffer;
	bool workers_own;
	int err;

	err = braze_array_get(array, i, &args, sizeof(args));
	if (err)
		return err;
	workers_own =
		args.access == DRM_BRAZE_ACCESS_SCRATCH || args.access == DRM_BRAZE_ACCESS_CACHE;
	if (!workers_own &&
	    (!args.access || args.access & ~(BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE)))
		return braze_refuse(EINVAL, "buffer %u: access %#x", i, args.access);
	if (workers_own || !args.handle) {
		if (args.handle || args.offset || args.size)
			return braze_refuse(EINVAL, "buffer %u: a stray handle or range", i);
		job->table[i].access = args.access;
		return 0;
	}

	buffer = braze_buffer_lookup(client, args.handle);
	if (!buffer)
		return braze_refuse(ENOENT, "buffer %u: handle %u", i, args.handle);
	job->buffers[i] = buffer;
	if (args.offset > buffer->size || args.size > buffer->size - args.offset)
		return braze_refuse(EINVAL, "buffer %u: the range lies outside it", i);
	if (args.access & BRAZE_ACCESS_WRITE && buffer->flags & DRM_BRAZE_BUFFER_SEALED)
		return braze_refuse(EACCES, "buffer %u: it is sealed", i);

	job->table[i] = braze_whole_buffer(buffer, args.access);
	job->table[i].offset = args.offset;
	job->table[i].size = args.size;
	if (buffer->flags & DRM_BRAZE_BUFFER_RESIDENT)
		job->gpu_only = true;
	return 0;
}

static int check_stream(const struct drm_braze_stream *args)
{
	if (args->engine_class != DRM_BRAZE_CLASS_CPU && args->engine_class != DRM_BRAZE_CLASS_GPU)
		return braze_refuse(EINVAL, "stream: engine_class %u", args->engine_class);
	if (args->pad)
		return braze_refuse(EINVAL, "stream: pad %u", args->pad);
	if (max(args->command_bytes, args->preparation_bytes) > BRAZE_MAX_COMMAND_BYTES)
		return braze_refuse(E2BIG, "stream: too many commands");
	if (args->parameter_count > BRAZE_MAX_PARAMETERS)
		return braze_refuse(E2BIG, "stream: too many parameters");
	if (!IS_ALIGNED(args->command_bytes | args->preparation_bytes, BRAZE_CMD_ALIGN))
		return braze_refuse(EINVAL, "stream: the commands end mid-way");
	return 0;
}

/* Sorts them by side. One that is absent stays zero. */
static int get_streams(const struct drm_braze_array *array,
		       struct drm_braze_stream streams[BRAZE_SIDES])
{
	for (u32 i = 0; i < array->count; i++) {
		struct drm_braze_stream args, *place;
		int err;

		err = braze_array_get(array, i, &args, sizeof(args)) ?: check_stream(&args);
		if (err)
			return err;
		place = &streams[args.engine_class == DRM_BRAZE_CLASS_GPU ? BRAZE_GPU : BRAZE_CPU];
		if (place->engine_class)
			return braze_refuse(EINVAL, "stream %u: its class has one", i);
		*place = args;
	}
	return 0;
}

static bool copy_part(void *to, u64 from, size_t bytes)
{
	return !bytes || !copy_from_user(to, u64_to_user_ptr(from), bytes);
}

static int validate(const struct braze_job *job, struct braze_stream *stream)
{
	struct braze_validation v = {
		.table = job->table,
		.buffer_count = job->buffer_count,
		.stream = stream,
	};
	int err = braze_validate(&v);

	if (err)
		return braze_refuse(-err, "%s %u: %s", v.preparing ? "preparation" : "command",
				    v.command, v.why);
	return 0;
}

static int fill_stream(struct braze_job *job, struct braze_client *client,
		       struct braze_stream *stream, const struct drm_braze_stream *args)
{
	size_t parameter_bytes = args->parameter_count * sizeof(s64);
	void *commands = stream->data + parameter_bytes;

	if (!args->engine_class)
		return 0;
	stream->code = braze_buffer_lookup(client, args->code);
	if (!stream->code)
		return braze_refuse(ENOENT, "stream: code %u", args->code);
	if (!(stream->code->flags & DRM_BRAZE_BUFFER_SEALED))
		return braze_refuse(EINVAL, "stream: its code is not sealed");

	stream->parameter_count = args->parameter_count;
	stream->command_bytes = args->command_bytes;
	stream->preparation_bytes = args->preparation_bytes;
	stream->scratch_bytes = args->scratch_bytes;
	stream->cache_bytes = args->cache_bytes;
	if (!copy_part(stream->data, args->parameters, parameter_bytes) ||
	    !copy_part(commands, args->commands, args->command_bytes) ||
	    !copy_part(commands + args->command_bytes, args->preparation, args->preparation_bytes))
		return -EFAULT;
	return validate(job, stream);
}

static int get_wait(struct braze_job *job, const struct drm_braze_array *array, u32 i)
{
	struct braze_dependence *wait = &job->waits[i];

	wait->waiter = job;
	INIT_LIST_HEAD(&wait->link);
	return braze_array_get(array, i, &wait->target, sizeof(wait->target));
}

static int check_submit(const struct drm_braze_submit *args)
{
	int err;

	if (args->flags & ~DRM_BRAZE_SUBMIT_NO_FALLBACK)
		return braze_refuse(EINVAL, "flags %#x", args->flags);
	if (args->time_limit_ns > braze_period_ns(BRAZE_PERIOD_TIME_LIMIT))
		return braze_refuse(EINVAL, "time_limit_ns %llu", args->time_limit_ns);
	if (!args->streams.count)
		return braze_refuse(EINVAL, "there is no stream");

	err = braze_array_check("streams", &args->streams, sizeof(struct drm_braze_stream),
				BRAZE_SIDES);
	if (err)
		return err;
	err = braze_array_check("buffers", &args->buffers, sizeof(struct drm_braze_job_buffer),
				BRAZE_MAX_JOB_BUFFERS);
	if (err)
		return err;
	return braze_array_check("waits", &args->waits, sizeof(struct drm_braze_point),
				 BRAZE_MAX_JOB_WAITS);
}

int braze_submit_ioctl(struct braze_client *client, void *data)
{
	struct braze_device *bdev = client->bdev;
	struct drm_braze_stream streams[BRAZE_SIDES] = {};
	struct drm_braze_submit *args = data;
	struct braze_job *job;
	int err;

	err = check_submit(args) ?: get_streams(&args->streams, streams);
	if (err)
		return err;
	job = braze_job_alloc(bdev, args->buffers.count, args->waits.count, streams);
	if (!job)
		return -ENOMEM;
	job->no_fallback = args->flags & DRM_BRAZE_SUBMIT_NO_FALLBACK;
	job->gpu_only = job->no_fallback;
	job->time_limit_ns = args->time_limit_ns;
	job->wait_limit_ns = args->wait_limit_ns;

	for (u32 i = 0; !err && i < args->buffers.count; i++)
		err = get_entry(job, client, &args->buffers, i);
	for (u32 side = 0; !err && side < BRAZE_SIDES; side++)
		err = fill_stream(job, client, &job->streams[side], &streams[side]);
	for (u32 i = 0; !err && i < args->waits.count; i++)
		err = get_wait(job, &args->waits, i);
	if (!err)
		err = braze_queue_push(client, args->queue, job, &args->point);
	if (err)
		braze_job_free(job);
	return err;
}
