// SPDX-License-Identifier: MIT
/*
 * Nodes go into the open stage until a control node or a change of device closes it. A value
 * becomes an output of its stage when something later first asks for it, so the instructions around
 * each run are written only at the end.
 */
#include "compiler/assemble/stages.h"

#include "base/error.h"
#include "compiler/assemble/stage.h"
#include "compiler/compose/compose.h"
#include "compiler/ir/control.h"
#include "compiler/ir/scope.h"

struct location {
	struct bz_stage_builder *stage; /* that computes the value, or NULL */
	uint32_t slot;
	bool has_slot;
};

struct partitioner {
	struct bz_graph *graph;
	struct bz_arena *arena;
	struct bz_stages *result;
	struct location *values; /* by value */
	const bool *stored;	 /* by value */
	BZ_VEC(struct bz_draft_instruction)
	draft; /* A run still lacks its inputs and outputs here. */
	BZ_VEC(struct bz_stage_builder *) builders;
	struct bz_stage_builder *open;
	bool open_is_placed;
	int loop_depth;
};

/* Returns its position, for jumps. */
static uint32_t append(struct partitioner *c, struct bz_draft_instruction step)
{
	bz_vec_push(c->arena, &c->draft, step);
	return (uint32_t)c->draft.count - 1;
}

#define emit(c, ...) append(c, (struct bz_draft_instruction){ .instruction = { __VA_ARGS__ } })

static uint32_t new_slot(struct partitioner *c)
{
	return c->result->slot_count++;
}

static struct bz_stage_builder *open_stage(struct partitioner *c)
{
	if (!c->open) {
		c->open = bz_stage_begin(c->graph);
		c->open->in_loop = c->loop_depth;
		c->open_is_placed = false;
		emit(c, BZ_HOST_RUN, .number = (uint32_t)c->builders.count);
		bz_vec_push(c->arena, &c->builders, c->open);
	}
	return c->open;
}

static uint32_t own_slot(struct partitioner *c, struct bz_value *value)
{
	struct location *where = &c->values[value->id];

	if (!where->has_slot) {
		where->has_slot = true;
		where->slot = new_slot(c);
		if (where->stage)
			bz_stage_export(where->stage, bz_stage_value(where->stage, value),
					where->slot);
	}
	return where->slot;
}

/* May open a stage. An input that is written to is copied, since slots share their memory. */
static uint32_t slot_of(struct partitioner *c, struct bz_value *value)
{
	uint32_t slot;

	if (!bz_is_free(value->node) && !c->stored[value->id])
		return own_slot(c, value);
	slot = new_slot(c);
	bz_stage_export(open_stage(c), bz_stage_value(open_stage(c), value), slot);
	return slot;
}

/* This also closes the stage, because the host program needs the results next. */
static uint32_t *slots_of_results(struct partitioner *c, const struct bz_block *block)
{
	uint32_t *slots = bz_new_array(c->arena, uint32_t, block->results.count);

	for (size_t i = 0; i < block->results.count; i++)
		slots[i] = slot_of(c, block->results.items[i]->value);
	c->open = NULL;
	return slots;
}

static void give_size(struct partitioner *c, struct bz_bindings *scope,
		      struct bz_draft_instruction step)
{
	step.instruction.checks = !bz_unbound_symbol(scope, step.symbol);
	bz_bind(c->arena, scope, bz_expr_atom(step.symbol), 0);
	append(c, step);
}

static void take_sizes(struct partitioner *c, struct bz_bindings *scope, struct bz_value *value,
		       const char *origin)
{
	for (int axis = 0; axis < value->shape.rank; axis++)
		if (bz_expr_is_symbol(value->shape.dims[axis]))
			give_size(c, scope,
				  (struct bz_draft_instruction){ { BZ_HOST_AXIS,
								   .from = own_slot(c, value),
								   .number = (uint32_t)axis },
								 value->shape.dims[axis],
								 origin });
}

static void partition_block(struct partitioner *c, const struct bz_block *block,
			    struct bz_bindings *scope);

static void partition_branch(struct partitioner *c, struct bz_node *node,
			     const struct bz_block *block, const struct bz_bindings *outer)
{
	const uint32_t *slots;

	partition_block(c, block, &(struct bz_bindings){ .outer = outer });
	slots = slots_of_results(c, block);
	for (size_t i = 0; i < node->result_count; i++)
		emit(c, BZ_HOST_MOVE, .to = own_slot(c, &node->results[i]), .from = slots[i]);
}

static void land_here(struct partitioner *c, uint32_t jump)
{
	c->draft.items[jump].instruction.number = (uint32_t)c->draft.count;
}

