/* SPDX-License-Identifier: MIT */
/* The tensors that a command feeds a model. */
#ifndef BZ_CLI_INPUTS_H
#define BZ_CLI_INPUTS_H

#include "cli/cli.h"

struct cli_inputs {
	BZ_VEC(struct braze_tensor) tensors;
	BZ_VEC(const char *) conversions; /* to tell the user of */
};

/* Reads each --input in the type that the model takes, and holds it to each --dim. Its sizes are
 * added to those. */
struct cli_inputs cli_read_inputs(struct cli *cli, const struct braze_model *model);

bool cli_is_given(const struct cli_inputs *inputs, const char *name);

void cli_note_conversions(const struct cli_inputs *inputs);

/* Adds those that @model still needs. Floats are between 0 and 1; the rest is zero. */
void cli_invent_inputs(struct cli *cli, const struct braze_model *model, struct cli_inputs *inputs);

#endif
