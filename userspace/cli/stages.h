/* SPDX-License-Identifier: MIT */
/* A model's jobs, with what its report says of each command. */
#ifndef BZ_CLI_STAGES_H
#define BZ_CLI_STAGES_H

#include "cli/report.h"

/* A model without control flow is one stage. */
struct cli_stage {
	struct bz_runner *runner;
	BZ_VEC(struct json_object *) kernels; /* by command; NULL for a copy */
};

typedef BZ_VEC(struct cli_stage) cli_stages;

/* Raises if the model has no code of its own. */
cli_stages cli_stages_of(struct bz_arena *arena, struct braze_model *model);

#endif
