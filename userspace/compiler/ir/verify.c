// SPDX-License-Identifier: MIT
#include "compiler/ir/verify.h"

#include "base/error.h"

struct verifier {
	struct bz_graph *graph;
	bool *visible; /* It is indexed by value id. */
	/* For each value, it counts the listed uses that have not been found yet. */
	size_t *unmet_uses;
};

static void define(struct verifier *v, const struct bz_value *value)
{
	bz_assert(value->id < v->graph->value_count && !v->visible[value->id]);
	v->visible[value->id] = true;
	bz_each_use(use, value) {
		bz_assert(use->value == value && *use->link == use);
		v->unmet_uses[value->id]++;
	}
}

static void retire(struct verifier *v, const struct bz_value *value)
{
	bz_assert(!v->unmet_uses[value->id]);
	v->visible[value->id] = false;
}

static void verify_use(struct verifier *v, const struct bz_use *use, const struct bz_node *node)
{
	bz_assert(use->value && use->node == node);
	bz_assert(v->visible[use->value->id] && v->unmet_uses[use->value->id]);
	v->unmet_uses[use->value->id]--;
}

static void verify_block(struct verifier *v, const struct bz_block *block)
{
	const struct bz_node *previous = NULL;

	bz_vec_each(parameter, &block->parameters)
		define(v, *parameter);
	bz_each_node(node, block) {
		bz_assert(node->block == block && node->previous == previous);
		for (size_t i = 0; i < node->operand_count; i++)
			verify_use(v, &node->operands[i], node);
		bz_vec_each(earlier, &node->after)
			bz_assert((*earlier)->block && v->visible[(*earlier)->results->id]);
		bz_vec_each(inner, &node->blocks)
			verify_block(v, *inner);
		bz_node_verify(v->graph, node->block, node);
		for (size_t i = 0; i < node->result_count; i++) {
			bz_assert(node->results[i].node == node);
			define(v, &node->results[i]);
		}
		previous = node;
	}
	bz_assert(block->last == previous);
	bz_vec_each(result, &block->results)
		verify_use(v, *result, NULL);

	bz_vec_each(parameter, &block->parameters)
		retire(v, *parameter);
	bz_each_node(node, block)
		for (size_t i = 0; i < node->result_count; i++)
			retire(v, &node->results[i]);
}

void bz_graph_verify(struct bz_graph *graph)
{
	struct verifier v = {
		.graph = graph,
		.visible = bz_new_array(graph->arena, bool, graph->value_count),
		.unmet_uses = bz_new_array(graph->arena, size_t, graph->value_count),
	};

	bz_assert(graph->inputs.count == graph->body.parameters.count);
	bz_assert(graph->outputs.count == graph->body.results.count);
	verify_block(&v, &graph->body);
}
