/* SPDX-License-Identifier: MIT */
/* Leaves out of a run the kernels that only unwanted outputs need: dead code elimination, per run.
 */
#ifndef BZ_RUNTIME_JOB_SELECTION_H
#define BZ_RUNTIME_JOB_SELECTION_H

#include "runtime/job/call.h"
#include "runtime/program/program.h"

/* Its users read the first two fields. */
struct bz_selection {
	struct bz_span commands; /* A dead one stays in its place, but has no tasks and no bytes. */
	bool *needed;		 /* By output, this tells whether a command still writes it. */

	const struct bz_executable *executable;
	bool *wanted; /* The commands are for these outputs. */
	char *copy;
	struct braze_cmd_dispatch **dispatches;
	bool *live; /* By entry of BZ_TABLE_USES. */
};

/* Selects all outputs. The commands have passed bz_commands_check(). Raises. */
void bz_selection_init(struct bz_selection *selection, struct bz_arena *arena,
		       const struct bz_executable *executable);

/* It costs little if @call wants the same outputs as the last. */
void bz_select(struct bz_selection *selection, const struct bz_call *call);

#endif
