// SPDX-License-Identifier: MIT
#include "compiler/passes/rewrite.h"

struct walk {
	struct bz_graph *graph;
	bz_rule_with_fn *rule;
	const void *context;
	struct bz_map awaited; /* the nodes that others are ordered after */
};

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

static void find_awaited(struct walk *walk, const struct bz_block *block)
{
	bz_each_node(node, block) {
		bz_vec_each(earlier, &node->after)
			*bz_map_slot(walk->graph->arena, &walk->awaited, earlier,
				     sizeof(*earlier)) = node;
		bz_vec_each(inner, &node->blocks)
			find_awaited(walk, *inner);
	}
}

static bool rewrite_node(const struct walk *walk, struct bz_node *node)
{
	struct bz_graph *graph = walk->graph;
	struct bz_builder builder = bz_builder_before(graph, node);
	struct bz_node *older = node->previous;
	size_t first_new = graph->value_count;
	struct bz_value *replacement = walk->rule(&builder, node, walk->context);

	if (!replacement || (replacement->id < first_new && !can_stand_for(replacement, node)))
		return false;
	for (struct bz_node *heir = node->previous; heir != older; heir = heir->previous)
		inherit(graph, heir, node);
	bz_value_replace(node->results, replacement);
	/* It stays for those that wait, and must not be in the form that the rule does away with.
	 */
	if (replacement->id >= first_new && bz_map_get(&walk->awaited, &node, sizeof(node)))
		bz_node_become_copy(graph, node, replacement);
	return true;
}

static bool rewrite_nodes(const struct walk *walk, struct bz_block *block)
{
	bool changed = false;

	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			changed |= rewrite_nodes(walk, *inner);
		changed |= rewrite_node(walk, node);
	}
	return changed;
}

static bool rewrite_block(struct bz_graph *graph, struct bz_block *block, bz_rule_with_fn *rule,
			  const void *context)
{
	struct walk walk = { graph, rule, .context = context };

	find_awaited(&walk, block);
	return rewrite_nodes(&walk, block);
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
