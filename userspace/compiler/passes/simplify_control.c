// SPDX-License-Identifier: MIT
/*
 *	if (constant) { A } else { B }		->	A, or B
 *	%r: int64[n] = range %count; use %r	->	range %count; use iota[n]
 */
#include "compiler/eval/known.h"
#include "compiler/ir/control.h"
#include "compiler/passes/outline.h"
#include "compiler/passes/passes.h"

static bool gives_same_shapes(const struct bz_node *node, const struct bz_block *block)
{
	for (size_t i = 0; i < node->result_count; i++)
		if (!bz_shape_equal(&node->results[i].shape,
				    &block->results.items[i]->value->shape))
			return false;
	return true;
}

static bool simplify_node(struct bz_graph *graph, struct bz_node *node)
{
	struct bz_builder behind = { graph, node->block, node->next, node->origin };
	struct bz_block *taken;

	if (node->op == BZ_OP_RANGE && node->results->uses) {
		bz_value_replace(node->results, bz_build_iota(&behind, &node->results->shape, 0));
		return true;
	}
	if (node->op != BZ_OP_IF || !bz_splat_element(bz_operand(node, 0)))
		return false;
	/* The symbols of a branch's own would meet those of the block around it. */
	taken = node->blocks.items[bz_splat_is(bz_operand(node, 0), 0)];
	if (!gives_same_shapes(node, taken) || bz_block_defines_sizes(taken))
		return false;
	bz_inline_block(graph, node, taken, false);
	return true;
}

static bool simplify_within(struct bz_graph *graph, struct bz_block *block)
{
	bool changed = false;

	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			changed |= simplify_within(graph, *inner);
		changed |= simplify_node(graph, node);
	}
	return changed;
}

bool bz_pass_simplify_control(struct bz_graph *graph)
{
	return simplify_within(graph, &graph->body);
}
