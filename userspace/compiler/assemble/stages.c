// SPDX-License-Identifier: MIT
/*
 * Nodes go into the open stage until a control node or a change of device closes it. A value is
 * made an output of its stage when something later first asks for it, so a stage's part of the
 * script is spelled out only at the end.
 */
#include "compiler/assemble/stages.h"

#include "base/error.h"
#include "compiler/assemble/stage.h"
#include "compiler/compose/compose.h"
#include "compiler/ir/control.h"
#include "compiler/ir/scope.h"

struct whereabouts {
	struct bz_cut *stage; /* that computes the value, or NULL */
	uint32_t slot;
	bool has_slot;
};

struct cutter {
	struct bz_graph *graph;
	struct bz_arena *arena;
	struct bz_stages *result;
	struct whereabouts *values;	   /* by value */
	const bool *stored;		   /* by value */
	BZ_VEC(struct bz_direction) draft; /* where a run stands for its whole part */
	BZ_VEC(struct bz_cut *) cuts;
	struct bz_cut *open;
	bool open_is_placed;
};

/* Returns its position, for jumps. */
static uint32_t direct(struct cutter *c, struct bz_direction direction)
{
	bz_vec_push(c->arena, &c->draft, direction);
	return (uint32_t)c->draft.count - 1;
}

#define emit(c, ...) direct(c, (struct bz_direction){ .instruction = { __VA_ARGS__ } })

static uint32_t new_slot(struct cutter *c)
{
	return c->result->slot_count++;
}

static struct bz_cut *open_stage(struct cutter *c)
{
	if (!c->open) {
		c->open = bz_cut_new(c->graph);
		c->open_is_placed = false;
		emit(c, BZ_HOST_RUN, .number = (uint32_t)c->cuts.count);
		bz_vec_push(c->arena, &c->cuts, c->open);
	}
	return c->open;
}

static uint32_t own_slot(struct cutter *c, struct bz_value *value)
{
	struct whereabouts *where = &c->values[value->id];

	if (!where->has_slot) {
		where->has_slot = true;
		where->slot = new_slot(c);
		if (where->stage)
			bz_cut_export(where->stage, bz_cut_value(where->stage, value), where->slot);
	}
	return where->slot;
}

/* May open a stage. An input that is written to is copied, since slots share their memory. */
static uint32_t slot_of(struct cutter *c, struct bz_value *value)
{
	uint32_t slot;

	if (!bz_is_free(value->node) && !c->stored[value->id])
		return own_slot(c, value);
	slot = new_slot(c);
	bz_cut_export(open_stage(c), bz_cut_value(open_stage(c), value), slot);
	return slot;
}

/* Also closes the stage, for the script goes on with them. */
static uint32_t *slots_of_results(struct cutter *c, const struct bz_block *block)
{
	uint32_t *slots = bz_new_array(c->arena, uint32_t, block->results.count);

	for (size_t i = 0; i < block->results.count; i++)
		slots[i] = slot_of(c, block->results.items[i]->value);
	c->open = NULL;
	return slots;
}

static void give_size(struct cutter *c, struct bz_bindings *scope, struct bz_direction direction)
{
	direction.instruction.checks = !bz_unbound_symbol(scope, direction.symbol);
	bz_bind(c->arena, scope, bz_expr_atom(direction.symbol), 0);
	direct(c, direction);
}

static void take_sizes(struct cutter *c, struct bz_bindings *scope, struct bz_value *value,
		       const char *origin)
{
	for (int axis = 0; axis < value->shape.rank; axis++)
		if (bz_expr_is_symbol(value->shape.dims[axis]))
			give_size(c, scope,
				  (struct bz_direction){ { BZ_HOST_AXIS, .from = own_slot(c, value),
							   .number = (uint32_t)axis },
							 value->shape.dims[axis],
							 origin });
}

static void cut_block(struct cutter *c, const struct bz_block *block, struct bz_bindings *scope);

static void cut_branch(struct cutter *c, struct bz_node *node, const struct bz_block *block,
		       const struct bz_bindings *outer)
{
	const uint32_t *slots;

	cut_block(c, block, &(struct bz_bindings){ .outer = outer });
	slots = slots_of_results(c, block);
	for (size_t i = 0; i < node->result_count; i++)
		emit(c, BZ_HOST_MOVE, .to = own_slot(c, &node->results[i]), .from = slots[i]);
}

static void land_here(struct cutter *c, uint32_t jump)
{
	c->draft.items[jump].instruction.number = (uint32_t)c->draft.count;
}

