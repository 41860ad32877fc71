// SPDX-License-Identifier: MIT
#include "compiler/ir/alias.h"

#include "base/error.h"

struct analysis {
	struct bz_graph *graph;
	struct bz_memory **memories;
	bool *repeats; /* It marks the values in which several elements share memory. */
};

bool bz_gives_view(const struct bz_node *node)
{
	switch (node->op) {
	case BZ_OP_BROADCAST:
	case BZ_OP_RESHAPE:
	case BZ_OP_TRANSPOSE:
	case BZ_OP_SLICE:
	case BZ_OP_PROFILE:
	case BZ_OP_WRITE:
		return node->operand_count;
	default:
		return false;
	}
}

static void add_root(struct analysis *a, struct bz_value *value)
{
	a->memories[value->id] = bz_new(a->graph->arena, struct bz_memory);
	a->memories[value->id]->root = value;
}

static void add_view(struct analysis *a, const struct bz_node *node)
{
	const struct bz_value *base = bz_operand(node, 0), *view = node->results;
	struct bz_exprs *exprs = &a->graph->exprs;

	a->memories[view->id] = a->memories[base->id];
	a->repeats[view->id] =
		a->repeats[base->id] ||
		(node->op == BZ_OP_BROADCAST &&
		 bz_shape_elements(exprs, &view->shape) != bz_shape_elements(exprs, &base->shape));
}

static void add_write(struct analysis *a, const struct bz_node *node)
{
	const struct bz_value *target = bz_operand(node, 0), *root = a->memories[target->id]->root;
	const char *origin = node->origin ? node->origin : "a write";

	if (bz_made_by(root, BZ_OP_CONSTANT) || bz_made_by(root, BZ_OP_SIZES))
		bz_raise(BRAZE_ERROR_MODEL, "%s: a constant cannot be written to; copy it first",
			 origin);
	if (a->repeats[target->id])
		bz_raise(BRAZE_ERROR_MODEL,
			 "%s: the target is a broadcast, whose elements share memory", origin);
	a->memories[target->id]->written = true;
}

static void analyse_block(struct analysis *a, const struct bz_block *block)
{
	bz_vec_each(parameter, &block->parameters)
		add_root(a, *parameter);
	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			analyse_block(a, *inner);
		if (node->op == BZ_OP_WRITE)
			add_write(a, node);
		if (bz_gives_view(node))
			add_view(a, node);
		else
			for (size_t i = 0; i < node->result_count; i++)
				add_root(a, &node->results[i]);
	}
}

struct bz_memory **bz_analyse_aliases(struct bz_graph *graph)
{
	struct analysis a = {
		.graph = graph,
		.memories = bz_new_array(graph->arena, struct bz_memory *, graph->value_count),
		.repeats = bz_new_array(graph->arena, bool, graph->value_count),
	};

	analyse_block(&a, &graph->body);
	bz_vec_each(input, &graph->body.parameters)
		a.memories[(*input)->id]->escapes = a.memories[(*input)->id]->is_input = true;
	bz_vec_each(output, &graph->body.results)
		a.memories[(*output)->value->id]->escapes = true;
	return a.memories;
}
