/* SPDX-License-Identifier: MIT */
/* The passes between a front end and fusion, in order. */
#ifndef BZ_PASSES_PIPELINE_H
#define BZ_PASSES_PIPELINE_H

#include "compiler/ir/graph.h"

enum bz_pass_scope {
	BZ_NO_WRITES, /* it would change what a write reaches */
	BZ_ANY_GRAPH,
	BZ_FOR_WRITES, /* right for any, but the pipeline skips it where there are none */
};

struct bz_pass {
	const char *name;
	bool (*run)(struct bz_graph *graph); /* returns whether it changed anything */
	enum bz_pass_scope scope;
};

/* NULL if no pass is called @name. */
const struct bz_pass *bz_find_pass(const char *name);

/* For messages. */
const char *bz_pass_names(struct bz_arena *arena);

/* In all of these, with @verify the graph is checked after each pass. */
bool bz_run_pass(struct bz_graph *graph, const struct bz_pass *pass, bool verify);

/* Leaves no writes and no regions, and no profile node or range that is read. */
void bz_optimise(struct bz_graph *graph, bool verify);

/*
 * Brings an optimised graph into the form that code generation expects:
 *
 * - Only casts to and from float32, copy, select and index maps touch 16-bit floats.
 * - Every contraction is one that a register tile suits.
 * - Every output is the result of a node of its own, which is no constant and no `sizes`.
 * - Stores come last.
 */
void bz_select_kernels(struct bz_graph *graph, bool verify);

/* Both. A second run does no harm. */
void bz_run_pipeline(struct bz_graph *graph, bool verify);

#endif
