/* SPDX-License-Identifier: MIT */
/* Showing a model's report. */
#ifndef BZ_CLI_REPORT_H
#define BZ_CLI_REPORT_H

#include <braze/inspect.h>

#include "cli/cli.h"

/* Raises. */
const struct braze_report *report_of(const struct braze_model *model);

/* Returns the first @most of the @count @names, and how many more there are. */
const char *report_list(struct bz_arena *arena, const char *const *names, size_t count,
			size_t most);

/* Prints the kernels as a Graphviz graph. */
void report_print_dot(struct bz_arena *arena, const struct braze_report *report);

#endif
