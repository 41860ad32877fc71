/* SPDX-License-Identifier: MIT */
#ifndef BZ_IR_VERIFY_H
#define BZ_IR_VERIFY_H

#include "compiler/ir/graph.h"

/*
 * Raises BRAZE_ERROR_MODEL unless @node's types, shapes and attributes are as ops.h demands. What
 * depends on symbolic sizes becomes a guard, so a node that passes never reads out of bounds.
 */
void bz_node_verify(struct bz_graph *graph, struct bz_block *block, const struct bz_node *node);

/* Verifies every node, the links and use lists, and that each value is made before it is read. */
void bz_graph_verify(struct bz_graph *graph);

#endif
