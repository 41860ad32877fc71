// SPDX-License-Identifier: MIT
/*
 * Gives each output a node of its own for a kernel to write, by copying inputs, constants, sizes
 * and values that an earlier output already names.
 */
#include "graph/builder.h"
#include "passes/passes.h"

bool bz_pass_isolate_outputs(struct bz_graph *graph)
{
	bool *claimed = bz_new_array(graph->arena, bool, graph->value_count);
	struct bz_builder builder = bz_builder_at_end(graph);
	bool changed = false;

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
	return changed;
}
