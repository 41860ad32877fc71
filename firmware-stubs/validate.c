// SPDX-License-Identifier: MIT
#include "firmware-stubs/validate.h"

#define malformed(...) bz_error_new(BRAZE_ERROR_MODEL, __VA_ARGS__)

static bool is_aligned(uint64_t value)
{
	return value % BRAZE_CMD_ALIGN == 0;
}

/* Whether the fields that a newer writer added to a struct are all unused. */
static bool excess_is_zero(const void *object, size_t known, size_t size)
{
	for (size_t i = known; i < size; i++)
		if (((const char *)object)[i])
			return false;
	return true;
}

static struct braze_error *validate_range(const struct braze_cmd_range *range, size_t stride,
					  const struct bz_job_limits *limits)
{
	if (!excess_is_zero(range, sizeof(*range), stride))
		return malformed("it has unknown fields");
	if (range->buffer >= limits->buffer_count)
		return malformed("there is no buffer %u", range->buffer);
	if (!range->access || range->access & ~limits->access[range->buffer])
		return malformed("access %#x is not allowed on buffer %u", range->access,
				 range->buffer);
	if (BZ_MAX(range->offset, range->bytes) >= limits->parameter_count)
		return malformed("its offset or length is past the last parameter");
	return NULL;
}

static struct braze_error *validate_ranges(const struct braze_cmd_header *command, size_t stride,
					   const struct bz_job_limits *limits)
{
	for (uint32_t i = 0; i < bz_range_count(command); i++) {
		struct braze_error *error = validate_range(bz_range_at(command, i), stride, limits);

		if (error)
			return bz_error_wrap(error, "range %u", i);
	}
	return NULL;
}

static struct braze_error *validate_dispatch(const struct braze_cmd_dispatch *dispatch,
					     const struct bz_job_limits *limits)
{
	if (dispatch->header.length < sizeof(*dispatch))
		return malformed("it is too short for a dispatch");
	if (dispatch->flags)
		return malformed("unknown flags %#x", dispatch->flags);
	if (dispatch->kernel >= limits->kernel_count)
		return malformed("there is no kernel %u", dispatch->kernel);
	if (BZ_MAX(BZ_MAX(dispatch->tasks, dispatch->grain), dispatch->scratch) >=
	    limits->parameter_count)
		return malformed("its tasks, grain or scratch is past the last parameter");
	if ((uint64_t)dispatch->first_size + dispatch->size_count > limits->parameter_count)
		return malformed("its sizes run past the last parameter");
	if (dispatch->range_count > BRAZE_CMD_MAX_RANGES)
		return malformed("it has more than %d ranges", BRAZE_CMD_MAX_RANGES);
	if (dispatch->range_offset < sizeof(*dispatch) || !is_aligned(dispatch->range_offset) ||
	    dispatch->range_stride < sizeof(struct braze_cmd_range) ||
	    !is_aligned(dispatch->range_stride) ||
	    dispatch->range_offset + (uint64_t)dispatch->range_count * dispatch->range_stride !=
		    dispatch->header.length)
		return malformed("its ranges do not fit its length");
	if (!excess_is_zero(dispatch, sizeof(*dispatch), dispatch->range_offset))
		return malformed("it has unknown fields");

	return validate_ranges(&dispatch->header, dispatch->range_stride, limits);
}

static struct braze_error *validate_copy(const struct braze_cmd_copy *copy,
					 const struct bz_job_limits *limits)
{
	if (copy->header.length < sizeof(*copy))
		return malformed("it is too short for a copy");
	if (!excess_is_zero(copy, sizeof(*copy), copy->header.length))
		return malformed("it has unknown fields");
	if (copy->from.access != BRAZE_ACCESS_READ || copy->to.access != BRAZE_ACCESS_WRITE ||
	    copy->from.bytes != copy->to.bytes)
		return malformed("a copy reads one range, and writes one of the same length");
	return validate_ranges(&copy->header, sizeof(copy->from), limits);
}

static struct braze_error *validate_command(const struct braze_cmd_header *header, size_t room,
					    const struct bz_job_limits *limits)
{
	if (header->length < sizeof(*header) || header->length > room ||
	    !is_aligned(header->length))
		return malformed("bad length %u", header->length);
	if (header->opcode == BRAZE_CMD_DISPATCH)
		return validate_dispatch((const void *)header, limits);
	if (header->opcode == BRAZE_CMD_COPY)
		return validate_copy((const void *)header, limits);
	return malformed("unknown opcode %u", header->opcode);
}

struct braze_error *bz_validate_commands(struct bz_span commands,
					 const struct bz_job_limits *limits)
{
	if (!is_aligned((uintptr_t)commands.data) || !is_aligned(commands.size))
		return malformed("the command buffer is not aligned");
	for (size_t offset = 0, number = 0; offset < commands.size; number++) {
		const struct braze_cmd_header *header = bz_command_at(commands, offset);
		struct braze_error *error =
			validate_command(header, commands.size - offset, limits);

		if (error)
			return bz_error_wrap(error, "command %zu", number);
		offset += header->length;
	}
	return NULL;
}

struct braze_error *bz_validate_code(struct bz_span code)
{
	const struct braze_code_header *header = code.data;

	if (!is_aligned((uintptr_t)code.data) || code.size < sizeof(*header) ||
	    header->magic != BRAZE_CODE_MAGIC || header->target[sizeof(header->target) - 1])
		return malformed("the code object has no valid header");
	if (header->kernel_offset < sizeof(*header) || !is_aligned(header->kernel_offset) ||
	    header->kernel_stride < sizeof(struct braze_code_kernel) ||
	    !is_aligned(header->kernel_stride) ||
	    header->kernel_offset + (uint64_t)header->kernel_count * header->kernel_stride >
		    code.size)
		return malformed("the table of kernels does not fit the code object");
	if (!excess_is_zero(header, sizeof(*header) + sizeof(struct braze_code_options),
			    header->kernel_offset) ||
	    bz_code_options(code).flags & ~BRAZE_CODE_SHARES_CACHE)
		return malformed("the code object has unknown fields");

	for (uint32_t i = 0; i < header->kernel_count; i++) {
		const struct braze_code_kernel *kernel = bz_kernel_at(header, i);

		if (!excess_is_zero(kernel, sizeof(*kernel), header->kernel_stride))
			return malformed("kernel %u has unknown fields", i);
		if (!kernel->size || kernel->offset > code.size ||
		    kernel->size > code.size - kernel->offset)
			return malformed("kernel %u lies outside the code object", i);
	}
	return NULL;
}
