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

/* Returns -1 unless --dim gives all the sizes in @amount. */
int64_t report_amount(const struct cli *cli, const struct braze_amount *amount);

/* Returns a number of three digits with a prefix such as M, or else the amount's expression. */
const char *report_amount_text(struct cli *cli, const struct braze_amount *amount);
const char *report_rounded(struct bz_arena *arena, double number);

/* For example "float32[batch, 384]". */
const char *report_result(struct cli *cli, const struct braze_kernel *kernel);

/* These print `explain`'s text, and its Graphviz graph. */
void report_print_summary(struct cli *cli, const struct braze_model *model);
void report_print_dot(struct cli *cli, const struct braze_model *model);

#endif