static void partition_if(struct partitioner *c, struct bz_node *node,
			 const struct bz_bindings *scope)
{
	uint32_t condition = slot_of(c, bz_operand(node, 0)), to_else, to_end;

	c->open = NULL;
	to_else = emit(c, BZ_HOST_UNLESS, .from = condition);
	partition_branch(c, node, node->blocks.items[0], scope);
	to_end = emit(c, .op = BZ_HOST_JUMP);
	land_here(c, to_else);
	partition_branch(c, node, node->blocks.items[1], scope);
	land_here(c, to_end);
}

static uint32_t empty_stack(struct partitioner *c, const struct bz_node *loop, size_t index)
{
	struct bz_cloner *cloner = &open_stage(c)->cloner;
	struct bz_shape shape = bz_loop_empty_stack(loop, index);
	uint32_t slot = new_slot(c);

	shape = bz_clone_shape(cloner, &shape);
	bz_stage_export(c->open,
			bz_compose_splat(&cloner->builder, loop->results[index].dtype, &shape,
					 (union bz_scalar){ 0 }),
			slot);
	return slot;
}

/* Between trips the results hold the state, so that no carried value overwrites another. */
static void partition_trip(struct partitioner *c, struct bz_node *loop, uint32_t again,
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
	partition_block(c, body, &scope);
	slots = slots_of_results(c, body);
	emit(c, BZ_HOST_MOVE, .to = again, .from = slots[0]);
	for (size_t i = 0; i < loop->result_count; i++)
		append(c, (struct bz_draft_instruction){
				  { i < carried ? BZ_HOST_MOVE : BZ_HOST_APPEND,
				    .to = own_slot(c, &loop->results[i]), .from = slots[1 + i] },
				  .origin = loop->origin });
}

static void partition_loop(struct partitioner *c, struct bz_node *loop,
			   const struct bz_bindings *scope)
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
	c->loop_depth++;
	partition_trip(c, loop, again, scope);
	c->loop_depth--;
	emit(c, BZ_HOST_INCREMENT, .to = trip, .from = trip);
	emit(c, BZ_HOST_JUMP, .number = top);
	land_here(c, top);
	land_here(c, at_limit);
}

/* The passes have left it no uses: an iota stands for its result. */
static void partition_range(struct partitioner *c, const struct bz_node *node,
			    struct bz_bindings *scope)
{
	uint32_t count = slot_of(c, bz_operand(node, 0));

	bz_assert(!node->results->uses);
	c->open = NULL;
	give_size(c, scope,
		  (struct bz_draft_instruction){ { BZ_HOST_SIZE, .from = count },
						 node->results->shape.dims[0],
						 node->origin });
}

static void partition_control(struct partitioner *c, struct bz_node *node,
			      struct bz_bindings *scope)
{
	if (node->op == BZ_OP_RANGE) {
		partition_range(c, node, scope);
		return;
	}
	bz_assert(node->op != BZ_OP_REGION);
	(node->op == BZ_OP_IF ? partition_if : partition_loop)(c, node, scope);
	for (size_t i = 0; i < node->result_count; i++)
		take_sizes(c, scope, &node->results[i], node->origin);
}

static bool is_pinned_to_cpu(const struct bz_node *node)
{
	return node->results->placement == BZ_PLACE_CPU && !bz_is_free(node);
}

static void partition_plain(struct partitioner *c, const struct bz_node *node)
{
	/* Stores must stay in one stage, for each may still read what another overwrites. */
	if (bz_ops[node->op].kind != BZ_KIND_EFFECT) {
		if (c->open && c->open_is_placed && c->open->on_cpu != is_pinned_to_cpu(node))
			c->open = NULL;
		open_stage(c)->on_cpu = is_pinned_to_cpu(node);
		c->open_is_placed = true;
	}
	bz_stage_add(open_stage(c), node);
	c->values[node->results->id].stage = c->open;
}

/* Each goes to the first stage after its sizes are known. */
static void place_guards(struct partitioner *c, const struct bz_block *block,
			 const struct bz_bindings *scope, bool *placed)
{
	for (size_t i = 0; i < block->guards.count; i++) {
		if (placed[i] || !bz_guard_is_bound(scope, &block->guards.items[i]))
			continue;
		placed[i] = true;
		bz_clone_guard(&open_stage(c)->cloner, &block->guards.items[i]);
	}
}

static void partition_block(struct partitioner *c, const struct bz_block *block,
			    struct bz_bindings *scope)
{
	bool *placed = bz_new_array(c->arena, bool, block->guards.count);

