/* SPDX-License-Identifier: MIT */
/* Partitions a graph into straight-line stages, and writes the host program that runs them. */
#ifndef BZ_ASSEMBLE_STAGES_H
#define BZ_ASSEMBLE_STAGES_H

#include "compiler/ir/graph.h"
#include "runtime/program/instruction.h"

struct bz_stage_graph {
	struct bz_graph *graph; /* It is ready for selection. */
	bool on_cpu;		/* It runs on the CPU, whatever the target. */
	bool in_loop;
	/* By port, these are the names of the model's own ports that it stands for, or NULL. */
	const char **input_names, **output_names;
};

/* An instruction that lacks the numbers which assembling gives its symbol and origin. */
struct bz_draft_instruction {
	struct bz_instruction instruction;
	const struct bz_expr *symbol;
	const char *origin;
};

/*
 * The partition is the same for every target, so that a stage can fall back from a GPU to the CPU.
 */
struct bz_stages {
	BZ_VEC(struct bz_stage_graph) stages;
	BZ_VEC(struct bz_draft_instruction) host_program;
	uint32_t slot_count;
};

/* Returns NULL if @graph, whose values have been placed, is one job as it stands. Raises. */
struct bz_stages *bz_partition(struct bz_graph *graph);

#endif
