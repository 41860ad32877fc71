// SPDX-License-Identifier: MIT
/*
 * Replaces writes with pure operations. Memory becomes a series of values; a view is taken again
 * of whichever is current, and a branch or loop that writes to outer memory hands the new value
 * out:
 *
 *	%v = slice %x; write %v, %s; use %x	->	use select(pad(true), pad(%s), %x)
 *
 * What an input ends up as is stored in it once all else is computed.
 */
#include "compiler/compose/update.h"
#include "compiler/ir/alias.h"
#include "compiler/ir/control.h"
#include "compiler/passes/passes.h"

/* Of one value, as the walk has got so far. */
struct history {
	struct bz_value *current;  /* roots that the walk has passed and is purifying */
	bool needs_whole_store;	   /* inputs */
	const struct bz_node *map; /* views: the index map, or NULL for the very same elements */
	struct bz_value *base;	   /* views */
	struct bz_value *replay, *replayed_from;
};

struct partial_store {
	struct bz_value *input, *part;
	const struct bz_node *slice;
};

typedef BZ_VEC(struct bz_value *) values;

struct purifier {
	struct bz_graph *graph;
	bool (*chooses)(const struct bz_memory *memory);
	struct bz_memory **memories;
	struct history *histories;
	BZ_VEC(struct partial_store) partial_stores;
	bool changed;
};

static struct history *root_of(const struct purifier *p, const struct bz_value *value)
{
	return &p->histories[p->memories[value->id]->root->id];
}

static void begin_memory(struct purifier *p, struct bz_value *root)
{
	if (p->memories[root->id]->written && p->chooses(p->memories[root->id]))
		p->histories[root->id].current = root;
}

static bool is_fresh(const struct history *view, const struct history *root,
		     const struct bz_builder *b)
{
	return view->replayed_from == root->current && view->replay->node &&
	       view->replay->node->block == b->block;
}

/* What reading @value gives now. */
static struct bz_value *read_now(struct purifier *p, struct bz_builder *b, struct bz_value *value)
{
	const struct history *root = root_of(p, value);
	struct history *view = &p->histories[value->id];
	BZ_VEC(struct history *) stale = { 0 };

	if (!root->current)
		return value;
	for (; view->base && !is_fresh(view, root, b); view = &p->histories[view->base->id])
		bz_vec_push(p->graph->arena, &stale, view);
	value = view->base ? view->replay : root->current;
	while (stale.count) {
		view = stale.items[--stale.count];
		if (view->map)
			value = bz_build(b, view->map->op, &value, 1, &view->map->attributes,
					 value->dtype, &view->map->results->shape);
		view->replay = value;
		view->replayed_from = root->current;
	}
	return value;
}

/* Skips the views that change nothing. */
static struct history *nearest_map(const struct purifier *p, const struct bz_value *value)
{
	struct history *view = &p->histories[value->id];

	while (view->base && !view->map)
		view = &p->histories[view->base->id];
	return view;
}

/* Works back from the target to its root, to what that becomes. */
static void apply_write(struct purifier *p, struct bz_builder *b, struct bz_value *target,
			struct bz_value *value)
{
	struct history *root = root_of(p, target);
	struct partial_store store = { .input = p->memories[target->id]->root };

	for (struct history *view = nearest_map(p, target); view->base;
	     view = nearest_map(p, view->base)) {
		const struct bz_node *map = view->map;

		store.slice = map->op == BZ_OP_SLICE ? map : NULL;
		store.part = value;
		if (map->op == BZ_OP_SLICE)
			value = bz_compose_update(b, read_now(p, b, view->base), value,
						  &map->attributes);
		else if (map->op == BZ_OP_TRANSPOSE)
			value = bz_compose_untranspose(b, value, map->attributes.axes);
		else
			value = bz_compose_reshape(b, value, &view->base->shape);
	}
	root->current = value;
	if (!store.slice || b->block->depth)
		root->needs_whole_store = true;
	else if (p->memories[target->id]->is_input)
		bz_vec_push(p->graph->arena, &p->partial_stores, store);
}

/* The node lives on as a copy of its source, which keeps its place among control dependences. */
static void purify_write(struct purifier *p, struct bz_node *node)
{
	struct bz_builder behind = { p->graph, node->block, node->next, node->origin };
	struct bz_value *target = bz_operand(node, 0);

	node->op = BZ_OP_COPY;
	bz_use_set(&node->operands[0], bz_operand(node, 1));
	bz_use_set(&node->operands[1], NULL);
	node->operand_count = 1;
	apply_write(p, &behind, target, node->results);
	p->changed = true;
}

/* The roots outside @block that it writes to. */
static void find_written(struct purifier *p, const struct bz_block *block, values *roots)
{
	bz_each_node(node, block) {
		struct bz_value *root =
			node->op == BZ_OP_WRITE ? p->memories[node->results->id]->root : NULL;

		bz_vec_each(inner, &node->blocks)
			find_written(p, *inner, roots);
		bz_vec_each(known, roots)
			root = *known == root ? NULL : root;
		if (root && p->histories[root->id].current)
			bz_vec_push(p->graph->arena, roots, root);
	}
}

