// SPDX-License-Identifier: MIT
/* Removes the nodes that have no effect, that no output needs, and that nothing is ordered after.
 */
#include "compiler/ir/control.h"
#include "compiler/passes/passes.h"

static bool has_effect(const struct bz_node *node)
{
	bz_vec_each(block, &node->blocks)
		if (bz_block_has(*block, BZ_OP_WRITE))
			return true;
	return bz_ops[node->op].kind == BZ_KIND_EFFECT || bz_defines_sizes(node);
}

/* @awaited is by a node's first result. */
static bool sweep(struct bz_block *block, bool *awaited)
{
	bool changed = false;

	bz_each_node_reverse(node, block) {
		bool needed = awaited[node->results->id];

		for (size_t i = 0; i < node->result_count; i++)
			needed |= node->results[i].uses != NULL;
		if (!needed && !has_effect(node)) {
			bz_node_remove(node);
			changed = true;
			continue;
		}
		bz_vec_each(earlier, &node->after)
			awaited[(*earlier)->results->id] = true;
		bz_vec_each(inner, &node->blocks)
			changed |= sweep(*inner, awaited);
	}
	return changed;
}

bool bz_pass_dce(struct bz_graph *graph)
{
	return sweep(&graph->body, bz_new_array(graph->arena, bool, graph->value_count));
}
