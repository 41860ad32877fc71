// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks the driver's own copy of a command buffer, so that a worker can trust its structure, and
 * that each range lies within what the job may touch. The code object means nothing to the driver.
 */
#ifdef __KERNEL__
#include <linux/align.h>
#include <linux/errno.h>
#include <linux/minmax.h>
#include <linux/string.h>
#endif

#include "braze_validate.h"

static int refuse(struct braze_validation *v, int err, const char *why)
{
	v->why = why;
	return -err;
}

static s64 parameter(const struct braze_validation *v, u32 index)
{
	return ((const s64 *)v->stream->data)[index];
}

static bool has_unknown_fields(const void *object, size_t known, size_t size)
{
	return memchr_inv(object + known, 0, size - known);
}

static u32 allowed_access(const struct braze_validation *v,
			  const struct drm_braze_work_buffer *entry)
{
	if (entry->access == DRM_BRAZE_ACCESS_SCRATCH)
		return BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE;
	if (entry->access == DRM_BRAZE_ACCESS_CACHE)
		return BRAZE_ACCESS_READ | (v->preparing ? BRAZE_ACCESS_WRITE : 0);
	if (v->preparing && entry->id && !(entry->flags & DRM_BRAZE_BUFFER_SEALED))
		return 0;
	return entry->access;
}

static u64 size_of(const struct braze_validation *v, const struct drm_braze_work_buffer *entry)
{
	if (entry->access == DRM_BRAZE_ACCESS_SCRATCH)
		return v->stream->scratch_bytes;
	if (entry->access == DRM_BRAZE_ACCESS_CACHE)
		return v->stream->cache_bytes;
	return entry->size;
}

/* The parameters of a range that is not @used may have any values. */
static int validate_range(struct braze_validation *v, const struct braze_cmd_range *range,
			  size_t size, bool used)
{
	const struct drm_braze_work_buffer *entry;
	s64 offset, bytes;

	if (has_unknown_fields(range, sizeof(*range), size))
		return refuse(v, EINVAL, "a range has unknown fields");
	if (range->buffer >= v->buffer_count)
		return refuse(v, EINVAL, "a range has no buffer");
	if (!range->access || range->access & ~(BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE))
		return refuse(v, EINVAL, "a range has unknown access flags, or none");
	if (max(range->offset, range->bytes) >= v->stream->parameter_count)
		return refuse(v, EINVAL, "a range has no parameters");

	entry = &v->table[range->buffer];
	if (range->access & ~allowed_access(v, entry))
		return refuse(v, EACCES, "a range needs more access than its entry gives");
	if (!used)
		return 0;

	offset = parameter(v, range->offset);
	bytes = parameter(v, range->bytes);
	if (offset < 0 || bytes < 0 || (u64)offset + bytes > size_of(v, entry))
		return refuse(v, EINVAL, "a range lies outside its entry");
	return 0;
}

static bool ranges_fit(const struct braze_cmd_dispatch *dispatch)
{
	u64 end = dispatch->range_offset + (u64)dispatch->range_count * dispatch->range_stride;

	return dispatch->range_count <= BRAZE_CMD_MAX_RANGES && end == dispatch->header.length &&
	       dispatch->range_offset >= sizeof(*dispatch) &&
	       dispatch->range_stride >= sizeof(struct braze_cmd_range) &&
	       IS_ALIGNED(dispatch->range_offset | dispatch->range_stride, BRAZE_CMD_ALIGN);
}

static int validate_dispatch(struct braze_validation *v, const struct braze_cmd_dispatch *dispatch)
{
	u32 count = v->stream->parameter_count;
	const void *ranges;
	s64 tasks;

	if (dispatch->header.length < sizeof(*dispatch) || !ranges_fit(dispatch))
		return refuse(v, EINVAL, "the dispatch does not fit its length");
	if (dispatch->flags ||
	    has_unknown_fields(dispatch, sizeof(*dispatch), dispatch->range_offset))
		return refuse(v, EINVAL, "unknown flags or fields");
	if (max3(dispatch->tasks, dispatch->grain, dispatch->scratch) >= count ||
	    (u64)dispatch->first_size + dispatch->size_count > count)
		return refuse(v, EINVAL, "there are too few parameters");

	tasks = parameter(v, dispatch->tasks);
	if (tasks && (tasks < 0 || parameter(v, dispatch->grain) <= 0 ||
		      parameter(v, dispatch->scratch) < 0))
		return refuse(v, EINVAL, "bad tasks, grain or scratch");

	ranges = (const void *)dispatch + dispatch->range_offset;
	for (u32 i = 0; i < dispatch->range_count; i++) {
		u32 stride = dispatch->range_stride;
		int err = validate_range(v, ranges + i * stride, stride, tasks != 0);

		if (err)
			return err;
	}
	return 0;
}

static int validate_copy(struct braze_validation *v, const struct braze_cmd_copy *copy)
{
	int err;

	if (copy->header.length < sizeof(*copy))
		return refuse(v, EINVAL, "the copy does not fit its length");
	if (has_unknown_fields(copy, sizeof(*copy), copy->header.length))
		return refuse(v, EINVAL, "unknown fields");
	if (copy->from.access != BRAZE_ACCESS_READ || copy->to.access != BRAZE_ACCESS_WRITE ||
	    copy->from.bytes != copy->to.bytes)
		return refuse(v, EINVAL, "the copy's ranges have the wrong access or length");

	err = validate_range(v, &copy->from, sizeof(copy->from), true);
	return err ?: validate_range(v, &copy->to, sizeof(copy->to), true);
}

/* @bytes is a multiple of BRAZE_CMD_ALIGN, so a header always fits. */
static int validate_commands(struct braze_validation *v, const void *commands, u32 bytes)
{
	for (v->command = 0; bytes; v->command++) {
		const struct braze_cmd_header *header = commands;
		int err;

		if (header->length > bytes || !IS_ALIGNED(header->length, BRAZE_CMD_ALIGN))
			return refuse(v, EINVAL, "bad length");
		if (header->opcode == BRAZE_CMD_DISPATCH)
			err = validate_dispatch(v, commands);
		else if (header->opcode == BRAZE_CMD_COPY)
			err = validate_copy(v, commands);
		else
			err = refuse(v, EINVAL, "unknown opcode");
		if (err)
			return err;
		commands += header->length;
		bytes -= header->length;
	}
	return 0;
}

int braze_validate(struct braze_validation *v)
{
	struct braze_stream *stream = v->stream;
	const void *commands = stream->data + stream->parameter_count * sizeof(s64);
	int err = validate_commands(v, commands, stream->command_bytes);

	if (err)
		return err;
	stream->command_count = v->command;
	v->preparing = true;
	return validate_commands(v, commands + stream->command_bytes, stream->preparation_bytes);
}
