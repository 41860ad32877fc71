/* SPDX-License-Identifier: MIT */
/* Checks all that can be known of commands and code objects before a job's sizes are. */
#ifndef BZ_FIRMWARE_VALIDATE_H
#define BZ_FIRMWARE_VALIDATE_H

#include "base/error.h"
#include "uapi/braze_cmd.h"

/* What every job that uses a command buffer provides. */
struct bz_job_limits {
	uint32_t kernel_count, parameter_count, buffer_count;
	const uint32_t *access; /* BRAZE_ACCESS_* flags, per buffer */
};

struct braze_error *bz_validate_commands(struct bz_span commands,
					 const struct bz_job_limits *limits);

/* Checks the header and the table of kernels. The code itself is the engine's affair. */
struct braze_error *bz_validate_code(struct bz_span code);

/* Returns the options of validated @code, which are zero if it has none. */
static inline struct braze_code_options bz_code_options(struct bz_span code)
{
	const struct braze_code_header *header = code.data;

	if (header->kernel_offset == sizeof(*header))
		return (struct braze_code_options){ 0 };
	return *(const struct braze_code_options *)(header + 1);
}

static inline const struct braze_cmd_header *bz_command_at(struct bz_span commands, size_t offset)
{
	return (const void *)((const char *)commands.data + offset);
}

/* Declares @command as a pointer to each of the validated @commands in turn. */
#define bz_each_command(command, commands)                                                        \
	for (const struct braze_cmd_header *command = (commands).data;                            \
	     (size_t)((const char *)(command) - (const char *)(commands).data) < (commands).size; \
	     (command) = (const void *)((const char *)(command) + (command)->length))

/* The ranges of a validated @command of any kind. A copy's source comes first. */
static inline uint32_t bz_range_count(const struct braze_cmd_header *command)
{
	if (command->opcode == BRAZE_CMD_COPY)
		return 2;
	return ((const struct braze_cmd_dispatch *)command)->range_count;
}

static inline const struct braze_cmd_range *bz_range_at(const struct braze_cmd_header *command,
							size_t index)
{
	const struct braze_cmd_dispatch *dispatch = (const void *)command;
	const struct braze_cmd_copy *copy = (const void *)command;

	if (command->opcode == BRAZE_CMD_COPY)
		return index ? &copy->to : &copy->from;
	return (const void *)((const char *)command + dispatch->range_offset +
			      index * dispatch->range_stride);
}

static inline const struct braze_code_kernel *bz_kernel_at(const struct braze_code_header *header,
							   size_t index)
{
	return (const void *)((const char *)header + header->kernel_offset +
			      index * header->kernel_stride);
}

#endif
