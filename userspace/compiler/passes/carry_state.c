// SPDX-License-Identifier: MIT
/*
 * Where an output is its input with something appended, only that is written:
 *
 *	output = concat(past, new)	->	past = transpose(slice(buffer))
 *						store(buffer, transpose(new))
 *
 * The growing axis is the buffer's first, so that a step's new rows lie side by side.
 *
 * If each entry of a batch has its own length, the output is scatter(concat(past, new), new). The
 * rows are then stored at the end too, and the runtime moves them to the scatter's positions.
 */
#include "compiler/passes/carry_state.h"

#include <string.h>

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/ir/broadcast.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/state.h"
#include "compiler/passes/passes.h"

/* Each round copies the graph, so their number is bounded. */
#define SETTLING_ROUNDS 4

struct carrying {
	struct bz_graph *graph;
	size_t *input_of;		/* by output: one more than its input's number, or zero */
	bool *is_carried;		/* by input */
	struct bz_map positions_inputs; /* by the value that is stored there */
};

/* The name that @to makes of @name, if that matches @from; else NULL. */
static const char *translate(struct bz_arena *arena, const char *name, const char *from,
			     const char *to)
{
	size_t head = strcspn(from, "*"), cut = strcspn(to, "*"), length = strlen(name), tail;

	if (!from[head] || !to[cut])
		return strcmp(name, from) ? NULL : to;
	tail = strlen(from + head + 1);
	if (length < head + tail || strncmp(name, from, head) != 0 ||
	    strcmp(name + length - tail, from + head + 1) != 0)
		return NULL;
	return bz_format(arena, "%.*s%.*s%s", (int)cut, to, (int)(length - head - tail),
			 name + head, to + cut + 1);
}

static void pair(struct carrying *c, size_t output, const char *name)
{
	const struct bz_graph *graph = c->graph;
	const struct bz_value *next = graph->body.results.items[output]->value, *past;
	size_t input = 0;

	while (input < graph->inputs.count && strcmp(graph->inputs.items[input].name, name) != 0)
		input++;
	if (input == graph->inputs.count)
		bz_raise(BRAZE_ERROR_ARGUMENT, "state: there is no input %s for output %s", name,
			 graph->outputs.items[output]);
	past = graph->body.parameters.items[input];
	if (past->dtype != next->dtype || past->shape.rank != next->shape.rank)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "state: output %s and input %s differ in type or rank",
			 graph->outputs.items[output], name);
	if (c->input_of[output] || c->is_carried[input])
		bz_raise(BRAZE_ERROR_ARGUMENT, "state: output %s or input %s is named twice",
			 graph->outputs.items[output], name);
	c->input_of[output] = input + 1;
	c->is_carried[input] = true;
}

static void read_pairs(struct carrying *c, const char *pairs)
{
	struct bz_graph *graph = c->graph;

	for (char *rest = bz_strdup(graph->arena, pairs); rest;) {
		char *to = strsep(&rest, ","), *from = strsep(&to, "=");
		bool matched = false;

		if (!to)
			bz_raise(BRAZE_ERROR_ARGUMENT, "state: expected OUTPUT=INPUT, got \"%s\"",
				 from);
		for (size_t i = 0; i < graph->outputs.count; i++) {
			const char *name =
				translate(graph->arena, graph->outputs.items[i], from, to);

			if (name)
				pair(c, i, name);
			matched |= name != NULL;
		}
		if (!matched)
			bz_raise(BRAZE_ERROR_ARGUMENT, "state: no output matches %s", from);
	}
}

/* The operand that @x equals, or NULL. Exporters begin a cache by appending it to nothing. */
static struct bz_value *same_as(const struct bz_value *x)
{
	const struct bz_node *node = x->node;
	struct bz_value *sole = NULL;

