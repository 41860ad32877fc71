/* SPDX-License-Identifier: MIT */
/* Reads the text form of a graph, which docs/text-format.md describes. */
#ifndef BZ_TEXT_PARSE_H
#define BZ_TEXT_PARSE_H

#include "compiler/ir/graph.h"

/* Returns whether @text begins like a graph of any version. */
bool bz_graph_text_recognise(const char *text, size_t size);

/*
 * @text need not be terminated, and is not kept. @segments become the graph's mappings, so their
 * memory must outlive it. Errors begin with the line's number.
 */
struct bz_graph *bz_graph_parse(struct bz_arena *arena, const char *text, size_t size,
				const struct bz_span *segments, size_t segment_count);

/* A zero byte may end the text of @file. The rest is then segment 0, and must outlive the graph. */
struct bz_graph *bz_graph_parse_file(struct bz_arena *arena, struct bz_span file);

#endif
