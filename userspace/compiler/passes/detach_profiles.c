// SPDX-License-Identifier: MIT
/*
 * A profile node needs only a shape, so it is taken out of the flow of data, where it would hide
 * one node from the next. It is left with no operand, and nothing reads it.
 */
#include "compiler/passes/passes.h"

static bool detach_within(struct bz_block *block)
{
	bool changed = false;

	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			changed |= detach_within(*inner);
		if (node->op != BZ_OP_PROFILE || !node->operand_count)
			continue;
		bz_value_replace(node->results, bz_operand(node, 0));
		bz_node_let_go(node);
		changed = true;
	}
	return changed;
}

bool bz_pass_detach_profiles(struct bz_graph *graph)
{
	return detach_within(&graph->body);
}