	place_guards(c, block, scope, placed);
	bz_each_node(node, block) {
		if (bz_ops[node->op].kind == BZ_KIND_CONTROL) {
			partition_control(c, node, scope);
			place_guards(c, block, scope, placed);
		} else if (!bz_is_free(node)) {
			partition_plain(c, node);
		}
	}
}

static void write_run(struct partitioner *c, struct bz_draft_instruction run)
{
	struct bz_stage_builder *stage = c->builders.items[run.instruction.number];

	bz_vec_each(input, &stage->inputs)
		emit(c, BZ_HOST_PASS, .from = own_slot(c, *input));
	bz_vec_each(symbol, &stage->cloner.imported)
		append(c, (struct bz_draft_instruction){
				  .instruction.op = BZ_HOST_PASS_SIZE,
				  .symbol = bz_expr_of_atom(&c->graph->exprs,
							    (struct bz_atom *)*symbol) });
	append(c, run);
	for (uint32_t i = 0; i < stage->output_slots.count; i++)
		emit(c, BZ_HOST_TAKE, .to = stage->output_slots.items[i], .number = i);
}

static void write_host_program(struct partitioner *c)
{
	const struct bz_draft_instruction *draft = c->draft.items;
	size_t count = c->draft.count;
	uint32_t *positions = bz_new_array(c->arena, uint32_t, count + 1);

	bz_vec_each(stage, &c->builders)
		bz_vec_each(input, &(*stage)->inputs)
			own_slot(c, *input);
	c->draft = (__typeof__(c->draft)){ 0 };
	for (size_t i = 0; i < count; i++) {
		if (draft[i].instruction.op == BZ_HOST_RUN)
			write_run(c, draft[i]);
		else
			append(c, draft[i]);
		positions[i + 1] = (uint32_t)c->draft.count;
	}
	bz_vec_each(step, &c->draft) {
		if (bz_host_op_jumps(step->instruction.op))
			step->instruction.number = positions[step->instruction.number];
		bz_vec_push(c->arena, &c->result->host_program, *step);
	}
}

/* @names has, by slot, the name of the model's port that is in it. */
static struct bz_stage_graph finish_stage(struct partitioner *c, struct bz_stage_builder *builder,
					  const char *const *names)
{
	struct bz_graph *graph = bz_stage_finish(builder);
	struct bz_stage_graph stage = { graph, builder->on_cpu, builder->in_loop,
					bz_new_array(c->arena, const char *, graph->inputs.count),
					bz_new_array(c->arena, const char *,
						     graph->outputs.count) };

	for (size_t i = 0; i < builder->inputs.count; i++)
		if (own_slot(c, builder->inputs.items[i]) < c->graph->inputs.count)
			stage.input_names[i] = names[own_slot(c, builder->inputs.items[i])];
	for (size_t i = 0; i < builder->output_slots.count; i++)
		stage.output_names[i] = names[builder->output_slots.items[i]];
	return stage;
}

static bool needs_stages(const struct bz_graph *graph)
{
	bz_each_node(node, &graph->body)
		if (bz_ops[node->op].kind == BZ_KIND_CONTROL || is_pinned_to_cpu(node))
			return true;
	return false;
}

struct bz_stages *bz_partition(struct bz_graph *graph)
{
	struct partitioner c = { .graph = graph, .arena = graph->arena };
	struct bz_bindings scope = bz_input_symbols(graph);
	const uint32_t *outputs;
	const char **names;

	if (!needs_stages(graph))
		return NULL;
	bz_check_sizes_known(graph);
	c.result = bz_new(c.arena, struct bz_stages);
	c.values = bz_new_array(c.arena, struct location, graph->value_count);
	c.stored = bz_stored_inputs(graph);
	bz_vec_each(input, &graph->body.parameters)
		own_slot(&c, *input);
	partition_block(&c, &graph->body, &scope);
	outputs = slots_of_results(&c, &graph->body);
	for (uint32_t i = 0; i < graph->outputs.count; i++)
		emit(&c, BZ_HOST_OUTPUT, .from = outputs[i], .number = i);

	write_host_program(&c);
	names = bz_new_array(c.arena, const char *, c.result->slot_count);
	for (size_t i = 0; i < graph->outputs.count; i++)
		names[outputs[i]] = graph->outputs.items[i];
	for (size_t i = 0; i < graph->inputs.count; i++)
		names[i] = graph->inputs.items[i].name;
	bz_vec_each(stage, &c.builders)
		bz_vec_push(c.arena, &c.result->stages, finish_stage(&c, *stage, names));
	return c.result;
}
