/* SPDX-License-Identifier: MIT */
/*
 * Which values share memory, and what happens to it. Only views alias, as ops.h says, so each
 * value has one root and the answers are exact.
 */
#ifndef BZ_IR_ALIAS_H
#define BZ_IR_ALIAS_H

#include "compiler/ir/graph.h"

struct bz_memory {
	struct bz_value *root; /* that is no view */
	bool written;
	bool escapes; /* it is an input's or an output's */
	bool is_input;
};

/* Whether @node's result is a view of its first operand's memory. */
bool bz_gives_view(const struct bz_node *node);

/*
 * The memory of each value that there is so far, by its id. Values alias if theirs is the same.
 * Raises if a write is to a constant, or through a broadcast that repeats elements.
 */
struct bz_memory **bz_analyse_aliases(struct bz_graph *graph);

#endif
