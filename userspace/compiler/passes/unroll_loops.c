// SPDX-License-Identifier: MIT
/*
 * Each trip of a loop is a job of its own, and nothing fuses across trips. So a counted loop with
 * a small body is written out: in full if it has a few trips, and otherwise several trips at a
 * time, with a second loop for those left over.
 */
#include "compiler/compose/compose.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control.h"
#include "compiler/passes/passes.h"

#define SMALL_BODY 32
#define FEW_TRIPS 16
#define LARGEST_FACTOR 8

struct unrolling {
	struct bz_graph *graph;
	const struct bz_node *loop;
	const struct bz_block *body;
	size_t carried;
};

static struct bz_value *size_value(struct bz_builder *b, const struct bz_expr *size)
{
	return bz_build_sizes(b, &(struct bz_shape){ 0 },
			      bz_memdup(b->graph->arena, &size, sizeof(const struct bz_expr *)));
}

static struct bz_value *as_one_row(struct bz_builder *b, struct bz_value *row)
{
	struct bz_shape shape = { 1, { bz_expr_int(&b->graph->exprs, 1) } };

	for (int axis = 0; axis < row->shape.rank; axis++)
		bz_shape_append(&shape, row->shape.dims[axis]);
	return bz_build_reshape(b, row, &shape);
}

/* Runs trips @first on. @state has the carried values, and gets those and these trips' stacks. */
static void write_trips(const struct unrolling *u, struct bz_builder *b, struct bz_value *first,
			size_t trips, struct bz_value **state)
{
	size_t count = u->loop->result_count;
	struct bz_value **rows = bz_new_array(u->graph->arena, struct bz_value *, count * trips);

	for (size_t trip = 0; trip < trips; trip++) {
		struct bz_cloner cloner = { .builder = *b };

		bz_clone_as(&cloner, u->body->parameters.items[0],
			    trip ? bz_compose_with(b, BZ_OP_ADD, first, (double)trip) : first);
		for (size_t i = 0; i < u->carried; i++)
			bz_clone_as(&cloner, u->body->parameters.items[1 + i], state[i]);
		bz_clone_contents(&cloner, u->body);
		for (size_t i = 0; i < count; i++) {
			state[i] = bz_clone_value(&cloner, u->body->results.items[1 + i]->value);
			if (i >= u->carried)
				rows[i * trips + trip] = as_one_row(b, state[i]);
		}
	}
	for (size_t i = u->carried; i < count; i++) {
		struct bz_shape empty = bz_loop_empty_stack(u->loop, i);

		state[i] = trips ? bz_build_concat(b, rows + i * trips, trips, 0) :
				   bz_compose_splat(b, u->loop->results[i].dtype, &empty,
						    (union bz_scalar){ 0 });
	}
}

/* As write_trips(), but @factor trips at a time, @times times. */
static void write_loop(const struct unrolling *u, struct bz_builder *b, const struct bz_expr *first,
		       const struct bz_expr *times, size_t factor, struct bz_value **state)
{
	size_t operand_count = u->loop->operand_count;
	struct bz_value **operands =
		bz_new_array(u->graph->arena, struct bz_value *, operand_count);
	struct bz_builder inner = bz_builder_inside(b);
	struct bz_value *trip =
		bz_block_add_parameter(u->graph, inner.block, BRAZE_INT64, &(struct bz_shape){ 0 });
	struct bz_node *loop;

	operands[BZ_LOOP_LIMIT] = size_value(b, times);
	operands[BZ_LOOP_CONDITION] = bz_operand(u->loop, BZ_LOOP_CONDITION);
	for (size_t i = 0; i < u->carried; i++) {
		operands[BZ_LOOP_FIRST_CARRIED + i] = state[i];
		state[i] = bz_block_add_parameter(u->graph, inner.block, state[i]->dtype,
						  &state[i]->shape);
	}
	trip = bz_compose_with(&inner, BZ_OP_MUL, trip, (double)factor);
	write_trips(u, &inner, bz_build_binary(&inner, BZ_OP_ADD, trip, size_value(&inner, first)),
		    factor, state);
	bz_block_add_result(u->graph, inner.block, operands[BZ_LOOP_CONDITION]);
	for (size_t i = 0; i < u->loop->result_count; i++)
		bz_block_add_result(u->graph, inner.block, state[i]);

	loop = bz_build_loop(b, operands, operand_count, inner.block);
	for (size_t i = 0; i < loop->result_count; i++) {
		struct bz_shape rows = u->loop->results[i].shape;

		if (i >= u->carried)
			rows.dims[0] =
				bz_expr_scale(loop->results[i].shape.dims[0], (int64_t)factor);
		state[i] = bz_compose_reshape(b, &loop->results[i], &rows);
	}
}

