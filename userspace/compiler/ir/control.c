// SPDX-License-Identifier: MIT
#include "compiler/ir/control.h"

#include "base/error.h"
#include "compiler/ir/scope.h"
#include "compiler/ir/splat.h"

static struct bz_value *yielded(const struct bz_block *block, size_t index)
{
	return block->results.items[index]->value;
}

static bool is_scalar(const struct bz_value *value, enum braze_dtype dtype)
{
	return value->dtype == dtype && !value->shape.rank;
}

static bool always_goes_on(const struct bz_value *condition, const struct bz_block *body)
{
	return bz_splat_is(condition, 1) && bz_splat_is(yielded(body, 0), 1);
}

static const struct bz_expr *known_trips(struct bz_exprs *exprs, const struct bz_value *limit,
					 const struct bz_value *condition,
					 const struct bz_block *body)
{
	const void *constant = bz_splat_element(limit);
	const struct bz_expr *trips = NULL;

	if (constant)
		trips = bz_expr_int(exprs, bz_scalar_load(BRAZE_INT64, constant, 0).integer);
	else if (bz_made_by(limit, BZ_OP_SIZES))
		trips = limit->node->attributes.sizes[0];
	if (!trips || !always_goes_on(condition, body))
		return NULL;
	return bz_expr_max(trips, bz_expr_int(exprs, 0));
}

bool bz_loop_is_counted(const struct bz_node *loop)
{
	return always_goes_on(bz_operand(loop, BZ_LOOP_CONDITION), loop->blocks.items[0]);
}

const struct bz_expr *bz_loop_trips_known(struct bz_exprs *exprs, const struct bz_node *loop)
{
	return known_trips(exprs, bz_operand(loop, BZ_LOOP_LIMIT),
			   bz_operand(loop, BZ_LOOP_CONDITION), loop->blocks.items[0]);
}

struct bz_shape bz_loop_empty_stack(const struct bz_node *loop, size_t result)
{
	const struct bz_shape *row = &yielded(loop->blocks.items[0], 1 + result)->shape;
	struct bz_shape shape = loop->results[result].shape;

	for (int axis = 0; axis < shape.rank; axis++)
		if (!axis || shape.dims[axis] != row->dims[axis - 1])
			shape.dims[axis] = bz_expr_int(shape.dims[axis]->pool, 0);
	return shape;
}

/* It says how well a value's type fits the parameter or result that receives it. */
enum fit {
	SAME,
	BY_SYMBOL,
	MISFIT,
};

/* Returns the worse of @worst and the fit of @given to the axes of @taker from @first on. */
static enum fit fit(enum fit worst, const struct bz_value *taker, int first,
		    const struct bz_value *given)
{
	if (taker->dtype != given->dtype || taker->shape.rank != first + given->shape.rank)
		return MISFIT;
	for (int axis = first; axis < taker->shape.rank; axis++)
		if (taker->shape.dims[axis] != given->shape.dims[axis - first])
			worst = BZ_MAX(worst, bz_expr_is_symbol(taker->shape.dims[axis]) ?
						      BY_SYMBOL :
						      MISFIT);
	return worst;
}

static enum fit fit_branches(const struct bz_node *node)
{
	enum fit worst = SAME;

	bz_vec_each(block, &node->blocks) {
		if ((*block)->parameters.count || (*block)->results.count != node->result_count)
			return MISFIT;
		for (size_t i = 0; i < node->result_count; i++)
			worst = fit(worst, &node->results[i], 0, yielded(*block, i));
	}
	return worst;
}

static enum fit fit_stack(enum fit worst, const struct bz_node *loop, size_t index)
{
	const struct bz_value *stack = &loop->results[index];
	const struct bz_expr *rows = stack->shape.dims[0];

	worst = fit(worst, stack, 1, yielded(loop->blocks.items[0], 1 + index));
	if (worst == MISFIT || rows == bz_loop_trips_known(rows->pool, loop))
		return worst;
	return bz_expr_is_symbol(rows) ? BY_SYMBOL : MISFIT;
}

static enum fit fit_loop(const struct bz_node *loop)
{
	const struct bz_block *body = loop->blocks.items[0];
	size_t carried = bz_loop_carried(loop);
	enum fit worst = SAME;

