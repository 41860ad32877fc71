/* SPDX-License-Identifier: MIT */
#ifndef BZ_COMPILER_PASSES_DECODING_H
#define BZ_COMPILER_PASSES_DECODING_H

#include "compiler/ir/graph.h"

/*
 * Returns whether @graph looks like a decoder, whose usual run has one token: it has state, or it
 * appends to an input of a symbolic length, as to a KV cache. This decides only speed.
 */
bool bz_graph_decodes(const struct bz_graph *graph);

#endif
