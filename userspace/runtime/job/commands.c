// SPDX-License-Identifier: MIT
#include "runtime/job/commands.h"

#include <inttypes.h>

#include "firmware-stubs/validate.h"
#include "runtime/program/damage.h"

static bool may_write(const struct bz_executable *executable, enum bz_phase phase, size_t buffer)
{
	if (phase == BZ_PHASE_PREPARE)
		return buffer == BZ_BUFFER_PREPACKED;
	return buffer == BZ_BUFFER_WORKSPACE || bz_is_written_input(executable, buffer) ||
	       bz_is_output(executable, buffer);
}

static void check_uses(const struct bz_executable *executable)
{
	const uint32_t *uses = executable->tables[BZ_TABLE_USES].data;
	size_t count = 0;

	bz_each_command(command, executable->tables[BZ_TABLE_RUN]) {
		bz_program_expect(command->opcode == BRAZE_CMD_DISPATCH, "command");
		count += bz_range_count(command);
	}
	bz_program_expect(count == bz_record_count(executable, BZ_TABLE_USES, *uses),
			  "table of uses");
	for (size_t i = 0; i < count; i++)
		bz_program_expect(uses[i] <= i, "table of uses");
}

void bz_commands_check(struct bz_arena *arena, const struct bz_program *program,
		       const struct bz_executable *executable)
{
	const struct braze_code_header *code = executable->tables[BZ_TABLE_CODE].data;
	size_t buffer_count = bz_first_segment(executable) + program->segments.count;
	uint32_t *access = bz_new_array(arena, uint32_t, buffer_count);
	struct bz_job_limits limits = {
		.parameter_count = bz_parameter_count(executable),
		.buffer_count = buffer_count,
		.access = access,
	};

	bz_raise_if(bz_validate_code(executable->tables[BZ_TABLE_CODE]));
	limits.kernel_count = code->kernel_count;
	for (enum bz_phase phase = 0; phase < BZ_PHASE_COUNT; phase++) {
		for (size_t i = 0; i < buffer_count; i++) {
			access[i] = BRAZE_ACCESS_READ;
			if (may_write(executable, phase, i))
				access[i] |= BRAZE_ACCESS_WRITE;
		}
		bz_raise_if(bz_validate_commands(executable->tables[bz_commands_table(phase)],
						 &limits));
	}
	bz_program_expect(bz_code_options(executable->tables[BZ_TABLE_CODE]).flags &
				  BRAZE_CODE_SHARES_CACHE,
			  "code");
	check_uses(executable);
}

void bz_commands_add_access(const struct bz_executable *executable, uint32_t *access)
{
	bz_each_command(command, executable->tables[BZ_TABLE_RUN])
		for (uint32_t i = 0; i < bz_range_count(command); i++)
			access[bz_range_at(command, i)->buffer] |= bz_range_at(command, i)->access;
}

static const char *blamed_node(const struct bz_executable *executable,
			       const struct braze_cmd_fault *fault)
{
	const struct bz_blame *blames = executable->tables[BZ_TABLE_BLAME].data;

	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_BLAME, *blames); i++)
		if (blames[i].command == fault->command && blames[i].check == fault->check)
			return bz_string_at(executable, blames[i].origin);
	return "";
}

struct braze_error *bz_fault_error(const struct bz_executable *executable,
				   const struct braze_cmd_fault *fault)
{
	const char *node = blamed_node(executable, fault);
	int64_t index = fault->index, extent = fault->extent;
	struct braze_error *error;

	if (extent == BRAZE_FAULT_ZERO_DIVISOR)
		error = bz_error_new(BRAZE_ERROR_VALUE, "integer division by zero");
	else if (extent == BRAZE_FAULT_BAD_VALUE)
		error = bz_error_new(BRAZE_ERROR_VALUE, "a value is out of range");
	else if (extent == BRAZE_FAULT_NEGATIVE_INDEX)
		error = bz_error_new(BRAZE_ERROR_INDEX, "index %" PRId64 " must not be negative",
				     index);
	else if (extent > 0)
		error = bz_error_new(BRAZE_ERROR_INDEX,
				     "index %" PRId64 " is out of range [%" PRId64 ", %" PRId64 "]",
				     index, -extent, extent - 1);
	else
		error = bz_error_new(BRAZE_ERROR_INDEX,
				     "index %" PRId64 " is out of range: the axis is empty", index);
	return *node ? bz_error_wrap(error, "node %s", node) : error;
}