	if (bz_made_by(x, BZ_OP_COPY))
		return bz_operand(node, 0);
	for (size_t i = 0; bz_made_by(x, BZ_OP_CONCAT) && i < node->operand_count; i++) {
		if (bz_expr_is(bz_operand(node, i)->shape.dims[node->attributes.axis], 0))
			continue;
		if (sole)
			return NULL;
		sole = bz_operand(node, i);
	}
	return sole;
}

static const struct bz_value *source_of(const struct bz_value *x)
{
	while (same_as(x))
		x = same_as(x);
	return x;
}

/* Whether a state can tell @size before a run, from the inputs that it is given. */
static bool is_given(const struct carrying *c, const struct bz_expr *size)
{
	for (size_t i = 0; i < c->graph->inputs.count; i++) {
		const struct bz_shape *shape = &c->graph->body.parameters.items[i]->shape;

		for (int axis = 0; !c->is_carried[i] && axis < shape->rank; axis++)
			if (shape->dims[axis] == size)
				return true;
	}
	return bz_expr_constant(size, &(int64_t){ 0 });
}

/* Returns the given size that a guard in @block, or within it, requires @symbol to be; or NULL. */
static const struct bz_expr *required_size(const struct carrying *c, const struct bz_block *block,
					   const struct bz_expr *symbol)
{
	const struct bz_expr *size = NULL, *factor, *rest;

	bz_vec_each(guard, &block->guards) {
		if (guard->relation == BZ_AT_MOST)
			continue;
		factor = bz_expr_divide(bz_expr_sub(guard->left, guard->right), symbol, &rest);
		if (bz_expr_is(factor, 0))
			continue;
		size = bz_expr_divide(bz_expr_scale(rest, -1), factor, &rest);
		if (bz_expr_is(rest, 0) && bz_expr_range(size).low >= 0 && is_given(c, size))
			return size;
	}
	size = NULL;
	bz_each_node(node, block)
		bz_vec_each(inner, &node->blocks)
			size = size ?: required_size(c, *inner, symbol);
	return size;
}

static bool grows(const struct carrying *c, const struct bz_expr *before,
		  const struct bz_expr *after)
{
	return before != after && !is_given(c, after) && bz_expr_proves_le(before, after);
}

/*
 * Files give a state's batch, or a cache's head size, a name that no other input has. Where the
 * graph needs such a size to equal one that a run gives, that takes its place, and so the state
 * knows what shape to start with. Returns whether there was any.
 */
static bool settle_sizes(struct carrying *c)
{
	struct bz_graph *graph = c->graph;
	struct bz_cloner cloner = bz_clone_graph_begin(graph);
	struct bz_map seen = { 0 };
	bool settled = false;

	for (size_t output = 0; output < graph->outputs.count; output++) {
		const struct bz_shape *next = &graph->body.results.items[output]->value->shape;

		for (int axis = 0; c->input_of[output] && axis < next->rank; axis++) {
			const struct bz_value *past =
				graph->body.parameters.items[c->input_of[output] - 1];
			const struct bz_expr *own = past->shape.dims[axis];
			void **slot = bz_map_slot(graph->arena, &seen, &own, sizeof(own));
			struct bz_shape size = { .rank = 1 };

			if (!*slot && !is_given(c, own) && !grows(c, own, next->dims[axis]))
				size.dims[0] = required_size(c, &graph->body, own);
			*slot = graph;
			if (size.dims[0])
				bz_clone_symbol_as(&cloner, bz_expr_atom(own),
						   bz_clone_shape(&cloner, &size).dims[0]);
			settled |= size.dims[0] != NULL;
		}
	}
	if (!settled)
		return false;
	c->graph = bz_clone_graph_end(&cloner, graph);
	/* The slices that reconciled the two sizes would hide an append. */
	bz_pass_simplify(c->graph);
	return true;
}

/* Returns whether @index changes only along the batch and @axis. */
static bool is_per_row(const struct bz_value *index, int axis)
{
	const struct bz_value *narrow =
		bz_made_by(index, BZ_OP_BROADCAST) ? bz_operand(index->node, 0) : index;

	for (int i = 0; i < narrow->shape.rank; i++) {
		int own = narrow == index ? i : index->node->attributes.axes[i];

		if (own && own != axis && !bz_expr_is(narrow->shape.dims[i], 1))
			return false;
	}
	return true;
}

