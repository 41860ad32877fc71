// SPDX-License-Identifier: MIT
/*
 * Gives each output a node of its own for a kernel to write, by copying inputs, constants, sizes
 * and values that an earlier output already names. Stores go last, and none reads an input itself,
 * since an earlier one may have changed it.
 */
#include "compiler/ir/builder.h"
#include "compiler/passes/passes.h"

bool bz_pass_isolate_outputs(struct bz_graph *graph)
{
	bool *claimed = bz_new_array(graph->arena, bool, graph->value_count);
	struct bz_builder builder = bz_builder_at_end(graph);
	bool changed = false;

	/* What read a store's result reads its source from here on. */
	bz_sink_stores(graph, graph->body.last);
	bz_each_node(node, &graph->body) {
		struct bz_builder before = bz_builder_before(graph, node);

		if (node->op == BZ_OP_STORE && !bz_operand(node, 1)->node)
			bz_use_set(&node->operands[1],
				   bz_build_unary(&before, BZ_OP_COPY, bz_operand(node, 1)));
		changed |= node->op == BZ_OP_STORE;
	}
	bz_vec_each(output, &graph->body.results) {
		struct bz_value *value = (*output)->value, *copy;

		if (value->node && !claimed[value->id] && !bz_made_by(value, BZ_OP_CONSTANT) &&
		    !bz_made_by(value, BZ_OP_SIZES)) {
			claimed[value->id] = true;
			continue;
		}
		copy = bz_build_unary(&builder, BZ_OP_COPY, value);
		copy->placement = value->placement;
		bz_use_set(*output, copy);
		changed = true;
	}
	bz_sink_stores(graph, graph->body.last);
	return changed;
}
