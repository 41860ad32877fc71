/* SPDX-License-Identifier: MIT */
/* Dynamic broadcasts: sizes that turn out to be 1 only when a run binds them. */
#ifndef BZ_COMPILER_IR_BROADCAST_H
#define BZ_COMPILER_IR_BROADCAST_H

#include "compiler/ir/builder.h"

/* Returns the step along an axis that may be broadcast: 0 for a @size of 1, and 1 above that. */
const struct bz_expr *bz_dynamic_step(const struct bz_expr *size);

/* Returns where on @axis the dynamic_broadcast @node reads its operand, for the result's @index. */
const struct bz_expr *bz_dynamic_index(const struct bz_node *node, int axis,
				       const struct bz_expr *index);

/* Returns what replaces the dynamic_broadcast @node if its sizes decide every step, or NULL. */
struct bz_value *bz_make_broadcast_static(struct bz_builder *b, const struct bz_node *node);

/*
 * These two replace a size broadcast(a, b) by a, throughout a copy of @graph. The guard that b
 * broadcasts to the result stays, so the copy gives the same results wherever its guards hold. They
 * return @graph itself if there is nothing to replace.
 *
 * The first does so where a guard says that the size follows a anyway, as after a reshape to a's
 * shape: the two shapes then match, and fusion can see through the reshape. The second does so
 * wherever the size bears on a state's shape, which must follow plainly from the other inputs.
 */
struct bz_graph *bz_resolve_guarded_broadcasts(struct bz_graph *graph);
struct bz_graph *bz_resolve_state_broadcasts(struct bz_graph *graph, const bool *is_state_input,
					     const size_t *is_state_output);

#endif