	if (body->parameters.count != 1 + carried || loop->result_count < carried ||
	    body->results.count != 1 + loop->result_count ||
	    !is_scalar(body->parameters.items[0], BRAZE_INT64) ||
	    !is_scalar(yielded(body, 0), BRAZE_BOOL))
		return MISFIT;
	for (size_t i = 0; i < carried; i++) {
		const struct bz_value *takers[] = { body->parameters.items[1 + i],
						    &loop->results[i] };

		for (size_t j = 0; j < BZ_COUNT_OF(takers); j++) {
			worst = fit(worst, takers[j], 0,
				    bz_operand(loop, BZ_LOOP_FIRST_CARRIED + i));
			worst = fit(worst, takers[j], 0, yielded(body, 1 + i));
		}
	}
	for (size_t i = carried; i < loop->result_count; i++)
		worst = fit_stack(worst, loop, i);
	return worst;
}

bool bz_defines_sizes(const struct bz_node *node)
{
	if (node->op == BZ_OP_RANGE)
		return true;
	return (node->op == BZ_OP_LOOP ? fit_loop(node) : fit_branches(node)) != SAME;
}

bool bz_block_defines_sizes(const struct bz_block *block)
{
	bz_each_node(node, block)
		if (bz_defines_sizes(node))
			return true;
	return false;
}

static void add_operands(struct bz_graph *graph, struct bz_node *node,
			 struct bz_value *const *values, size_t count)
{
	struct bz_use *operands =
		bz_new_array(graph->arena, struct bz_use, node->operand_count + count);

	for (size_t i = 0; i < node->operand_count + count; i++) {
		operands[i].node = node;
		bz_use_set(&operands[i], i < node->operand_count ? bz_operand(node, i) :
								   values[i - node->operand_count]);
		if (i < node->operand_count)
			bz_use_set(&node->operands[i], NULL);
	}
	node->operands = operands;
	node->operand_count += count;
}

void bz_control_widen(struct bz_graph *graph, struct bz_node *node, size_t position,
		      struct bz_value *const *values, size_t count)
{
	struct bz_value *results =
		bz_new_array(graph->arena, struct bz_value, node->result_count + count);

	for (size_t i = 0; i < node->result_count; i++) {
		struct bz_value *moved = &results[i < position ? i : i + count];

		*moved = node->results[i];
		moved->uses = NULL;
		bz_value_replace(&node->results[i], moved);
	}
	for (size_t i = 0; i < count; i++)
		results[position + i] = (struct bz_value){ graph->value_count++, values[i]->dtype,
							   values[i]->shape, .node = node };
	node->results = results;
	node->result_count += count;
	if (node->op == BZ_OP_LOOP)
		add_operands(graph, node, values, count);
}

const char *bz_control_problem(const struct bz_node *node)
{
	size_t blocks = node->op == BZ_OP_IF ? 2 : node->op != BZ_OP_RANGE;
	const struct bz_value *result = node->results;

	if (node->blocks.count != blocks)
		return "wrong number of blocks";
	if (node->op == BZ_OP_RANGE) {
		if (!is_scalar(bz_operand(node, 0), BRAZE_INT64))
			return "the count must be int64[]";
		return node->result_count == 1 && result->dtype == BRAZE_INT64 &&
				       result->shape.rank == 1 &&
				       bz_expr_is_symbol(result->shape.dims[0]) ?
			       NULL :
			       "the result must be int64[name]";
	}
	if (node->op == BZ_OP_REGION &&
	    (fit_branches(node) == BY_SYMBOL || bz_block_defines_sizes(node->blocks.items[0])))
		return "no size may come from data within it";
	if (node->op != BZ_OP_LOOP) {
		if (node->op == BZ_OP_IF && !is_scalar(bz_operand(node, 0), BRAZE_BOOL))
			return "the condition must be bool[]";
		return fit_branches(node) == MISFIT ?
			       "what a block yields does not fit the results" :
			       NULL;
	}
	if (node->operand_count < BZ_LOOP_FIRST_CARRIED ||
	    !is_scalar(bz_operand(node, BZ_LOOP_LIMIT), BRAZE_INT64) ||
	    !is_scalar(bz_operand(node, BZ_LOOP_CONDITION), BRAZE_BOOL))
		return "must begin with an int64[] limit and a bool[] condition";
	return fit_loop(node) == MISFIT ?
		       "the carried values, the block's parameters, what it yields and the results do not fit" :
		       NULL;
}

void bz_check_depth(int depth)
{
	if (depth > BZ_MAX_DEPTH)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "blocks are nested more than %d deep",
			 BZ_MAX_DEPTH);
}

struct bz_builder bz_builder_inside(const struct bz_builder *b)
{
	struct bz_block *block = bz_new(b->graph->arena, struct bz_block);

