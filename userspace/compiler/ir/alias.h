/* SPDX-License-Identifier: MIT */
/*
 * Which values share memory, and what happens to it. Only views alias, as ops.h says, so each
 * value has one root and the answers are exact.
 */
#ifndef BZ_IR_ALIAS_H
#define BZ_IR_ALIAS_H

#include "compiler/ir/graph.h"

struct bz_memory {
	struct bz_value *root; /* This value owns the memory, and is no view. */
	bool written;
	bool escapes; /* The memory belongs to an input or an output. */
	bool is_input;
};

/* Returns whether @node's result is a view of its first operand's memory. */
bool bz_gives_view(const struct bz_node *node);

/*
 * Returns each value's memory, by the value's id. Two values alias if they have the same memory.
 * Raises if a write is to a constant, or through a broadcast that repeats elements.
 */
struct bz_memory **bz_analyse_aliases(struct bz_graph *graph);

#endif
