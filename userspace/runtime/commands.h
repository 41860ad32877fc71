/* SPDX-License-Identifier: MIT */
/* What every transport needs to know of an executable's commands. */
#ifndef BZ_RUNTIME_COMMANDS_H
#define BZ_RUNTIME_COMMANDS_H

#include "base/error.h"
#include "runtime/program/program.h"
#include "uapi/braze_cmd.h"

/* Positions in a job's table of buffers */

static inline size_t bz_first_output(const struct bz_executable *executable)
{
	return BZ_BUFFER_FIRST_PORT + bz_summary_of(executable)->input_count;
}

static inline size_t bz_first_segment(const struct bz_executable *executable)
{
	return BZ_BUFFER_FIRST_PORT + bz_record_count(executable, BZ_TABLE_PORTS, struct bz_port);
}

static inline bool bz_is_written_input(const struct bz_executable *executable, size_t buffer)
{
	const struct bz_port *ports = executable->tables[BZ_TABLE_PORTS].data;

	return buffer >= BZ_BUFFER_FIRST_PORT && buffer < bz_first_output(executable) &&
	       ports[buffer - BZ_BUFFER_FIRST_PORT].written;
}

/* Validates them once, for every job has the same commands and kinds of buffer. Raises. */
void bz_commands_check(struct bz_arena *arena, const struct bz_program *program,
		       const struct bz_executable *executable);

/* Adds to @access, per buffer, what the checked commands of a run do with it. */
void bz_commands_add_access(const struct bz_executable *executable, uint32_t *access);

/* Names the node and the index. */
struct braze_error *bz_fault_error(const struct bz_executable *executable, enum bz_phase phase,
				   const struct braze_cmd_fault *fault);

#endif
