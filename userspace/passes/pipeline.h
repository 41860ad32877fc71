/* SPDX-License-Identifier: MIT */
/* The passes between a front end and fusion, in order. */
#ifndef BZ_PASSES_PIPELINE_H
#define BZ_PASSES_PIPELINE_H

#include "graph/graph.h"

struct bz_pass {
	const char *name;
	bool (*run)(struct bz_graph *graph); /* returns whether it changed anything */
};

/* NULL if no pass is called @name. */
const struct bz_pass *bz_find_pass(const char *name);

/*
 * Optimises @graph and brings it into the form that fusion expects:
 *
 * - Only casts to and from float32, copy, select and index maps touch 16-bit floats.
 * - Every contraction is one that a register tile suits.
 * - Every output is the result of a node of its own, which is no constant and no `sizes`.
 *
 * With @verify, the graph is checked after each pass. A second run does no harm.
 */
void bz_run_pipeline(struct bz_graph *graph, bool verify);

#endif
