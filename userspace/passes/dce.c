// SPDX-License-Identifier: MIT
/* Removes the nodes that no output needs, and that no needed node is ordered after. */
#include "passes/passes.h"

bool bz_pass_dce(struct bz_graph *graph)
{
	bool *awaited = bz_new_array(graph->arena, bool, graph->value_count);
	bool changed = false;

	bz_each_node_reverse(node, &graph->body) {
		bool needed = awaited[node->results->id];

		for (size_t i = 0; i < node->result_count; i++)
			needed |= node->results[i].uses != NULL;
		if (needed) {
			bz_vec_each(earlier, &node->after)
				awaited[(*earlier)->results->id] = true;
		} else {
			bz_node_remove(node);
			changed = true;
		}
	}
	return changed;
}
