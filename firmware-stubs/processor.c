// SPDX-License-Identifier: MIT
#include "firmware-stubs/processor.h"

#include <inttypes.h>

#include "base/clock.h"
#include "firmware-stubs/validate.h"

static struct braze_error *resolve_ranges(const struct braze_cmd_dispatch *command,
					  const struct bz_job *job, void **addresses)
{
	for (uint32_t i = 0; i < command->range_count; i++) {
		const struct braze_cmd_range *range = bz_range_at(command, i);
		const struct bz_buffer *buffer = &job->buffers[range->buffer];
		int64_t offset = job->parameters[range->offset];
		int64_t bytes = job->parameters[range->bytes];

		/* Read as unsigned, a negative number is too large as well. */
		if ((uint64_t)offset > buffer->size || (uint64_t)bytes > buffer->size - offset)
			return bz_error_new(BRAZE_ERROR_ARGUMENT,
					    "range %u: %" PRId64 " bytes at %" PRId64
					    " do not fit buffer %u, which has %zu",
					    i, bytes, offset, range->buffer, buffer->size);
		addresses[i] = offset ? buffer->data + offset : buffer->data;
	}
	return NULL;
}

static struct braze_error *process_dispatch(struct bz_stream *stream, const struct bz_job *job,
					    const struct braze_cmd_dispatch *command,
					    struct braze_cmd_fault *fault)
{
	int64_t scratch_bytes = job->parameters[command->scratch];
	void *addresses[BRAZE_CMD_MAX_RANGES];
	struct bz_dispatch dispatch = {
		.kernel = command->kernel,
		.tasks = job->parameters[command->tasks],
		.grain = job->parameters[command->grain],
		.scratch_bytes = (size_t)scratch_bytes,
		.buffers = addresses,
		.sizes = job->parameters + command->first_size,
	};

	if (!dispatch.tasks)
		return NULL;
	if (dispatch.tasks < 0 || dispatch.grain <= 0 || scratch_bytes < 0)
		return bz_error_new(BRAZE_ERROR_ARGUMENT,
				    "cannot run %" PRId64 " tasks of grain %" PRId64
				    " with %" PRId64 " bytes of scratch",
				    dispatch.tasks, dispatch.grain, scratch_bytes);
	return resolve_ranges(command, job, addresses) ?:
							 stream->dispatch(stream, &dispatch, fault);
}

struct braze_error *bz_process_slice(struct bz_stream *stream, const struct bz_job *job,
				     struct bz_slice *slice, struct braze_cmd_fault *fault)
{
	int64_t start = slice->duration_ns ? bz_nanoseconds() : 0;

	*fault = (struct braze_cmd_fault){ 0 };
	slice->next_command = 0;
	for (size_t offset = 0; offset < job->commands.size; fault->command++) {
		const struct braze_cmd_dispatch *command = bz_command_at(job->commands, offset);
		struct braze_error *error;

		offset += command->header.length;
		if (fault->command < slice->first_command)
			continue;
		if (slice->duration_ns && fault->command > slice->first_command &&
		    (uint64_t)(bz_nanoseconds() - start) >= slice->duration_ns) {
			slice->next_command = fault->command;
			break;
		}
		error = process_dispatch(stream, job, command, fault);
		if (error || fault->check)
			return bz_error_wrap(error, "command %u", fault->command);
	}
	return NULL;
}

struct braze_error *bz_process_job(struct bz_stream *stream, const struct bz_job *job,
				   struct braze_cmd_fault *fault)
{
	return bz_process_slice(stream, job, &(struct bz_slice){ 0 }, fault);
}
