/* SPDX-License-Identifier: MIT */
/* Gathering nodes into regions, and the inverse. */
#ifndef BZ_PASSES_OUTLINE_H
#define BZ_PASSES_OUTLINE_H

#include "compiler/ir/graph.h"

/* A region with fewer executed nodes is inlined again, unless the graph sets another limit. */
#define BZ_SMALLEST_REGION 6

/*
 * Walks each block backwards. A node that @belongs joins the current region if nothing between them
 * reads it, and otherwise starts the next. It takes its blocks along; those of other nodes are
 * searched in turn. Regions get copies of their constants. No node that belongs may touch memory
 * that is written to.
 */
bool bz_outline(struct bz_graph *graph,
		bool (*belongs)(const struct bz_node *node, const void *context),
		const void *context);

bool bz_inline_small_regions(struct bz_graph *graph);

/*
 * Replaces @node, which runs @block for certain, with what that does. Its results have memory of
 * their own, so a graph with writes needs @copies.
 */
void bz_inline_block(struct bz_graph *graph, struct bz_node *node, struct bz_block *block,
		     bool copies);

#endif
