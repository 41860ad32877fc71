/* SPDX-License-Identifier: MIT */
/* Cuts a graph into straight stages, and writes the script that runs them. */
#ifndef BZ_ASSEMBLE_STAGES_H
#define BZ_ASSEMBLE_STAGES_H

#include "compiler/ir/graph.h"
#include "runtime/program/instruction.h"

struct bz_stage_graph {
	struct bz_graph *graph; /* ready for bz_codegen() */
	bool on_cpu;		/* whatever the target */
};

/* An instruction that lacks the numbers which assembling gives its symbol and origin. */
struct bz_direction {
	struct bz_instruction instruction;
	const struct bz_expr *symbol;
	const char *origin;
};

/* The same for every target, so that a stage can fall back from a GPU to the CPU. */
struct bz_stages {
	BZ_VEC(struct bz_stage_graph) stages;
	BZ_VEC(struct bz_direction) script;
	uint32_t slot_count;
};

/* NULL if @graph, which has been through the passes, is one job as it stands. Raises. */
struct bz_stages *bz_cut_into_stages(struct bz_graph *graph);

#endif
