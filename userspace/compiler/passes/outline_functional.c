// SPDX-License-Identifier: MIT
/*
 * Gathers the nodes that mutation cannot touch into regions, and simplifies those. Merging equal
 * values or dropping `x * 1` makes two values share memory, which outside a region would show.
 */
#include "compiler/ir/alias.h"
#include "compiler/passes/outline.h"
#include "compiler/passes/passes.h"

/* Simplifying can remove what kept two regions apart. */
#define MOST_ROUNDS 4

static bool is_untouched(struct bz_memory *const *memories, const struct bz_value *value)
{
	return !memories[value->id]->written && !memories[value->id]->escapes;
}

static bool is_functional(const struct bz_node *node, const void *context);

static bool is_block_functional(const struct bz_block *block, struct bz_memory *const *memories)
{
	bz_vec_each(parameter, &block->parameters)
		if (!is_untouched(memories, *parameter))
			return false;
	bz_vec_each(result, &block->results)
		if (memories[(*result)->value->id]->written)
			return false;
	bz_each_node(node, block)
		if (bz_is_executed(node) && !is_functional(node, memories))
			return false;
	return true;
}

static bool is_functional(const struct bz_node *node, const void *context)
{
	struct bz_memory *const *memories = context;

	for (size_t i = 0; i < node->result_count; i++)
		if (!is_untouched(memories, &node->results[i]))
			return false;
	for (size_t i = 0; i < node->operand_count; i++)
		if (memories[bz_operand(node, i)->id]->written)
			return false;
	bz_vec_each(block, &node->blocks)
		if (!is_block_functional(*block, memories))
			return false;
	return node->op != BZ_OP_STORE;
}

static void simplify_regions(struct bz_graph *graph, const struct bz_block *block,
			     struct bz_memory *const *memories)
{
	bz_each_node(node, block) {
		if (node->op == BZ_OP_REGION && is_functional(node, memories)) {
			bz_simplify_block(graph, node->blocks.items[0]);
			bz_cse_block(graph, node->blocks.items[0]);
			continue;
		}
		bz_vec_each(inner, &node->blocks)
			simplify_regions(graph, *inner, memories);
	}
}

bool bz_pass_outline_functional(struct bz_graph *graph)
{
	bool changed = bz_pass_pool_constants(graph);

	for (int round = 0;
	     round < MOST_ROUNDS && bz_outline(graph, is_functional, bz_analyse_aliases(graph));
	     round++) {
		simplify_regions(graph, &graph->body, bz_analyse_aliases(graph));
		bz_pass_dce(graph);
		changed = true;
	}
	changed |= bz_inline_small_regions(graph);
	changed |= bz_pass_pool_constants(graph);
	return bz_pass_dce(graph) || changed;
}