static void cut_if(struct cutter *c, struct bz_node *node, const struct bz_bindings *scope)
{
	uint32_t condition = slot_of(c, bz_operand(node, 0)), to_else, to_end;

	c->open = NULL;
	to_else = emit(c, BZ_HOST_UNLESS, .from = condition);
	cut_branch(c, node, node->blocks.items[0], scope);
	to_end = emit(c, .op = BZ_HOST_JUMP);
	land_here(c, to_else);
	cut_branch(c, node, node->blocks.items[1], scope);
	land_here(c, to_end);
}

static uint32_t empty_stack(struct cutter *c, const struct bz_node *loop, size_t index)
{
	struct bz_cloner *cloner = &open_stage(c)->cloner;
	struct bz_shape shape = bz_loop_empty_stack(loop, index);
	uint32_t slot = new_slot(c);

	shape = bz_clone_shape(cloner, &shape);
	bz_cut_export(c->open,
		      bz_compose_splat(&cloner->builder, loop->results[index].dtype, &shape,
				       (union bz_scalar){ 0 }),
		      slot);
	return slot;
}

/* Between trips the results hold the state, so that no carried value overwrites another. */
static void cut_trip(struct cutter *c, struct bz_node *loop, uint32_t again,
		     const struct bz_bindings *outer)
{
	const struct bz_block *body = loop->blocks.items[0];
	struct bz_bindings scope = { .outer = outer };
	size_t carried = bz_loop_carried(loop);
	const uint32_t *slots;

	for (size_t i = 0; i < carried; i++) {
		struct bz_value *parameter = body->parameters.items[1 + i];

		emit(c, BZ_HOST_MOVE, .to = own_slot(c, parameter),
		     .from = own_slot(c, &loop->results[i]));
		take_sizes(c, &scope, parameter, loop->origin);
	}
	cut_block(c, body, &scope);
	slots = slots_of_results(c, body);
	emit(c, BZ_HOST_MOVE, .to = again, .from = slots[0]);
	for (size_t i = 0; i < loop->result_count; i++)
		direct(c, (struct bz_direction){ { i < carried ? BZ_HOST_MOVE : BZ_HOST_APPEND,
						   .to = own_slot(c, &loop->results[i]),
						   .from = slots[1 + i] },
						 .origin = loop->origin });
}

static void cut_loop(struct cutter *c, struct bz_node *loop, const struct bz_bindings *scope)
{
	size_t count = BZ_LOOP_FIRST_CARRIED + loop->result_count;
	uint32_t trip = own_slot(c, loop->blocks.items[0]->parameters.items[0]),
		 again = new_slot(c);
	uint32_t *first = bz_new_array(c->arena, uint32_t, count), top, at_limit;

	for (size_t i = 0; i < count; i++)
		first[i] = i < loop->operand_count ?
				   slot_of(c, bz_operand(loop, i)) :
				   empty_stack(c, loop, i - BZ_LOOP_FIRST_CARRIED);
	c->open = NULL;
	emit(c, BZ_HOST_ZERO, .to = trip);
	emit(c, BZ_HOST_MOVE, .to = again, .from = first[BZ_LOOP_CONDITION]);
	for (size_t i = 0; i < loop->result_count; i++)
		emit(c, BZ_HOST_MOVE, .to = own_slot(c, &loop->results[i]),
		     .from = first[BZ_LOOP_FIRST_CARRIED + i]);

	top = emit(c, BZ_HOST_UNLESS, .from = again);
	at_limit = emit(c, BZ_HOST_UNTIL, .to = first[BZ_LOOP_LIMIT], .from = trip);
	cut_trip(c, loop, again, scope);
	emit(c, BZ_HOST_INCREMENT, .to = trip, .from = trip);
	emit(c, BZ_HOST_JUMP, .number = top);
	land_here(c, top);
	land_here(c, at_limit);
}

/* The passes have left it no uses: an iota stands for its result. */
static void cut_range(struct cutter *c, const struct bz_node *node, struct bz_bindings *scope)
{
	uint32_t count = slot_of(c, bz_operand(node, 0));

	bz_assert(!node->results->uses);
	c->open = NULL;
	give_size(c, scope,
		  (struct bz_direction){ { BZ_HOST_SIZE, .from = count },
					 node->results->shape.dims[0],
					 node->origin });
}

static void cut_control(struct cutter *c, struct bz_node *node, struct bz_bindings *scope)
{
	if (node->op == BZ_OP_RANGE) {
		cut_range(c, node, scope);
		return;
	}
	bz_assert(node->op != BZ_OP_REGION);
	(node->op == BZ_OP_IF ? cut_if : cut_loop)(c, node, scope);
	for (size_t i = 0; i < node->result_count; i++)
		take_sizes(c, scope, &node->results[i], node->origin);
}

static bool is_pinned_to_cpu(const struct bz_node *node)
{
	return node->results->placement == BZ_PLACE_CPU && !bz_is_free(node);
}

