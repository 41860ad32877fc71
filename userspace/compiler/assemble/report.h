/* SPDX-License-Identifier: MIT */
/* Gathers what `explain` tells into an executable's tables. See runtime/program/report.h. */
#ifndef BZ_COMPILER_ASSEMBLE_REPORT_H
#define BZ_COMPILER_ASSEMBLE_REPORT_H

#include "compiler/assemble/stages.h"
#include "compiler/codegen/module.h"
#include "runtime/program/program.h"

struct bz_report;

/* It goes with the graph's arena. All of these raise. */
struct bz_report *bz_report_new(const struct bz_graph *graph);

/* Call it once for each stage. @stage is NULL if the model has none. */
void bz_report_add(struct bz_report *report, const struct bz_module *module,
		   const struct bz_stage_graph *stage);

/* The tables are copied into @arena. */
void bz_report_store(const struct bz_report *report, struct bz_arena *arena,
		     struct bz_executable *executable);

#endif
