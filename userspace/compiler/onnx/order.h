/* SPDX-License-Identifier: MIT */
/* The order in which a graph's nodes can be lowered. */
#ifndef BZ_COMPILER_ONNX_ORDER_H
#define BZ_COMPILER_ONNX_ORDER_H

#include "compiler/onnx/proto.h"

/*
 * Returns the positions of the nodes of @graph, each after those whose outputs it or its subgraphs
 * read. Nodes that are in order stay so. A cycle is left for the lowering to find.
 */
size_t *bz_onnx_order_nodes(struct bz_arena *arena, const struct bz_onnx_graph *graph);

#endif
