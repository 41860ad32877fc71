/* SPDX-License-Identifier: MIT */
#ifndef BZ_GRAPH_CLONE_H
#define BZ_GRAPH_CLONE_H

#include "graph/graph.h"

/* Fills the empty block @to with copies of the parameters, nodes and results of @from. */
void bz_clone_block(struct bz_graph *graph, struct bz_block *to, const struct bz_block *from);

#endif