static void cut_plain(struct cutter *c, const struct bz_node *node)
{
	/* Stores must stay in one stage, for each may still read what another overwrites. */
	if (bz_ops[node->op].kind != BZ_KIND_EFFECT) {
		if (c->open && c->open_is_placed && c->open->on_cpu != is_pinned_to_cpu(node))
			c->open = NULL;
		open_stage(c)->on_cpu = is_pinned_to_cpu(node);
		c->open_is_placed = true;
	}
	bz_cut_add(open_stage(c), node);
	c->values[node->results->id].stage = c->open;
}

/* Each goes to the first stage after its sizes are known. */
static void place_guards(struct cutter *c, const struct bz_block *block,
			 const struct bz_bindings *scope, bool *placed)
{
	for (size_t i = 0; i < block->guards.count; i++) {
		if (placed[i] || !bz_guard_is_bound(scope, &block->guards.items[i]))
			continue;
		placed[i] = true;
		bz_clone_guard(&open_stage(c)->cloner, &block->guards.items[i]);
	}
}

static void cut_block(struct cutter *c, const struct bz_block *block, struct bz_bindings *scope)
{
	bool *placed = bz_new_array(c->arena, bool, block->guards.count);

	place_guards(c, block, scope, placed);
	bz_each_node(node, block) {
		if (bz_ops[node->op].kind == BZ_KIND_CONTROL) {
			cut_control(c, node, scope);
			place_guards(c, block, scope, placed);
		} else if (!bz_is_free(node)) {
			cut_plain(c, node);
		}
	}
}

static void spell_run(struct cutter *c, struct bz_direction run)
{
	struct bz_cut *cut = c->cuts.items[run.instruction.number];

	bz_vec_each(input, &cut->inputs)
		emit(c, BZ_HOST_PASS, .from = own_slot(c, *input));
	bz_vec_each(symbol, &cut->cloner.imported)
		direct(c, (struct bz_direction){
				  .instruction.op = BZ_HOST_PASS_SIZE,
				  .symbol = bz_expr_of_atom(&c->graph->exprs,
							    (struct bz_atom *)*symbol) });
	direct(c, run);
	for (uint32_t i = 0; i < cut->output_slots.count; i++)
		emit(c, BZ_HOST_TAKE, .to = cut->output_slots.items[i], .number = i);
}

static void spell_script(struct cutter *c)
{
	const struct bz_direction *draft = c->draft.items;
	size_t count = c->draft.count;
	uint32_t *positions = bz_new_array(c->arena, uint32_t, count + 1);

	bz_vec_each(cut, &c->cuts)
		bz_vec_each(input, &(*cut)->inputs)
			own_slot(c, *input);
	c->draft = (__typeof__(c->draft)){ 0 };
	for (size_t i = 0; i < count; i++) {
		if (draft[i].instruction.op == BZ_HOST_RUN)
			spell_run(c, draft[i]);
		else
			direct(c, draft[i]);
		positions[i + 1] = (uint32_t)c->draft.count;
	}
	bz_vec_each(direction, &c->draft) {
		if (bz_host_op_jumps(direction->instruction.op))
			direction->instruction.number = positions[direction->instruction.number];
		bz_vec_push(c->arena, &c->result->script, *direction);
	}
}

static bool needs_stages(const struct bz_graph *graph)
{
	bz_each_node(node, &graph->body)
		if (bz_ops[node->op].kind == BZ_KIND_CONTROL || is_pinned_to_cpu(node))
			return true;
	return false;
}

struct bz_stages *bz_cut_into_stages(struct bz_graph *graph)
{
	struct cutter c = { .graph = graph, .arena = graph->arena };
	struct bz_bindings scope = bz_input_symbols(graph);
	const uint32_t *outputs;

	if (!needs_stages(graph))
		return NULL;
	bz_check_sizes_known(graph);
	c.result = bz_new(c.arena, struct bz_stages);
	c.values = bz_new_array(c.arena, struct whereabouts, graph->value_count);
	c.stored = bz_stored_inputs(graph);
	bz_vec_each(input, &graph->body.parameters)
		own_slot(&c, *input);
	cut_block(&c, &graph->body, &scope);
	outputs = slots_of_results(&c, &graph->body);
	for (uint32_t i = 0; i < graph->outputs.count; i++)
		emit(&c, BZ_HOST_OUTPUT, .from = outputs[i], .number = i);

	spell_script(&c);
	bz_vec_each(cut, &c.cuts)
		bz_vec_push(c.arena, &c.result->stages,
			    (struct bz_stage_graph){ bz_cut_finish(*cut), (*cut)->on_cpu });
	return c.result;
}