static void purify_block(struct purifier *p, struct bz_block *block, size_t parameter_count);

static void purify_control(struct purifier *p, struct bz_node *node)
{
	size_t first = node->op == BZ_OP_LOOP ? bz_loop_carried(node) : node->result_count;
	size_t own_count = node->result_count;
	values roots = { 0 }, before = { 0 };

	bz_vec_each(block, &node->blocks)
		find_written(p, *block, &roots);
	bz_vec_each(root, &roots)
		bz_vec_push(p->graph->arena, &before, root_of(p, *root)->current);
	bz_vec_each(at, &node->blocks) {
		struct bz_block *block = *at;
		size_t parameter_count = block->parameters.count;

		for (size_t i = 0; i < roots.count; i++)
			root_of(p, roots.items[i])->current =
				node->op != BZ_OP_LOOP ?
					before.items[i] :
					bz_block_add_parameter(p->graph, block,
							       before.items[i]->dtype,
							       &before.items[i]->shape);
		purify_block(p, block, parameter_count);
		for (size_t i = 0; i < roots.count; i++)
			bz_block_insert_result(p->graph, block,
					       (node->op == BZ_OP_LOOP) + first + i,
					       root_of(p, roots.items[i])->current);
	}

	bz_control_widen(p->graph, node, first, before.items, before.count);
	for (size_t i = 0; i < roots.count; i++)
		root_of(p, roots.items[i])->current = &node->results[first + i];
	for (size_t i = 0; i < own_count; i++)
		begin_memory(p, &node->results[i < first ? i : i + roots.count]);
}

/* Each write gives a view of the last, and a long chain of those is not to be walked each time. */
static struct bz_value *base_of(const struct purifier *p, const struct bz_node *view)
{
	struct bz_value *base = bz_operand(view, 0);
	const struct history *history = &p->histories[base->id];

	return history->base && !history->map ? history->base : base;
}

static void purify_node(struct purifier *p, struct bz_node *node)
{
	struct bz_builder b = bz_builder_before(p->graph, node);
	bool views = bz_gives_view(node);

	for (size_t i = views || node->op == BZ_OP_STORE; i < node->operand_count; i++)
		bz_use_set(&node->operands[i], read_now(p, &b, bz_operand(node, i)));
	if (views)
		p->histories[node->results->id] =
			(struct history){ .map = bz_ops[node->op].kind == BZ_KIND_INDEX_MAP ? node :
											      NULL,
					  .base = base_of(p, node) };
	else if (node->blocks.count)
		purify_control(p, node);
	else
		begin_memory(p, node->results);
	if (node->op == BZ_OP_WRITE && root_of(p, node->results)->current)
		purify_write(p, node);
}

static void purify_block(struct purifier *p, struct bz_block *block, size_t parameter_count)
{
	struct bz_builder end = { .graph = p->graph, .block = block };

	for (size_t i = 0; i < parameter_count; i++)
		begin_memory(p, block->parameters.items[i]);
	bz_each_node(node, block)
		purify_node(p, node);
	bz_vec_each(result, &block->results)
		bz_use_set(*result, read_now(p, &end, (*result)->value));
}

static void store_inputs(struct purifier *p)
{
	struct bz_builder b = bz_builder_at_end(p->graph);
	struct bz_node *last = b.block->last;
	struct bz_attributes whole = { 0 };

	for (int axis = 0; axis < BRAZE_MAX_RANK; axis++) {
		whole.starts[axis] = bz_expr_int(&p->graph->exprs, 0);
		whole.steps[axis] = 1;
	}
	bz_vec_each(store, &p->partial_stores)
		if (!root_of(p, store->input)->needs_whole_store)
			bz_build(&b, BZ_OP_STORE,
				 (struct bz_value *[]){ store->input, store->part }, 2,
				 &store->slice->attributes, store->part->dtype,
				 &store->part->shape);
	bz_vec_each(input, &b.block->parameters)
		if (root_of(p, *input)->needs_whole_store)
			bz_build(&b, BZ_OP_STORE,
				 (struct bz_value *[]){ *input, root_of(p, *input)->current }, 2,
				 &whole, (*input)->dtype, &(*input)->shape);
	/* The graph's own stores take effect after its writes. */
	bz_sink_stores(p->graph, last);
}

static bool purify(struct bz_graph *graph, bool (*chooses)(const struct bz_memory *memory))
{
	struct purifier p = { graph, .chooses = chooses };

	if (!bz_block_has(&graph->body, BZ_OP_WRITE))
		return false;
	p.memories = bz_analyse_aliases(graph);
	p.histories = bz_new_array(graph->arena, struct history, graph->value_count);
	purify_block(&p, &graph->body, graph->body.parameters.count);
	store_inputs(&p);
	return p.changed;
}

static bool is_private(const struct bz_memory *memory)
{
	return !memory->escapes;
}

static bool is_any(const struct bz_memory *memory __attribute__((unused)))
{
	return true;
}

bool bz_pass_purify_private_writes(struct bz_graph *graph)
{
	return purify(graph, is_private);
}

bool bz_pass_purify_writes(struct bz_graph *graph)
{
	return purify(graph, is_any);
}
