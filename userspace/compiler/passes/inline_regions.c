// SPDX-License-Identifier: MIT
/* Puts the nodes of regions, nested ones too, back in their place. */
#include "compiler/ir/control.h"
#include "compiler/passes/outline.h"
#include "compiler/passes/passes.h"

static void raise_blocks(const struct bz_node *node)
{
	bz_vec_each(block, &node->blocks) {
		(*block)->depth--;
		bz_each_node(inner, *block)
			raise_blocks(inner);
	}
}

/* What is ordered after the node still finds it: as a copy of its first result. */
void bz_inline_block(struct bz_graph *graph, struct bz_node *node, struct bz_block *block,
		     bool copies)
{
	struct bz_builder b = bz_builder_before(graph, node);
	struct bz_value *first = block->results.items[0]->value;

	bz_vec_each(guard, &block->guards)
		bz_graph_require(graph, node->block, *guard);
	bz_each_node(inner, block) {
		raise_blocks(inner);
		bz_node_move(inner, node->block, node);
		bz_vec_each(earlier, &node->after)
			bz_vec_push(graph->arena, &inner->after, *earlier);
	}
	for (size_t i = 0; i < node->result_count; i++) {
		struct bz_value *value = block->results.items[i]->value;

		bz_value_replace(&node->results[i],
				 copies ? bz_build_unary(&b, BZ_OP_COPY, value) : value);
	}
	bz_node_become_copy(graph, node, first);
}

static bool inline_within(struct bz_graph *graph, struct bz_block *block, size_t below, bool writes)
{
	bool changed = false;

	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			changed |= inline_within(graph, *inner, below, writes);
		if (node->op == BZ_OP_REGION &&
		    (below == SIZE_MAX ||
		     bz_count_executed(node->blocks.items[0], below) < below)) {
			bz_inline_block(graph, node, node->blocks.items[0], writes);
			changed = true;
		}
	}
	return changed;
}

static bool inline_below(struct bz_graph *graph, size_t size)
{
	return inline_within(graph, &graph->body, size, bz_block_has(&graph->body, BZ_OP_WRITE));
}

bool bz_inline_small_regions(struct bz_graph *graph)
{
	return inline_below(graph,
			    graph->smallest_region ? graph->smallest_region : BZ_SMALLEST_REGION);
}

bool bz_pass_inline_regions(struct bz_graph *graph)
{
	return inline_below(graph, SIZE_MAX);
}
