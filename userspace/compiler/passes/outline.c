// SPDX-License-Identifier: MIT
#include "compiler/passes/outline.h"

#include "compiler/ir/clone.h"
#include "compiler/ir/control.h"

struct outliner {
	struct bz_graph *graph;
	bool (*belongs)(const struct bz_node *node, const void *context);
	const void *context;
	bool *awaited;	 /* by a node's first result */
	size_t *read_in; /* by value: the last gathering during which a node left behind read it */
	size_t value_count, gatherings;
	bool changed;
};

/* The members of one region to be, from the last to the first. */
struct gathering {
	BZ_VEC(struct bz_node *) members;
	size_t number;
};

static void find_awaited(struct outliner *o, const struct bz_block *block)
{
	bz_each_node(node, block) {
		bz_vec_each(earlier, &node->after)
			o->awaited[(*earlier)->results->id] = true;
		bz_vec_each(inner, &node->blocks)
			find_awaited(o, *inner);
	}
}

static void note_read(struct outliner *o, const struct bz_value *value, size_t gathering)
{
	if (value->id < o->value_count)
		o->read_in[value->id] = gathering;
}

static void note_reads(struct outliner *o, const struct bz_node *node, size_t gathering)
{
	for (size_t i = 0; i < node->operand_count; i++)
		note_read(o, bz_operand(node, i), gathering);
	bz_vec_each(block, &node->blocks) {
		bz_each_node(inner, *block)
			note_reads(o, inner, gathering);
		bz_vec_each(result, &(*block)->results)
			note_read(o, (*result)->value, gathering);
	}
}

static bool can_reach(const struct outliner *o, const struct bz_node *node,
		      const struct gathering *g)
{
	for (size_t i = 0; i < node->result_count; i++)
		if (o->read_in[node->results[i].id] == g->number)
			return false;
	return g->members.count;
}

/* Control dependences, and the sizes that a node gives to later ones, hold it where it is. */
static bool may_move(const struct outliner *o, const struct bz_node *node)
{
	return !node->after.count && !o->awaited[node->results->id] && !bz_defines_sizes(node) &&
	       o->belongs(node, o->context);
}

static void copy_member(struct bz_cloner *cloner, const struct bz_node *node)
{
	for (size_t i = 0; i < node->operand_count; i++)
		if (bz_made_by(bz_operand(node, i), BZ_OP_CONSTANT) &&
		    !bz_copy_of(cloner, bz_operand(node, i)))
			bz_clone_node(cloner, bz_operand(node, i)->node);
	bz_clone_node(cloner, node);
}

/* Once the members have let go of each other, what still has uses is read from outside. */
static void make_region(struct outliner *o, struct gathering *g)
{
	struct bz_builder b = bz_builder_before(o->graph, g->members.items[0]);
	struct bz_cloner cloner = { .builder = bz_builder_inside(&b) };
	BZ_VEC(struct bz_value *) exported = { 0 };
	struct bz_node *region;

	for (size_t i = g->members.count; i-- > 0;)
		copy_member(&cloner, g->members.items[i]);
	bz_vec_each(member, &g->members)
		bz_node_let_go(*member);
	for (size_t i = g->members.count; i-- > 0;) {
		struct bz_node *member = g->members.items[i];

		for (struct bz_value *value = member->results;
		     value < member->results + member->result_count; value++) {
			if (!value->uses && (i || exported.count))
				continue;
			bz_vec_push(o->graph->arena, &exported, value);
			bz_block_add_result(o->graph, cloner.builder.block,
					    bz_copy_of(&cloner, value));
		}
	}
	b.origin = NULL;
	region = bz_build_region(&b, cloner.builder.block);
	for (size_t i = 0; i < exported.count; i++)
		bz_value_replace(exported.items[i], &region->results[i]);
	bz_vec_each(member, &g->members)
		bz_node_remove(*member);
}

static void finish(struct outliner *o, struct gathering *g)
{
	if (g->members.count > 1 || (g->members.count && g->members.items[0]->op != BZ_OP_REGION)) {
		make_region(o, g);
		o->changed = true;
	}
	g->members.count = 0;
	g->number = ++o->gatherings;
}

static void outline_block(struct outliner *o, struct bz_block *block)
{
	struct gathering g = { .number = ++o->gatherings };

	bz_each_node_reverse(node, block) {
		if (!bz_is_executed(node) && !node->operand_count)
			continue;
		if (!may_move(o, node)) {
			bz_vec_each(inner, &node->blocks)
				outline_block(o, *inner);
			note_reads(o, node, g.number);
			continue;
		}
		if (!can_reach(o, node, &g))
			finish(o, &g);
		bz_vec_push(o->graph->arena, &g.members, node);
	}
	finish(o, &g);
}

bool bz_outline(struct bz_graph *graph,
		bool (*belongs)(const struct bz_node *node, const void *context),
		const void *context)
{
	struct outliner o = {
		.graph = graph,
		.belongs = belongs,
		.context = context,
		.awaited = bz_new_array(graph->arena, bool, graph->value_count),
		.read_in = bz_new_array(graph->arena, size_t, graph->value_count),
		.value_count = graph->value_count,
	};

	find_awaited(&o, &graph->body);
	outline_block(&o, &graph->body);
	return o.changed;
}
