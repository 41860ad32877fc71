// SPDX-License-Identifier: MIT
/*
 * Random graphs with views, writes, branches, loops, sizes from data, placements and control
 * dependences. They compute on integers, so that every branch is certain and every result exact.
 */
#include "compiler/ir/control.h"
#include "random_values.h"

#define DTYPE BRAZE_INT32
#define MOST_DEPTH 3
#define MOST_STEPS 16
#define MOST_INNER_STEPS 5

static struct bz_value *any_value(struct generator *g)
{
	size_t count = g->values.count;

	return g->values.items[count - 1 -
			       random_bits(g->random) %
				       (random_chance(g->random, 60) ? BZ_MIN(count, 3) : count)];
}

static struct bz_value *scalar(struct generator *g, enum braze_dtype dtype, int64_t value)
{
	return bz_compose_splat(g->builder, dtype, &(struct bz_shape){ 0 },
				(union bz_scalar){ .integer = value });
}

/* Something of @x's shape: mostly another value, if there is one. */
static struct bz_value *partner(struct generator *g, struct bz_value *x)
{
	for (int tries = 0; tries < 6; tries++) {
		struct bz_value *y = any_value(g);

		if (bz_shape_equal(&x->shape, &y->shape))
			return y;
	}
	return bz_compose_with(g->builder, BZ_OP_ADD, x, random_between(g->random, 1, 99));
}

/* From zero to @mask, by the data. */
static struct bz_value *digest(struct generator *g, int mask)
{
	struct bz_value *x = any_value(g);

	x = bz_build_reduce(g->builder, BZ_OP_ADD, x, (1u << x->shape.rank) - 1);
	return bz_build_cast(g->builder, bz_compose_with(g->builder, BZ_OP_AND, x, mask),
			     BRAZE_INT64);
}

static struct bz_value *condition(struct generator *g, int percent_constant)
{
	if (random_chance(g->random, percent_constant))
		return scalar(g, BRAZE_BOOL, random_chance(g->random, 70));
	return bz_compose_with(g->builder, BZ_OP_NE, digest(g, 3), 0);
}

static struct bz_value *step_arithmetic(struct generator *g, struct bz_value *x)
{
	static const enum bz_op ops[] = { BZ_OP_ADD, BZ_OP_SUB, BZ_OP_MUL, BZ_OP_XOR };
	struct bz_value *y = partner(g, x);

	return bz_build_binary(g->builder, random_item(g->random, ops), x, y);
}

/* What a pass would be tempted to drop or to merge, though it has memory of its own. */
static struct bz_value *step_twin(struct generator *g, struct bz_value *x)
{
	if (bz_made_by(x, BZ_OP_ADD))
		return bz_build_binary(g->builder, BZ_OP_ADD, bz_operand(x->node, 0),
				       bz_operand(x->node, 1));
	return random_chance(g->random, 50) ? bz_compose_with(g->builder, BZ_OP_MUL, x, 1) :
					      bz_build_unary(g->builder, BZ_OP_COPY, x);
}

static struct bz_value *step_slice(struct generator *g, struct bz_value *x)
{
	static const int strides[] = { 1, 1, -1, 2, -3 };
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	for (int i = 0; i < shape.rank; i++) {
		int skipped = random_chance(g->random, 30);
		const struct bz_expr *left =
			bz_expr_max(bz_expr_offset(shape.dims[i], -skipped), fixed_size(g, 0));

		steps[i] = random_item(g->random, strides);
		starts[i] = steps[i] > 0 ? fixed_size(g, skipped) :
					   bz_expr_offset(shape.dims[i], -1 - skipped);
		shape.dims[i] = bz_expr_ceil_div(left, fixed_size(g, BZ_MAX(steps[i], -steps[i])));
	}
	return bz_build_slice(g->builder, x, &shape, starts, steps);
}

static struct bz_value *step_view(struct generator *g, struct bz_value *x)
{
	struct bz_shape flat = { 1, { bz_shape_elements(&g->builder->graph->exprs, &x->shape) } };

