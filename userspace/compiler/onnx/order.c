// SPDX-License-Identifier: MIT
#include "compiler/onnx/order.h"

#include <string.h>

#include "compiler/onnx/tensor.h"

typedef BZ_VEC(const char *) names;

struct visit {
	size_t position;
	names reads; /* Those that are still to be followed. The last one is next. */
};

static void list_reads(struct bz_arena *arena, const struct bz_onnx_node *node, names *reads);

static void mark(struct bz_arena *arena, struct bz_map *set, const char *name)
{
	*bz_map_slot(arena, set, name, strlen(name)) = set;
}

/* The survey has bounded how deep subgraphs are nested. */
static void list_captures(struct bz_arena *arena, struct bz_span span, names *reads)
{
	struct bz_onnx_graph graph = bz_onnx_read_graph(arena, span);
	struct bz_map own = { 0 };
	names all = { 0 };

	bz_vec_each(input, &graph.inputs)
		mark(arena, &own, bz_onnx_read_value_info(arena, *input).name);
	bz_vec_each(tensor, &graph.initializers)
		mark(arena, &own, bz_onnx_read_tensor_name(arena, *tensor));
	bz_vec_each(node, &graph.nodes) {
		list_reads(arena, node, &all);
		bz_vec_each(output, &node->outputs)
			mark(arena, &own, *output);
	}
	bz_vec_each(output, &graph.outputs)
		bz_vec_push(arena, &all, bz_onnx_read_value_info(arena, *output).name);
	bz_vec_each(name, &all)
		if (!bz_map_get(&own, *name, strlen(*name)))
			bz_vec_push(arena, reads, *name);
}

static void list_reads(struct bz_arena *arena, const struct bz_onnx_node *node, names *reads)
{
	bz_vec_each(input, &node->inputs)
		bz_vec_push(arena, reads, *input);
	bz_vec_each(attribute, &node->attributes)
		if (attribute->graph.size)
			list_captures(arena, attribute->graph, reads);
}

size_t *bz_onnx_order_nodes(struct bz_arena *arena, const struct bz_onnx_graph *graph)
{
	size_t *order = bz_new_array(arena, size_t, graph->nodes.count), placed = 0;
	bool *is_met = bz_new_array(arena, bool, graph->nodes.count);
	BZ_VEC(struct visit) path = { 0 };
	struct bz_map producers = { 0 };

	bz_vec_each(node, &graph->nodes)
		bz_vec_each(output, &node->outputs)
			if (**output && !bz_map_get(&producers, *output, strlen(*output)))
				*bz_map_slot(arena, &producers, *output, strlen(*output)) = node;
	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct bz_onnx_node *next = &graph->nodes.items[i];

		do {
			struct visit *top;

			if (next && !is_met[next - graph->nodes.items]) {
				struct visit visit = { .position = (size_t)(next -
									    graph->nodes.items) };

				is_met[visit.position] = true;
				list_reads(arena, next, &visit.reads);
				bz_vec_push(arena, &path, visit);
			}
			next = NULL;
			top = path.count ? &path.items[path.count - 1] : NULL;
			if (top && top->reads.count) {
				const char *name = top->reads.items[--top->reads.count];

				next = bz_map_get(&producers, name, strlen(name));
			} else if (top) {
				order[placed++] = path.items[--path.count].position;
			}
		} while (path.count);
	}
	return order;
}
