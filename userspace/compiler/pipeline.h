/* SPDX-License-Identifier: MIT */
/* The passes between a front end and the second round of fusion. pipeline.c lists them in order. */
#ifndef BZ_COMPILER_PIPELINE_H
#define BZ_COMPILER_PIPELINE_H

#include "compiler/fusion/options.h"
#include "compiler/target/target.h"

/* The compiler runs the list in these parts, and does the work in brackets between them. */
enum bz_pipeline_part {
	/*
	 * This part leaves no writes and no regions, and no profile node or range that is read.
	 * [A .bzp file stores the graph as it is now.]
	 */
	BZ_PART_OPTIMISE,

	/*
	 * This part gives values their devices, and each output a node of its own. It knows no
	 * target either, so that every target gets the same stages. [The graph is partitioned.]
	 */
	BZ_PART_PLACE,

	/*
	 * This part selects precision and instructions for one target, on a copy of one stage:
	 *
	 * - Only casts to and from float32, copy, select and index maps touch 16-bit floats,
	 *   apart from the arithmetic that the target has for them.
	 * - Every contraction is one that the target's matmul schedule suits.
	 * - Every output is the result of a node of its own, which is no constant and no `sizes`.
	 * - Stores come last.
	 */
	BZ_PART_SELECT,

	/* The passes of this part run only on request. */
	BZ_PART_NONE,
};

struct bz_pass_setup {
	struct bz_fusion_options fusion;
	const struct bz_target *target; /* Only BZ_PART_SELECT needs one. */
	bool orders_caches;		/* This is as in struct bz_source. */
	bool verify;			/* The graph is checked after each pass that changes it. */
};

/* Either function runs the pass, and returns whether it changed anything. */
struct bz_pass {
	const char *name;
	bool (*run)(struct bz_graph *graph);
	bool (*run_with)(struct bz_graph *graph, const struct bz_pass_setup *setup);

	/* The pipeline skips the pass where this, if it is set, returns false. */
	bool (*when)(const struct bz_graph *graph, const struct bz_pass_setup *setup);

	enum bz_pipeline_part part;
	bool allows_writes; /* The pass cannot change what a write reaches. */
};

/* Returns NULL if no pass is called @name. */
const struct bz_pass *bz_find_pass(const char *name);

/* Returns a list of all names, for messages. */
const char *bz_pass_names(struct bz_arena *arena);

/* Every pass runs through this call. */
bool bz_run_pass(struct bz_graph *graph, const struct bz_pass *pass,
		 const struct bz_pass_setup *setup);

void bz_run_part(struct bz_graph *graph, enum bz_pipeline_part part,
		 const struct bz_pass_setup *setup);

/* Returns the setup of `braze opt`, which has no device: it verifies, for a baseline CPU. */
struct bz_pass_setup bz_default_pass_setup(struct bz_arena *arena);

/* Runs all three parts on the whole graph. A second run does no harm. */
void bz_run_pipeline(struct bz_graph *graph, const struct bz_pass_setup *setup);

#endif