/* A limit from data becomes a size: the one that the stacks have, if there are any. */
static const struct bz_expr *trips_from_data(const struct unrolling *u, struct bz_builder *b)
{
	struct bz_value *count =
		bz_compose_with(b, BZ_OP_MAX, bz_operand(u->loop, BZ_LOOP_LIMIT), 0);
	struct bz_shape shape = { .rank = 1 };

	if (u->carried == u->loop->result_count)
		return bz_build_size(b, count);
	shape.dims[0] = u->loop->results[u->carried].shape.dims[0];
	return bz_build(b, BZ_OP_RANGE, &count, 1, NULL, BRAZE_INT64, &shape)->shape.dims[0];
}

static void write_two_loops(const struct unrolling *u, struct bz_builder *b,
			    const struct bz_expr *trips, size_t factor, struct bz_value **state)
{
	struct bz_exprs *exprs = &u->graph->exprs;
	const struct bz_expr *times = bz_expr_floor_div(trips, bz_expr_int(exprs, (int64_t)factor));
	const struct bz_expr *done = bz_expr_scale(times, (int64_t)factor);
	const struct bz_expr *left =
		bz_expr_min(bz_expr_sub(trips, done), bz_expr_int(exprs, (int64_t)factor - 1));
	struct bz_value **stacks;
	int64_t few;

	write_loop(u, b, bz_expr_int(exprs, 0), times, factor, state);
	stacks = bz_memdup(u->graph->arena, state,
			   u->loop->result_count * sizeof(struct bz_value *));
	if (bz_expr_constant(left, &few))
		write_trips(u, b, size_value(b, done), (size_t)few, state);
	else
		write_loop(u, b, done, left, 1, state);
	for (size_t i = u->carried; i < u->loop->result_count; i++)
		state[i] = bz_build_concat(b, (struct bz_value *[]){ stacks[i], state[i] }, 2, 0);
}

/* Copies of the body could not each give the same symbols their own values. */
static bool has_steady_shapes(const struct unrolling *u, const struct bz_expr *trips)
{
	const struct bz_node *loop = u->loop;

	for (size_t i = 0; i < loop->result_count; i++) {
		struct bz_shape shape = loop->results[i].shape;
		const struct bz_shape *next = &u->body->results.items[1 + i]->value->shape;

		if (i < u->carried &&
		    (!bz_shape_equal(&shape, &bz_operand(loop, BZ_LOOP_FIRST_CARRIED + i)->shape) ||
		     !bz_shape_equal(&shape, &u->body->parameters.items[1 + i]->shape)))
			return false;
		if (i >= u->carried &&
		    shape.dims[0] != (trips ? trips : loop->results[u->carried].shape.dims[0]))
			return false;
		for (int axis = 0; axis < next->rank; axis++)
			if (next->dims[axis] != shape.dims[axis + (i >= u->carried)])
				return false;
		if (i >= u->carried && shape.rank == BRAZE_MAX_RANK)
			return false;
	}
	return !bz_block_defines_sizes(u->body);
}

static bool unroll(struct bz_graph *graph, struct bz_node *loop)
{
	struct unrolling u = { graph, loop, loop->blocks.items[0], bz_loop_carried(loop) };
	const struct bz_expr *trips = bz_loop_trips_known(&graph->exprs, loop);
	size_t size = bz_count_executed(u.body, SMALL_BODY + 1);
	size_t factor = BZ_MIN(SMALL_BODY / BZ_MAX(size, 1) + 1, LARGEST_FACTOR);
	struct bz_builder b = bz_builder_before(graph, loop);
	struct bz_value **state;
	int64_t count = INT64_MAX;

	if (trips)
		bz_expr_constant(trips, &count);
	if (size > SMALL_BODY || loop->after.count || !bz_loop_is_counted(loop) ||
	    !has_steady_shapes(&u, trips) ||
	    (count > FEW_TRIPS && trips && bz_expr_range(trips).high < LARGEST_FACTOR))
		return false;

	state = bz_new_array(graph->arena, struct bz_value *, loop->result_count);
	for (size_t i = 0; i < u.carried; i++)
		state[i] = bz_operand(loop, BZ_LOOP_FIRST_CARRIED + i);
	if (count <= FEW_TRIPS)
		write_trips(&u, &b,
			    bz_compose_splat(&b, BRAZE_INT64, &(struct bz_shape){ 0 },
					     (union bz_scalar){ 0 }),
			    (size_t)count, state);
	else
		write_two_loops(&u, &b, trips ? trips : trips_from_data(&u, &b), factor, state);
	for (size_t i = 0; i < loop->result_count; i++) {
		state[i] = bz_compose_reshape(&b, state[i], &loop->results[i].shape);
		bz_value_replace(&loop->results[i], state[i]);
	}
	bz_node_become_copy(graph, loop, state[0]);
	return true;
}

static bool unroll_within(struct bz_graph *graph, struct bz_block *block)
{
	bool changed = false;

	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			changed |= unroll_within(graph, *inner);
		changed |= node->op == BZ_OP_LOOP && unroll(graph, node);
	}
	return changed;
}

bool bz_pass_unroll_loops(struct bz_graph *graph)
{
	return unroll_within(graph, &graph->body);
}
