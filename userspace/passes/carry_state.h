/* SPDX-License-Identifier: MIT */
#ifndef BZ_PASSES_CARRY_STATE_H
#define BZ_PASSES_CARRY_STATE_H

#include "graph/graph.h"

/* Gives @graph the ports of base/state_ports.h, for the @pairs that braze_options.state lists. */
void bz_carry_state(struct bz_graph *graph, const char *pairs);

#endif