	if (random_chance(g->random, 15))
		return bz_build_profile(g->builder, x);
	if (x->shape.rank > 1 && random_chance(g->random, 60))
		return bz_compose_transpose_matrix(g->builder, x);
	return bz_build_reshape(g->builder, x, &flat);
}

static struct bz_value *step_reduce(struct generator *g, struct bz_value *x)
{
	uint32_t axes = x->shape.rank ? 1u << random_between(g->random, 0, x->shape.rank - 1) : 0;

	return bz_build_binary(g->builder, BZ_OP_SUB, x,
			       bz_compose_spread(g->builder,
						 bz_build_reduce(g->builder, BZ_OP_ADD, x, axes),
						 &x->shape, axes));
}

static struct bz_value *step_write(struct generator *g, struct bz_value *x)
{
	if (random_chance(g->random, 40))
		x = step_slice(g, x);
	return bz_build_write(g->builder, x,
			      random_chance(g->random, 50) ? partner(g, x) : step_arithmetic(g, x));
}

static struct bz_value *step_range(struct generator *g, struct bz_value *x __attribute__((unused)))
{
	struct bz_shape shape = { 1, { bz_build_size(g->builder, digest(g, 7)) } };

	return bz_build_cast(g->builder, bz_build_iota(g->builder, &shape, 0), DTYPE);
}

static void grow(struct generator *g, int most);

static struct bz_block *branch(struct generator *g, struct bz_value *x)
{
	struct bz_builder *outer = g->builder, inner = bz_builder_inside(outer);
	size_t visible = g->values.count;

	g->builder = &inner;
	grow(g, MOST_INNER_STEPS);
	bz_block_add_result(inner.graph, inner.block,
			    random_chance(g->random, 20) ? step_slice(g, x) : partner(g, x));
	g->values.count = visible;
	g->builder = outer;
	return inner.block;
}

static struct bz_value *step_if(struct generator *g, struct bz_value *x)
{
	struct bz_value *holds = condition(g, 20);
	struct bz_block *taken = branch(g, x);

	return bz_build_if(g->builder, holds, taken, branch(g, x))->results;
}

/* Few enough to be written out, too many for that, a size, or from the data. */
static struct bz_value *trip_limit(struct generator *g)
{
	if (random_chance(g->random, 50))
		return scalar(g, BRAZE_INT64,
			      random_chance(g->random, 75) || g->builder->block->depth ?
				      random_between(g->random, -1, 3) :
				      random_between(g->random, 17, 21));
	if (random_chance(g->random, 50))
		return digest(g, g->builder->block->depth ? 3 : 15);
	return bz_build_sizes(g->builder, &(struct bz_shape){ 0 }, g->symbols);
}

static void write_body(struct generator *g, struct bz_value *x, bool counted, bool grows)
{
	struct bz_builder *b = g->builder;
	struct bz_value *trip =
		bz_block_add_parameter(b->graph, b->block, BRAZE_INT64, &(struct bz_shape){ 0 });
	struct bz_shape shape = x->shape;
	struct bz_value *carried, *next;

	if (grows)
		shape.dims[0] = bz_graph_fresh_symbol(b->graph);
	carried = bz_block_add_parameter(b->graph, b->block, DTYPE, &shape);
	bz_vec_push(g->arena, &g->values, carried);
	bz_vec_push(g->arena, &g->values,
		    bz_compose_binary(b, BZ_OP_ADD, carried, bz_build_cast(b, trip, DTYPE)));
	grow(g, MOST_INNER_STEPS);
	next = partner(g, carried);
	bz_block_add_result(b->graph, b->block,
			    counted ? scalar(g, BRAZE_BOOL, true) : condition(g, 0));
	bz_block_add_result(b->graph, b->block,
			    grows ? bz_build_concat(b, (struct bz_value *[]){ next, x }, 2, 0) :
				    next);
	if (x->shape.rank < 3 && random_chance(g->random, 50))
		bz_block_add_result(b->graph, b->block, partner(g, x));
}

