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

bool bz_rewrite_with(struct bz_graph *graph,
		     struct bz_value *(*rule)(struct bz_builder *b, const struct bz_node *node,
					      const void *context),
		     const void *context)
{
	bool changed = false;

	bz_each_node(node, &graph->body) {
		struct bz_builder builder = bz_builder_before(graph, node);
		struct bz_node *older = node->previous;
		size_t first_new = graph->value_count;
		struct bz_value *replacement = rule(&builder, node, context);

		if (!replacement ||
		    (replacement->id < first_new && !can_stand_for(replacement, node)))
			continue;
		for (struct bz_node *heir = node->previous; heir != older; heir = heir->previous)
			inherit(graph, heir, node);
		bz_value_replace(node->results, replacement);
		changed = true;
	}
	return changed;
}

static struct bz_value *call_plain(struct bz_builder *b, const struct bz_node *node,
				   const void *rule)
{
	return (*(bz_rule_fn *const *)rule)(b, node);
}

bool bz_rewrite(struct bz_graph *graph, bz_rule_fn *rule)
{
	return bz_rewrite_with(graph, call_plain, &rule);
}