/* Returns the scatter that makes @next by moving the rows that a concat appended, or NULL. */
static const struct bz_node *find_move(const struct bz_value *next)
{
	const struct bz_node *scatter = source_of(next)->node, *concat;

	if (!scatter || scatter->op != BZ_OP_SCATTER || scatter->operand_count != 3 ||
	    scatter->attributes.combiner != BZ_OP_COPY)
		return NULL;
	concat = bz_operand(scatter, 0)->node;
	if (!concat || concat->op != BZ_OP_CONCAT || !concat->attributes.axis ||
	    bz_operand(concat, concat->operand_count - 1) != bz_operand(scatter, 1))
		return NULL;
	for (int axis = 0; axis < next->shape.rank; axis++)
		if (scatter->attributes.axes[axis] !=
		    (axis == concat->attributes.axis ? BZ_INDEXED : axis))
			return NULL;
	return is_per_row(bz_operand(scatter, 2), concat->attributes.axis) ? scatter : NULL;
}

/* The concat that makes @next of @past and something new, if a cache can stand for it. */
static const struct bz_node *find_append(const struct carrying *c, const struct bz_value *past,
					 const struct bz_value *next)
{
	const struct bz_node *node = source_of(next)->node;

	if (!node || node->op != BZ_OP_CONCAT || node->operand_count != 2 ||
	    source_of(bz_operand(node, 0)) != past)
		return NULL;
	for (int axis = 0; axis < past->shape.rank; axis++)
		if (!is_given(c, bz_operand(node, 1)->shape.dims[axis]) ||
		    is_given(c, past->shape.dims[axis]) == (axis == node->attributes.axis))
			return NULL;
	return node;
}

/* Turns @input into a buffer, and gives its readers the part that is in use. */
static void make_buffer(struct bz_graph *graph, struct bz_value *input, int axis, const char *name)
{
	struct bz_builder b = bz_builder_before(graph, graph->body.first);
	const struct bz_shape used = input->shape;
	BZ_VEC(struct bz_use *) uses = { 0 };
	struct bz_value *view;

	bz_each_use(use, input)
		bz_vec_push(graph->arena, &uses, use);
	for (int i = axis; i > 0; i--)
		input->shape.dims[i] = used.dims[i - 1];
	input->shape.dims[0] = bz_graph_symbol(
		graph, bz_format(graph->arena, "%s.room", bz_expr_string(used.dims[axis])));
	b.origin = name;
	view = bz_compose_narrow(&b, input, 0, bz_expr_int(&graph->exprs, 0), used.dims[axis]);
	view = bz_compose_move_axis(&b, view, 0, axis);
	bz_vec_each(use, &uses)
		bz_use_set(*use, view);
}

/* Stores @source into @input, from position @start of its first axis on. */
static void store(struct bz_builder *b, struct bz_value *input, const struct bz_expr *start,
		  struct bz_value *source)
{
	struct bz_attributes place = { 0 };

	for (int i = 0; i < input->shape.rank; i++) {
		place.starts[i] = i ? bz_expr_int(&b->graph->exprs, 0) : start;
		place.steps[i] = 1;
	}
	bz_build(b, BZ_OP_STORE, (struct bz_value *[]){ input, source }, 2, &place, source->dtype,
		 &source->shape);
}

