// SPDX-License-Identifier: MIT
/*
 * Gives each cache's buffer the model's own order of axes, in place of the growing axis first.
 *
 * A head's keys then lie side by side, and a processor reads them two to three times as fast. The
 * other order keeps a step's new rows side by side, which suits copies to and from a GPU.
 */
#include "compiler/passes/passes.h"

#include "compiler/compose/compose.h"

/* Moves the first of the @items to place @axis. */
static void rotate(const struct bz_expr **items, int axis)
{
	for (int i = 0; i < axis; i++)
		BZ_SWAP(items[i], items[i + 1]);
}

static void reorder_store(struct bz_graph *graph, struct bz_node *store, int axis)
{
	struct bz_builder b = bz_builder_before(graph, store);

	b.origin = store->origin;
	bz_use_set(&store->operands[1], bz_compose_move_axis(&b, bz_operand(store, 1), 0, axis));
	rotate(store->results->shape.dims, axis);
	rotate(store->attributes.starts, axis);
	for (int i = 0; i < axis; i++)
		BZ_SWAP(store->attributes.steps[i], store->attributes.steps[i + 1]);
}

static bool is_target_of_store(const struct bz_use *use)
{
	return use->node && use->node->op == BZ_OP_STORE && use == use->node->operands;
}

static void reorder(struct bz_graph *graph, const struct bz_state_entry *cache)
{
	struct bz_value *buffer = graph->body.parameters.items[cache->input], *view;
	struct bz_builder b = bz_builder_before(graph, graph->body.first);
	BZ_VEC(struct bz_use *) uses = { 0 };

	bz_each_use(use, buffer)
		bz_vec_push(graph->arena, &uses, use);
	rotate(buffer->shape.dims, cache->axis);
	b.origin = graph->inputs.items[cache->input].name;
	view = bz_compose_move_axis(&b, buffer, cache->axis, 0);
	bz_vec_each(use, &uses) {
		if (is_target_of_store(*use))
			reorder_store(graph, (*use)->node, cache->axis);
		else
			bz_use_set(*use, view);
	}
}

/* With the growing axis last, a step would write one element to each of many cache lines. */
static bool gains(const struct bz_graph *graph, const struct bz_state_entry *cache)
{
	const struct bz_value *buffer = graph->body.parameters.items[cache->input];

	bz_each_use(use, buffer)
		if (is_target_of_store(use) && use->node->results->uses)
			return false;
	return cache->room_axis != cache->axis && cache->axis < buffer->shape.rank - 1;
}

bool bz_pass_order_caches(struct bz_graph *graph)
{
	bool changed = false;

	bz_vec_each(cache, &graph->kept) {
		if (!cache->added || !gains(graph, cache))
			continue;
		reorder(graph, cache);
		cache->room_axis = cache->axis;
		changed = true;
	}
	return changed;
}