static struct bz_value *step_loop(struct generator *g, struct bz_value *x)
{
	struct bz_builder *outer = g->builder, inner = bz_builder_inside(outer);
	bool counted = random_chance(g->random, 70);
	struct bz_value *operands[3] = { [BZ_LOOP_FIRST_CARRIED] = x };
	size_t visible = g->values.count;
	struct bz_node *loop;

	operands[BZ_LOOP_LIMIT] = trip_limit(g);
	operands[BZ_LOOP_CONDITION] = counted ? scalar(g, BRAZE_BOOL, true) : condition(g, 50);
	g->builder = &inner;
	write_body(g, x, counted,
		   x->shape.rank && !outer->block->depth && random_chance(g->random, 15));
	g->values.count = visible;
	g->builder = outer;
	loop = bz_build_loop(outer, operands, BZ_COUNT_OF(operands), inner.block);
	if (loop->result_count > 1)
		bz_vec_push(g->arena, &g->values, loop->results);
	return &loop->results[loop->result_count - 1];
}

static const struct step {
	struct bz_value *(*take)(struct generator *g, struct bz_value *x);
	int percent;
} steps[] = {
	{ step_arithmetic, 28 }, { step_twin, 10 },  { step_slice, 9 },
	{ step_view, 10 },	 { step_reduce, 5 }, { step_write, 22 },
	{ step_range, 2 },	 { step_if, 7 },     { step_loop, 7 },
};

static void constrain(struct generator *g, struct bz_value *value)
{
	struct bz_node *earlier = any_value(g)->node;

	if (random_chance(g->random, 8))
		value->placement = random_chance(g->random, 50) ? BZ_PLACE_CPU : BZ_PLACE_GPU;
	if (earlier && earlier != value->node && random_chance(g->random, 10))
		bz_vec_push(g->arena, &value->node->after, earlier);
}

static void grow(struct generator *g, int most)
{
	for (int count = random_between(g->random, 1, most); count > 0; count--) {
		const struct step *step = steps;
		struct bz_value *value;

		for (int roll = random_between(g->random, 0, 99); roll >= step->percent; step++)
			roll -= step->percent;
		if (g->builder->block->depth == MOST_DEPTH &&
		    (step->take == step_if || step->take == step_loop))
			continue;
		value = step->take(g, any_value(g));
		constrain(g, value);
		bz_vec_push(g->arena, &g->values, value);
	}
}

struct random_case random_program(struct bz_arena *arena, uint64_t seed)
{
	struct random_case result = { .graph = bz_graph_new(arena), .exact = true };
	struct bz_builder builder = bz_builder_at_end(result.graph);
	struct generator *g = bz_new(arena, struct generator);
	struct random random = { seed };
	struct bz_shape shape = { .rank = 2 };

	*g = (struct generator){
		.arena = arena, .random = &random, .builder = &builder, .runs = result.runs
	};
	for (int i = 0; i < RANDOM_SYMBOLS; i++) {
		g->symbols[i] = bz_graph_symbol(result.graph, i ? "m" : "n");
		for (int run = 0; run < RANDOM_RUNS; run++)
			bz_bind(arena, &result.runs[run].bindings, bz_expr_atom(g->symbols[i]),
				random_between(&random, 0, 11));
		shape.dims[i] = random_chance(&random, 50) ?
					g->symbols[i] :
					fixed_size(g, random_between(&random, 1, 9));
	}
	new_input(g, DTYPE, &(struct bz_shape){ 1, { g->symbols[0] } });
	for (int count = random_between(&random, 1, 3); count > 0; count--)
		bz_vec_push(arena, &g->values, new_input(g, DTYPE, &shape));
	grow(g, MOST_STEPS);
	bz_vec_each(value, &g->values)
		if (value == &g->values.items[g->values.count - 1] ||
		    random_chance(&random, (*value)->uses ? 15 : 70))
			bz_graph_add_output(result.graph,
					    bz_format(arena, "y%zu", result.graph->outputs.count),
					    *value);
	random_inputs(g);
	return result;
}