/* Hands the indices of @scatter to the runtime, through an input that equal ones share. */
static void store_positions(struct carrying *c, struct bz_state_entry *kept,
			    const struct bz_node *scatter)
{
	struct bz_graph *graph = c->graph;
	struct bz_value *index = bz_operand(scatter, 2), *input;
	void **slot = bz_map_slot(graph->arena, &c->positions_inputs, &index, sizeof(index));
	struct bz_builder b = bz_builder_at_end(graph);

	if (!*slot) {
		b.origin = scatter->origin;
		for (int axis = index->shape.rank; axis-- > 1;)
			if (axis != kept->axis)
				index = bz_compose_pick(&b, index, axis, 0);
		*slot = bz_memdup(graph->arena, &graph->inputs.count, sizeof(size_t));
		input = bz_graph_add_input(graph,
					   bz_format(graph->arena, "positions in %s",
						     graph->inputs.items[kept->input].name),
					   BRAZE_INT64, &index->shape);
		store(&b, input, bz_expr_int(&graph->exprs, 0), index);
	}
	kept->has_positions = true;
	kept->positions_input = *(const size_t *)*slot;
}

/* Makes a cache of @kept, whose output @concat would have given. */
static void append_in_place(struct bz_graph *graph, struct bz_state_entry *kept,
			    const struct bz_node *concat)
{
	const char *name = graph->inputs.items[kept->input].name;
	struct bz_value *buffer = graph->body.parameters.items[kept->input], *added;
	const struct bz_expr *length = buffer->shape.dims[concat->attributes.axis];
	struct bz_builder b = bz_builder_at_end(graph);

	kept->axis = concat->attributes.axis;
	kept->length_input =
		bz_graph_add_size(graph, bz_format(graph->arena, "length of %s", name), length);
	make_buffer(graph, buffer, kept->axis, name);
	b.origin = concat->origin;
	added = bz_compose_move_axis(&b, bz_operand(concat, 1), kept->axis, 0);
	store(&b, buffer, length, added);
	kept->added = added->shape.dims[0];
}

/* Caches are made while the outputs are still in place, for one of those may be a cache's input. */
static void fill_table(struct carrying *c)
{
	struct bz_graph *graph = c->graph;
	struct bz_state_entry *table =
		bz_new_array(graph->arena, struct bz_state_entry, graph->outputs.count);
	bz_outputs outputs;

	for (size_t i = 0; i < graph->outputs.count; i++) {
		const struct bz_value *next = graph->body.results.items[i]->value;
		const struct bz_node *concat, *scatter = find_move(next);

		if (!c->input_of[i])
			continue;
		table[i] = (struct bz_state_entry){ graph->outputs.items[i],
						    .input = c->input_of[i] - 1 };
		concat = find_append(c, graph->body.parameters.items[table[i].input],
				     scatter ? bz_operand(scatter, 0) : next);
		if (concat)
			append_in_place(graph, &table[i], concat);
		if (concat && scatter)
			store_positions(c, &table[i], scatter);
	}
	outputs = bz_graph_take_outputs(graph);
	for (size_t i = 0; i < outputs.count; i++) {
		if (!table[i].added)
			bz_graph_add_output(graph, outputs.items[i].name, outputs.items[i].value);
		if (c->input_of[i])
			bz_graph_keep(graph, table[i]);
	}
}

struct bz_graph *bz_carry_state(struct bz_graph *graph, const char *pairs)
{
	/* Each cache adds up to two inputs, whose sizes no caller gives either. */
	size_t most_inputs = graph->inputs.count + 2 * graph->outputs.count;
	struct carrying c = { graph, bz_new_array(graph->arena, size_t, graph->outputs.count),
			      .is_carried = bz_new_array(graph->arena, bool, most_inputs) };

	if (graph->kept.count)
		bz_raise(BRAZE_ERROR_ARGUMENT, "state: the graph names its state already");
	read_pairs(&c, pairs);
	memset(c.is_carried + graph->inputs.count, true, most_inputs - graph->inputs.count);
	graph = c.graph = bz_resolve_state_broadcasts(graph, c.is_carried, c.input_of);
	bz_pass_simplify(graph);
	/* One settled size may settle another. */
	for (int round = 0; round < SETTLING_ROUNDS && settle_sizes(&c); round++)
		graph = c.graph;
	bz_pass_cse(graph);
	fill_table(&c);
	return graph;
}
