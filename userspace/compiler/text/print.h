/* SPDX-License-Identifier: MIT */
/* Writes the text form of a graph, which docs/text-format.md describes. */
#ifndef BZ_TEXT_PRINT_H
#define BZ_TEXT_PRINT_H

#include "compiler/ir/graph.h"

/* It keeps the elements of constants and default values out of the text, in segments of memory. */
struct bz_constant_locator {
	/* Says where the @size bytes at @data are kept, or returns false to have them inline. */
	bool (*locate)(void *context, const void *data, size_t size, size_t *segment,
		       size_t *offset);
	void *context;
};

/* With no @locator, all elements are written inline. Either way no bit is lost. */
void bz_graph_print(struct bz_text *text, struct bz_graph *graph,
		    const struct bz_constant_locator *locator);

#endif
