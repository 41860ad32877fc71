/* SPDX-License-Identifier: MIT */
/* --trace: a timeline in Chrome's trace format, which Perfetto opens. */
#ifndef BZ_CLI_TRACE_H
#define BZ_CLI_TRACE_H

#include "cli/cli.h"

/* Without --trace it is NULL, which the other calls take too. */
struct trace;

/* Call it right after loading @model, which began at @start_ns by bz_nanoseconds(). */
struct trace *trace_begin(struct cli *cli, struct braze_model *model, int64_t start_ns);

/* Call it right after each run. */
void trace_run(struct trace *trace, int64_t start_ns);

/* Stops following the model, and writes the file. */
void trace_finish(struct trace *trace);

#endif
