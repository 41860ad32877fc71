/* SPDX-License-Identifier: MIT */
/* The walk that most passes share. */
#ifndef BZ_PASSES_REWRITE_H
#define BZ_PASSES_REWRITE_H

#include "compiler/ir/builder.h"

typedef struct bz_value *bz_rule_fn(struct bz_builder *b, const struct bz_node *node);
typedef struct bz_value *bz_rule_with_fn(struct bz_builder *b, const struct bz_node *node,
					 const void *context);

/*
 * Offers each node of each block to @rule, in order, with a builder that inserts before it. The
 * rule returns an equal value for the node's uses to move to, or NULL. New nodes take over the old
 * one's placement and control dependences, and are not offered. Returns whether any use moved.
 */
bool bz_rewrite(struct bz_graph *graph, bz_rule_fn *rule);
bool bz_rewrite_block(struct bz_graph *graph, struct bz_block *block, bz_rule_fn *rule);

/* The same, for a rule that needs more than the node. */
bool bz_rewrite_with(struct bz_graph *graph, bz_rule_with_fn *rule, const void *context);

/* The @op node that makes @value, if a rule may read that node's operands instead; else NULL. */
static inline const struct bz_node *bz_look_through(const struct bz_value *value, enum bz_op op)
{
	return bz_made_by(value, op) && !value->node->after.count ? value->node : NULL;
}

#endif
