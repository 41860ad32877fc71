/* SPDX-License-Identifier: MIT */
/* What every device needs to know of an executable's commands. */
#ifndef BZ_RUNTIME_JOB_COMMANDS_H
#define BZ_RUNTIME_JOB_COMMANDS_H

#include "base/error.h"
#include "runtime/program/program.h"
#include "uapi/braze_cmd.h"

/* The next few give positions in a job's table of buffers. */

static inline size_t bz_first_output(const struct bz_executable *executable)
{
	return BZ_BUFFER_FIRST_PORT + bz_input_count(executable);
}

static inline size_t bz_first_segment(const struct bz_executable *executable)
{
	return bz_first_output(executable) + bz_output_count(executable);
}

static inline bool bz_is_output(const struct bz_executable *executable, size_t buffer)
{
	return buffer >= bz_first_output(executable) && buffer < bz_first_segment(executable);
}

static inline bool bz_is_written_input(const struct bz_executable *executable, size_t buffer)
{
	return buffer >= BZ_BUFFER_FIRST_PORT && buffer < bz_first_output(executable) &&
	       bz_ports_of(executable)[buffer - BZ_BUFFER_FIRST_PORT].written;
}

/* Validates them once, for every job has the same commands and kinds of buffer. Raises. */
void bz_commands_check(struct bz_arena *arena, const struct bz_program *program,
		       const struct bz_executable *executable);

/* Adds to @access, per buffer, what the checked commands of a run do with it. */
void bz_commands_add_access(const struct bz_executable *executable, uint32_t *access);

/* Returns the error for a run's @fault, which names the node and the index. */
struct braze_error *bz_fault_error(const struct bz_executable *executable,
				   const struct braze_cmd_fault *fault);

#endif
