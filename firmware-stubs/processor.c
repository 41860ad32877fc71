// SPDX-License-Identifier: MIT
#include "firmware-stubs/processor.h"

#include <inttypes.h>

#include "base/watch.h"
#include "firmware-stubs/validate.h"

const struct bz_cache_part *bz_cache_find(const struct bz_cache_map *map, size_t offset,
					  size_t bytes)
{
	for (size_t low = 0, high = map->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct bz_cache_part *part = &map->parts[middle];

		if (offset < part->offset)
			high = middle;
		else if (offset - part->offset >= part->memory.size)
			low = middle + 1;
		else
			return bytes <= part->memory.size - (offset - part->offset) ? part : NULL;
	}
	return NULL;
}

/* Finds the memory of one of @command's ranges, if that fits its buffer. */
static struct braze_error *resolve_range(const struct bz_job *job,
					 const struct braze_cmd_header *command, uint32_t index,
					 struct bz_buffer *part)
{
	const struct braze_cmd_range *range = bz_range_at(command, index);
	struct bz_buffer buffer = job->buffers[range->buffer];
	int64_t offset = job->parameters[range->offset];
	int64_t bytes = job->parameters[range->bytes];

	*part = (struct bz_buffer){ 0 };
	if (job->cache && range->buffer == job->cache_buffer) {
		const struct bz_cache_part *found = bz_cache_find(job->cache, offset, bytes);

		if (found)
			*part = bz_buffer_part(found->memory, offset - found->offset, bytes);
		if (found || !bytes)
			return NULL;
	}
	/* Read as unsigned, a negative number is too large as well. */
	if ((uint64_t)offset > buffer.size || (uint64_t)bytes > buffer.size - offset)
		return bz_error_new(BRAZE_ERROR_ARGUMENT,
				    "range %u: %" PRId64 " bytes at %" PRId64
				    " do not fit buffer %u, which has %zu",
				    index, bytes, offset, range->buffer, buffer.size);
	*part = bz_buffer_part(buffer, (size_t)offset, (size_t)bytes);
	return NULL;
}

static struct braze_error *find_addresses(const struct bz_stream *stream, const struct bz_job *job,
					  const struct braze_cmd_dispatch *command,
					  void **addresses, size_t *bytes)
{
	for (uint32_t i = 0; i < command->range_count; i++) {
		struct bz_buffer part;
		struct braze_error *error = resolve_range(job, &command->header, i, &part);
		bool in_reach = part.on_gpu == stream->on_gpu;

		if (error)
			return error;
		if (part.size && !in_reach)
			return bz_error_new(BRAZE_ERROR_ARGUMENT,
					    "range %u is not in the memory that kernels use", i);
		addresses[i] = in_reach ? part.data : NULL;
		bytes[i] = part.size;
	}
	return NULL;
}

static struct braze_error *issue_dispatch(struct bz_stream *stream, const struct bz_job *job,
					  const struct braze_cmd_dispatch *command, bool timed,
					  struct braze_cmd_fault *fault)
{
	int64_t scratch_bytes = job->parameters[command->scratch];
	void *addresses[BRAZE_CMD_MAX_RANGES];
	size_t bytes[BRAZE_CMD_MAX_RANGES];
	struct braze_error *error;
	struct bz_dispatch dispatch = {
		.kernel = command->kernel,
		.tasks = job->parameters[command->tasks],
		.grain = job->parameters[command->grain],
		.scratch_bytes = (size_t)scratch_bytes,
		.buffers = addresses,
		.buffer_bytes = bytes,
		.sizes = job->parameters + command->first_size,
		.buffer_count = command->range_count,
		.size_count = command->size_count,
		.command = fault->command,
		.timed = timed,
	};

	if (!dispatch.tasks)
		return NULL;
	if (dispatch.tasks < 0 || dispatch.grain <= 0 || scratch_bytes < 0)
		return bz_error_new(BRAZE_ERROR_ARGUMENT,
				    "cannot run %" PRId64 " tasks of grain %" PRId64
				    " with %" PRId64 " bytes of scratch",
				    dispatch.tasks, dispatch.grain, scratch_bytes);
	error = find_addresses(stream, job, command, addresses, bytes);
	return error ?: stream->dispatch(stream, &dispatch, fault);
}

static struct braze_error *issue_copy(struct bz_stream *stream, const struct bz_job *job,
				      const struct braze_cmd_header *command)
{
	struct bz_buffer from, to;
	struct braze_error *error = resolve_range(job, command, 0, &from);

	if (!error)
		error = resolve_range(job, command, 1, &to);
	return error || !from.size ? error : stream->copy(stream, to, from);
}

struct braze_error *bz_issue_slice(struct bz_stream *stream, const struct bz_job *job,
				   struct bz_slice *slice, struct braze_cmd_fault *fault)
{
	bool timed = slice->duration_ns || slice->observer;
	int64_t start = timed ? stream->clock(stream) : 0, last = start;

	*fault = (struct braze_cmd_fault){ 0 };
	slice->next_command = 0;
	for (size_t offset = 0; offset < job->commands.size; fault->command++) {
		const struct braze_cmd_header *command = bz_command_at(job->commands, offset);
		struct braze_error *error;

		offset += command->length;
		if (fault->command < slice->first_command)
			continue;
		if (slice->duration_ns && fault->command > slice->first_command &&
		    (uint64_t)(stream->clock(stream) - start) >= slice->duration_ns) {
			slice->next_command = fault->command;
			break;
		}
		/* A GPU's commands are only queued here, so there is nothing to cut short. */
		error = stream->on_gpu ? NULL : bz_watch_poll();
		if (error)
			return error;
		if (command->opcode == BRAZE_CMD_COPY)
			error = issue_copy(stream, job, command);
		else
			error = issue_dispatch(stream, job, (const void *)command, timed, fault);
		if (error || fault->check)
			return bz_error_wrap(error, "command %u", fault->command);
		if (slice->observer) {
			int64_t now = stream->clock(stream);

			slice->observer->ended(slice->observer, fault->command, last, now);
			last = now;
		}
	}
	return NULL;
}

struct braze_error *bz_process_slice(struct bz_stream *stream, const struct bz_job *job,
				     struct bz_slice *slice, struct braze_cmd_fault *fault)
{
	return bz_stream_finish(stream, bz_issue_slice(stream, job, slice, fault), fault);
}

struct braze_error *bz_process_job(struct bz_stream *stream, const struct bz_job *job,
				   struct braze_cmd_fault *fault)
{
	return bz_process_slice(stream, job, &(struct bz_slice){ 0 }, fault);
}
