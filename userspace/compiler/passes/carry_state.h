/* SPDX-License-Identifier: MIT */
#ifndef BZ_PASSES_CARRY_STATE_H
#define BZ_PASSES_CARRY_STATE_H

#include "compiler/ir/graph.h"

/* Returns @graph with its table of state, for the @pairs in braze_options.state. */
struct bz_graph *bz_carry_state(struct bz_graph *graph, const char *pairs);

#endif
