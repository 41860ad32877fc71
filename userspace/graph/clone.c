// SPDX-License-Identifier: MIT
#include "graph/clone.h"

#include "graph/builder.h"

/* @copies is by the original value. */
static void clone_node(struct bz_builder *b, const struct bz_node *node, struct bz_value **copies)
{
	struct bz_arena *arena = b->graph->arena;
	struct bz_value **operands = bz_new_array(arena, struct bz_value *, node->operand_count);
	struct bz_value *copy;

	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = copies[bz_operand(node, i)->id];
	b->origin = node->origin;
	copy = bz_build(b, node->op, operands, node->operand_count, &node->attributes,
			node->results->dtype, &node->results->shape);
	copy->placement = node->results->placement;
	bz_vec_each(earlier, &node->after)
		bz_vec_push(arena, &copy->node->after, copies[(*earlier)->results->id]->node);
	copies[node->results->id] = copy;
}

void bz_clone_block(struct bz_graph *graph, struct bz_block *to, const struct bz_block *from)
{
	struct bz_value **copies =
		bz_new_array(graph->arena, struct bz_value *, graph->value_count);
	struct bz_builder builder = { .graph = graph, .block = to };

	bz_vec_each(parameter, &from->parameters) {
		struct bz_value *copy = bz_memdup(graph->arena, *parameter, sizeof(*copy));

		copy->id = graph->value_count++;
		copy->uses = NULL;
		copies[(*parameter)->id] = copy;
		bz_vec_push(graph->arena, &to->parameters, copy);
	}
	bz_each_node(node, from)
		clone_node(&builder, node, copies);
	bz_vec_each(result, &from->results) {
		struct bz_use *use = bz_new(graph->arena, struct bz_use);

		bz_use_set(use, copies[(*result)->value->id]);
		bz_vec_push(graph->arena, &to->results, use);
	}
}
