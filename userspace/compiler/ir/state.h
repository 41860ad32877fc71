/* SPDX-License-Identifier: MIT */
/* A graph's table of what a state keeps. Everything here may raise. */
#ifndef BZ_IR_STATE_H
#define BZ_IR_STATE_H

#include "compiler/ir/graph.h"

/*
 * Checks @kept, and adds it to the table with the position that it has. A cache follows the outputs
 * so far. Any other entry is about the newest output.
 */
void bz_graph_keep(struct bz_graph *graph, struct bz_state_entry kept);

struct bz_output {
	const char *name;
	struct bz_value *value;
};

typedef BZ_VEC(struct bz_output) bz_outputs;

/* Removes all outputs and returns them, so that they can be added again among caches. */
bz_outputs bz_graph_take_outputs(struct bz_graph *graph);

#endif
