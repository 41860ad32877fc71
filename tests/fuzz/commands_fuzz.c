// SPDX-License-Identifier: MIT
/*
 * The input is a parameter block and then a command buffer, or a code object. What the validator
 * passes goes to the command processor, and to an engine that touches all that it is given. The
 * driver's validator must take just what those two take.
 */
#include <stdlib.h>
#include <string.h>

#include "firmware-stubs/processor.h"
#include "firmware-stubs/validate.h"
#include "tests/fuzz/driver_validator.h"
#include "tests/fuzz/fuzz.h"

#define KERNELS 3
#define PARAMETERS 8
#define BUFFERS 4

static const size_t buffer_sizes[BUFFERS] = { 256, 100, 64, 0 };
static const uint32_t access[BUFFERS] = { BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE, BRAZE_ACCESS_READ,
					  BRAZE_ACCESS_WRITE, BRAZE_ACCESS_READ };

struct engine {
	struct bz_stream base;
	struct bz_job job;
	size_t offset; /* of the command that is numbered: */
	uint32_t number;
};

static void read_bytes(const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		(void)((const volatile char *)data)[i];
}

static struct braze_error *dispatch(struct bz_stream *stream, const struct bz_dispatch *dispatch,
				    struct braze_cmd_fault *fault)
{
	struct engine *engine = (struct engine *)stream;
	const struct bz_job *job = &engine->job;

	(void)fault;
	if (dispatch->kernel >= KERNELS || dispatch->tasks <= 0 || dispatch->grain <= 0)
		found("a bad dispatch reached the engine");
	for (; engine->number < dispatch->command; engine->number++)
		engine->offset += bz_command_at(job->commands, engine->offset)->length;
	read_bytes(dispatch->sizes, dispatch->size_count * sizeof(int64_t));
	for (uint32_t i = 0; i < dispatch->buffer_count; i++) {
		const struct braze_cmd_range *range =
			bz_range_at(bz_command_at(job->commands, engine->offset), i);
		size_t bytes = (size_t)job->parameters[range->bytes];

		read_bytes(dispatch->buffers[i], bytes);
		if (range->access & BRAZE_ACCESS_WRITE)
			memset(dispatch->buffers[i], 1, bytes);
	}
	return NULL;
}

static struct braze_error *copy(struct bz_stream *stream, struct bz_buffer to,
				struct bz_buffer from)
{
	(void)stream;
	memset(to.data, 1, from.size);
	read_bytes(from.data, from.size);
	return NULL;
}

static struct braze_error *finish(struct bz_stream *stream, struct braze_cmd_fault *fault)
{
	(void)stream;
	(void)fault;
	return NULL;
}

static void *copy_of(const void *data, size_t size)
{
	void *block = malloc(size); /* NOLINT(*UnixAPI): ASan guards even an empty block */

	if (!block)
		found("out of memory");
	return memcpy(block, data, size);
}

/* Returns whether they ran. */
static bool try_commands(const int64_t *parameters, struct bz_span commands)
{
	static const char zeros[256];
	struct bz_buffer buffers[BUFFERS];
	struct engine engine = { { .dispatch = dispatch, .copy = copy, .finish = finish },
				 .job = { commands, buffers, .parameters = parameters } };
	bool ran;

	if (!went_well(bz_validate_commands(
		    commands, &(struct bz_job_limits){ KERNELS, PARAMETERS, BUFFERS, access })))
		return false;
	for (size_t i = 0; i < BUFFERS; i++)
		buffers[i] = (struct bz_buffer){ copy_of(zeros, buffer_sizes[i]),
						 .size = buffer_sizes[i] };
	ran = went_well(bz_process_job(&engine.base, &engine.job, &(struct braze_cmd_fault){ 0 }));
	for (size_t i = 0; i < BUFFERS; i++) {
		if (!(access[i] & BRAZE_ACCESS_WRITE) &&
		    memcmp(buffers[i].data, zeros, buffer_sizes[i]) != 0)
			found("buffer %zu is read-only, but was written", i);
		free(buffers[i].data);
	}
	return ran;
}

/* Of commands whose lengths are right. The driver leaves this to the worker, which has the code. */
static bool names_a_missing_kernel(struct bz_span commands)
{
	for (size_t at = 0; at < commands.size; at += bz_command_at(commands, at)->length) {
		const struct braze_cmd_dispatch *command =
			(const void *)bz_command_at(commands, at);

		if (command->header.opcode == BRAZE_CMD_DISPATCH && command->kernel >= KERNELS)
			return true;
	}
	return false;
}

static void compare_with_driver(struct bz_span whole, struct bz_span commands, bool ran)
{
	struct drm_braze_work_buffer table[BUFFERS];
	bool accepted;

	for (size_t i = 0; i < BUFFERS; i++)
		table[i] = (struct drm_braze_work_buffer){ .size = buffer_sizes[i],
							   .access = access[i] };
	accepted = driver_accepts(whole, PARAMETERS, table, BUFFERS);
	if (accepted != ran && !(accepted && names_a_missing_kernel(commands)))
		found("the driver alone %s these commands", accepted ? "takes" : "refuses");
}

static void try_code(struct bz_span code)
{
	const struct braze_code_header *header = code.data;

	if (!went_well(bz_validate_code(code)))
		return;
	read_bytes(header->target, strlen(header->target));
	for (uint32_t i = 0; i < header->kernel_count; i++)
		read_bytes((const char *)header + bz_kernel_at(header, i)->offset,
			   bz_kernel_at(header, i)->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t block = PARAMETERS * sizeof(int64_t);
	struct bz_span commands;
	int64_t *parameters;
	bool ran;

	try_code((struct bz_span){ data, size });
	if (size < block)
		return 0;
	parameters = copy_of(data, block);
	commands = (struct bz_span){ data + block, size - block };
	ran = try_commands(parameters, commands);
	if (size % BRAZE_CMD_ALIGN == 0)
		compare_with_driver((struct bz_span){ data, size }, commands, ran);
	free(parameters);
	return 0;
}
