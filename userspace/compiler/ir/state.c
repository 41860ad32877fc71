// SPDX-License-Identifier: MIT
#include "compiler/ir/state.h"

#include <string.h>

static void check_cache(const struct bz_graph *graph, const struct bz_state_entry *cache)
{
	const struct bz_shape *buffer = &graph->body.parameters.items[cache->input]->shape;
	const struct bz_value *positions = graph->body.parameters.items[cache->positions_input];

	if (cache->axis >= buffer->rank || (cache->room_axis && cache->room_axis != cache->axis) ||
	    !bz_expr_is_symbol(buffer->dims[cache->room_axis]))
		bz_raise(BRAZE_ERROR_MODEL, "state %s: its input lacks the axis, or room to grow",
			 cache->output);
	if (!graph->inputs.items[cache->length_input].size || !bz_is_input_size(cache->added))
		bz_raise(BRAZE_ERROR_MODEL,
			 "state %s: inputs must give its length, and what is added to that",
			 cache->output);
	if (cache->has_positions &&
	    (!cache->axis || positions->dtype != BRAZE_INT64 || positions->shape.rank != 2 ||
	     positions->shape.dims[0] != buffer->dims[!cache->room_axis] ||
	     positions->shape.dims[1] != cache->added))
		bz_raise(BRAZE_ERROR_MODEL, "state %s: its positions must be int64[batch, added]",
			 cache->output);
}

static void check_output(const struct bz_graph *graph, const struct bz_state_entry *kept)
{
	const struct bz_value *past = graph->body.parameters.items[kept->input], *next;
	size_t count = graph->outputs.count;

	if (!count || strcmp(graph->outputs.items[count - 1], kept->output) != 0 ||
	    (graph->kept.count &&
	     graph->kept.items[graph->kept.count - 1].position == kept->position))
		bz_raise(BRAZE_ERROR_MODEL, "state %s must come right after that output",
			 kept->output);
	next = graph->body.results.items[count - 1]->value;
	if (past->dtype != next->dtype || past->shape.rank != next->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "state %s: output and input differ in type or rank",
			 kept->output);
}

void bz_graph_keep(struct bz_graph *graph, struct bz_state_entry kept)
{
	graph->cache_count += kept.added != NULL;
	kept.position = graph->outputs.count + graph->cache_count - 1;
	(kept.added ? check_cache : check_output)(graph, &kept);
	bz_vec_push(graph->arena, &graph->kept, kept);
}

bz_outputs bz_graph_take_outputs(struct bz_graph *graph)
{
	bz_outputs outputs = { 0 };

	for (size_t i = 0; i < graph->outputs.count; i++) {
		struct bz_use *result = graph->body.results.items[i];

		bz_vec_push(graph->arena, &outputs,
			    (struct bz_output){ graph->outputs.items[i], result->value });
		bz_use_set(result, NULL);
	}
	graph->outputs.count = graph->body.results.count = 0;
	graph->output_names = (struct bz_map){ 0 };
	return outputs;
}
