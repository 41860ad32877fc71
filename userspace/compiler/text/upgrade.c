// SPDX-License-Identifier: MIT
/*
 * The marks are prefixes to the name of the input that keeps the state. A cache has two empty
 * tensors, whose first sizes are the positions in use and those added. The names of the model's own
 * outputs were not stored, nor which of its axes grows.
 */
#include "compiler/text/upgrade.h"

#include <string.h>

#include "compiler/ir/state.h"

#define NEXT "state.next:"
#define ADDED "state.added:"
#define LENGTH "state.length:"

static size_t input_named(const struct bz_graph *graph, const char *name, const char *output)
{
	for (size_t i = 0; i < graph->inputs.count; i++)
		if (!strcmp(graph->inputs.items[i].name, name))
			return i;
	bz_raise(BRAZE_ERROR_MODEL, "output %s needs an input %s", output, name);
}

static void upgrade_cache(struct bz_graph *graph, struct bz_output output)
{
	const char *name = output.name + strlen(ADDED);
	struct bz_state_entry cache = {
		.output = bz_format(graph->arena, NEXT "%s", name),
		.input = input_named(graph, name, output.name),
		.length_input =
			input_named(graph, bz_format(graph->arena, LENGTH "%s", name), output.name),
	};
	struct bz_value *length = graph->body.parameters.items[cache.length_input];

	if (!length->shape.rank || length->uses || !output.value->shape.rank ||
	    graph->inputs.items[cache.length_input].fallback)
		bz_raise(BRAZE_ERROR_MODEL, "output %s marks no cache", output.name);
	cache.added = output.value->shape.dims[0];
	graph->inputs.items[cache.length_input].size = length->shape.dims[0];
	length->dtype = BRAZE_INT64;
	length->shape = (struct bz_shape){ 0 };
	bz_graph_keep(graph, cache);
}

static bool is_marked(const char *output)
{
	return bz_starts_with(output, NEXT) || bz_starts_with(output, ADDED);
}

void bz_upgrade_state_ports(struct bz_graph *graph)
{
	bz_outputs outputs;

	if (graph->kept.count || !graph->outputs.count ||
	    !is_marked(graph->outputs.items[graph->outputs.count - 1]))
		return;
	outputs = bz_graph_take_outputs(graph);
	bz_vec_each(output, &outputs) {
		if (bz_starts_with(output->name, ADDED)) {
			upgrade_cache(graph, *output);
			continue;
		}
		bz_graph_add_output(graph, output->name, output->value);
		if (is_marked(output->name))
			bz_graph_keep(graph, (struct bz_state_entry){
						     output->name,
						     .input = input_named(
							     graph, output->name + strlen(NEXT),
							     output->name) });
	}
}