	block->depth = b->block->depth + 1;
	bz_check_depth(block->depth);
	return (struct bz_builder){ b->graph, block, .origin = b->origin };
}

const struct bz_expr *bz_build_size(struct bz_builder *b, struct bz_value *count)
{
	struct bz_shape shape = { 1, { bz_graph_fresh_symbol(b->graph) } };

	if (count->dtype != BRAZE_INT64)
		count = bz_build_cast(b, count, BRAZE_INT64);
	return bz_build(b, BZ_OP_RANGE, &count, 1, NULL, BRAZE_INT64, &shape)->shape.dims[0];
}

/* Returns the type of @a, with a fresh symbol for each size that @b does not share. */
static struct bz_type common_type(struct bz_graph *graph, const struct bz_value *a,
				  const struct bz_value *b)
{
	struct bz_type type = { a->dtype, a->shape };

	for (int axis = 0; axis < BZ_MIN(a->shape.rank, b->shape.rank); axis++)
		if (a->shape.dims[axis] != b->shape.dims[axis])
			type.shape.dims[axis] = bz_graph_fresh_symbol(graph);
	return type;
}

static struct bz_node *build_branches(struct bz_builder *b, struct bz_blueprint plan)
{
	const struct bz_block *first = plan.blocks[0], *last = plan.blocks[plan.block_count - 1];
	struct bz_type *types = bz_new_array(b->graph->arena, struct bz_type, first->results.count);

	plan.results = types;
	plan.result_count = BZ_MIN(first->results.count, last->results.count);
	for (size_t i = 0; i < plan.result_count; i++)
		types[i] = common_type(b->graph, yielded(first, i), yielded(last, i));
	return bz_build_node(b, &plan);
}

struct bz_node *bz_build_if(struct bz_builder *b, struct bz_value *condition,
			    struct bz_block *taken, struct bz_block *otherwise)
{
	struct bz_block *blocks[] = { taken, otherwise };

	return build_branches(b, (struct bz_blueprint){ BZ_OP_IF, .operands = &condition,
							.operand_count = 1, .blocks = blocks,
							.block_count = 2 });
}

struct bz_node *bz_build_region(struct bz_builder *b, struct bz_block *block)
{
	return build_branches(
		b, (struct bz_blueprint){ BZ_OP_REGION, .blocks = &block, .block_count = 1 });
}

static struct bz_type stack_type(struct bz_graph *graph, const struct bz_expr *trips,
				 const struct bz_value *row, const struct bz_bindings *local)
{
	struct bz_type type = { .dtype = row->dtype };

	bz_shape_append(&type.shape, trips);
	for (int axis = 0; axis < row->shape.rank; axis++)
		bz_shape_append(&type.shape, bz_has_bound_symbol(local, row->shape.dims[axis]) ?
						     bz_graph_fresh_symbol(graph) :
						     row->shape.dims[axis]);
	return type;
}

struct bz_node *bz_build_loop(struct bz_builder *b, struct bz_value *const *operands, size_t count,
			      struct bz_block *body)
{
	struct bz_type *types = bz_new_array(b->graph->arena, struct bz_type, body->results.count);
	struct bz_blueprint plan = { BZ_OP_LOOP, NULL, operands, count,
				     &body,	 1,    types,	 body->results.count - 1 };
	const struct bz_expr *trips;
	struct bz_bindings local;

	if (count < BZ_LOOP_FIRST_CARRIED || body->parameters.count != count - 1 ||
	    body->results.count < count - 1 || !is_scalar(operands[BZ_LOOP_LIMIT], BRAZE_INT64))
		bz_raise(BRAZE_ERROR_MODEL, "a loop's operands do not fit its block");
	trips = known_trips(&b->graph->exprs, operands[BZ_LOOP_LIMIT], operands[BZ_LOOP_CONDITION],
			    body);
	local = bz_loop_symbols(b->graph->arena, operands + BZ_LOOP_FIRST_CARRIED, body);
	for (size_t i = 0; i < plan.result_count; i++) {
		if (i < count - BZ_LOOP_FIRST_CARRIED) {
			types[i] = common_type(b->graph, operands[BZ_LOOP_FIRST_CARRIED + i],
					       yielded(body, 1 + i));
		} else {
			trips = trips ? trips : bz_graph_fresh_symbol(b->graph);
			types[i] = stack_type(b->graph, trips, yielded(body, 1 + i), &local);
		}
	}
	return bz_build_node(b, &plan);
}
