// SPDX-License-Identifier: MIT
#include "passes/rewrite.h"

static void inherit(struct bz_graph *graph, struct bz_node *heir, const struct bz_node *node)
{
	heir->results->placement = node->results->placement;
	for (size_t i = 0; i < node->after.count; i++)
		bz_vec_push(graph->arena, &heir->after, node->after.items[i]);
}

/* A value that was there before cannot take on the constraints of @node. */
static bool can_stand_for(const struct bz_value *existing, const struct bz_node *node)
{
	enum bz_placement placement = node->results->placement;

	return !node->after.count &&
	       (placement == BZ_PLACE_UNKNOWN || placement == existing->placement);
}

static bool rewrite_node(struct bz_graph *graph, struct bz_node *node, bz_rule_with_fn *rule,
			 const void *context)
{
	struct bz_builder builder = bz_builder_before(graph, node);
	struct bz_node *older = node->previous;
	size_t first_new = graph->value_count;
	struct bz_value *replacement = rule(&builder, node, context);

	if (!replacement || (replacement->id < first_new && !can_stand_for(replacement, node)))
		return false;
	for (struct bz_node *heir = node->previous; heir != older; heir = heir->previous)
		inherit(graph, heir, node);
	bz_value_replace(node->results, replacement);
	return true;
}

static bool rewrite_block(struct bz_graph *graph, struct bz_block *block, bz_rule_with_fn *rule,
			  const void *context)
{
	bool changed = false;

	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			changed |= rewrite_block(graph, *inner, rule, context);
		changed |= rewrite_node(graph, node, rule, context);
	}
	return changed;
}

bool bz_rewrite_with(struct bz_graph *graph, bz_rule_with_fn *rule, const void *context)
{
	return rewrite_block(graph, &graph->body, rule, context);
}

static struct bz_value *call_plain(struct bz_builder *b, const struct bz_node *node,
				   const void *rule)
{
	return (*(bz_rule_fn *const *)rule)(b, node);
}

bool bz_rewrite_block(struct bz_graph *graph, struct bz_block *block, bz_rule_fn *rule)
{
	return rewrite_block(graph, block, call_plain, &rule);
}

bool bz_rewrite(struct bz_graph *graph, bz_rule_fn *rule)
{
	return bz_rewrite_block(graph, &graph->body, rule);
}
