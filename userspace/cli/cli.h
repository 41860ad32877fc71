/* SPDX-License-Identifier: MIT */
/* The braze command. A command raises its error, and most print nothing until they cannot fail. */
#ifndef BZ_CLI_CLI_H
#define BZ_CLI_CLI_H

#include <braze/braze.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

struct cli {
	struct bz_arena arena;
	struct braze_options options;
	struct braze_watch watch;
	const char *model_path, *output, *output_folder, *emit, *passes, *trace;
	BZ_VEC(const char *) inputs; /* NAME=FILE, or FILE */
	BZ_VEC(const char *) targets;
	BZ_VEC(struct braze_dim) dims;
	double seconds, tolerance;
	bool json, dot, profile, prometheus;
};

void cli_run(struct cli *cli);
void cli_explain(struct cli *cli);
void cli_opt(struct cli *cli);
void cli_compile(struct cli *cli);
void cli_bench(struct cli *cli);
void cli_check(struct cli *cli);
void cli_operators(struct cli *cli);
void cli_devices(struct cli *cli);
void cli_top(struct cli *cli);
void cli_selftest(struct cli *cli);

/* Does what `check` does with @model, which was loaded from the command line's path. */
void cli_check_model(struct cli *cli, struct braze_model *model);

/* Prints which form each of a GPU's kernels runs in, and why. */
void cli_print_choices(const struct braze_model *model);

/* The model that the command line names. It goes with the arena. */
struct braze_model *cli_load_model(struct cli *cli);

/* Makes @model go with the arena. */
void cli_keep_model(struct cli *cli, struct braze_model *model);

static inline bool cli_runs_through_node(const struct braze_model *model)
{
	return *braze_model_device(model) == '/';
}

/* For example "float32[batch, 384]". */
const char *cli_port_type(struct bz_arena *arena, const struct braze_port *port);
const char *cli_tensor_type(struct bz_arena *arena, const struct braze_tensor *tensor);

/* One line. Paths and a program's strings are unchecked, so it is made printable. */
void cli_print(FILE *stream, const char *format, ...) BZ_PRINTF(2, 3);

#endif
