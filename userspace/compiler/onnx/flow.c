// SPDX-License-Identifier: MIT
#include "compiler/onnx/flow.h"

#include <string.h>

#include "compiler/ir/control.h"
#include "compiler/onnx/container.h"

void bz_onnx_discard(struct bz_builder *builder)
{
	bz_each_node_reverse(node, builder->block)
		bz_node_remove(node);
}

bool bz_onnx_guess(const struct bz_onnx_call *call, const char *what, const char **origin)
{
	struct bz_onnx_source *source = call->scope->importer->source;

	source->has_assumptions = true;
	*origin = bz_format(call->builder->graph->arena, "%s" BZ_GUESS "%s,", call->builder->origin,
			    what);
	bz_vec_each(wrong, &source->wrong_guesses)
		if (!strcmp(*wrong, *origin))
			return true;
	return false;
}

static bool same_rank(const struct bz_value *x, const struct bz_value *y)
{
	struct bz_onnx_form a = bz_onnx_form_of(x, SIZE_MAX), b = bz_onnx_form_of(y, SIZE_MAX);

	return a.is_sequence || !a.has_elements || !b.has_elements || a.shape.rank == b.shape.rank;
}

bool bz_onnx_ranks_agree(const struct bz_onnx_arm arms[2], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!same_rank(arms[false].results[i], arms[true].results[i]))
			return false;
	return true;
}

static void yield(struct bz_builder *inside, struct bz_value *const *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		bz_block_add_result(inside->graph, inside->block, values[i]);
}

static struct bz_value **results_of(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value **results =
		bz_new_array(b->graph->arena, struct bz_value *, node->result_count);

	for (size_t i = 0; i < node->result_count; i++)
		results[i] = &node->results[i];
	return results;
}

/*
 * Replaces the arm that is guessed not to run by one that fails its guard. The branch stays, for
 * the other arm's guards and checks must not come first.
 */
static void rule_out(struct bz_onnx_call *call, struct bz_onnx_branch *branch, bool side,
		     const char *origin)
{
	const struct bz_block *taken = branch->arms[!side].builder.block;
	struct bz_builder *b = &branch->arms[side].builder;

	bz_onnx_discard(b);
	*b = bz_builder_inside(call->builder);
	bz_graph_require(b->graph, b->block,
			 (struct bz_guard){
				 bz_build_size(b, bz_build_cast(b, branch->condition, BRAZE_INT64)),
				 BZ_EQUAL, bz_onnx_number(call, !side), origin });
	for (size_t i = 0; i < taken->results.count; i++) {
		const struct bz_value *like = taken->results.items[i]->value;
		struct bz_shape shape = like->shape;

		for (int axis = 0; axis < shape.rank; axis++)
			if (!bz_expr_predates(shape.dims[axis], branch->first_atom))
				shape.dims[axis] = bz_onnx_number(call, 0);
		bz_block_add_result(b->graph, b->block, bz_zeros(b, like->dtype, &shape));
	}
}

void bz_onnx_build_branch(struct bz_onnx_call *call, struct bz_onnx_branch *branch)
{
	struct bz_builder *b = call->builder;
	struct bz_onnx_form *forms =
		bz_new_array(b->graph->arena, struct bz_onnx_form, branch->count);
	struct bz_onnx_arm *arms = branch->arms;
	bool guesses = !bz_onnx_ranks_agree(arms, branch->count), side = branch->likely;
	struct bz_value *const *results;
	const char *origin = NULL;

	if (guesses)
		side ^= bz_onnx_guess(call, "its results", &origin);
	for (size_t i = 0; i < branch->count; i++) {
		struct bz_value *parts[BZ_ONNX_MAX_PARTS];

		forms[i] = bz_onnx_form_of(arms[side].results[i], branch->first_atom);
		if (!guesses)
			bz_onnx_widen_form(&forms[i], bz_onnx_form_of(arms[!side].results[i],
								      branch->first_atom));
		for (struct bz_onnx_arm *arm = arms; arm < arms + 2; arm++)
			if (!guesses || arm == &arms[side])
				yield(&arm->builder, parts,
				      bz_onnx_to_parts(&arm->builder, arm->results[i], &forms[i],
						       parts));
	}
	if (guesses)
		rule_out(call, branch, !side, origin);
	results = results_of(b, bz_build_if(b, branch->condition, arms[true].builder.block,
					    arms[false].builder.block));
	for (size_t i = 0; i < branch->count; i++)
		call->outputs[i] = bz_onnx_from_parts(b, &forms[i], &results);
}

/* It holds what is known so far of the values that a loop carries. */
struct carrying {
	struct bz_builder *b;
	const struct bz_onnx_loop *loop;
	struct bz_onnx_form *forms;

	/* The rest is by part. The loop's first two operands come before them. */
	struct bz_value **operands, **next;
	struct bz_shape *shapes;
	size_t count;
};

static size_t all_parts(struct bz_builder *b, const struct carrying *c, struct bz_value **values,
			struct bz_value **parts)
{
	size_t count = 0;

	for (size_t i = 0; i < c->loop->count; i++)
		count += bz_onnx_to_parts(b, values[i], &c->forms[i], parts + count);
	return count;
}

static void take_first_values(struct carrying *c)
{
	struct bz_value **parts = c->operands + BZ_LOOP_FIRST_CARRIED;

	c->count = all_parts(c->b, c, c->loop->first, parts);
	for (size_t i = 0; i < c->count; i++)
		c->shapes[i] = parts[i]->shape;
}

static struct bz_onnx_trip lower_trip(struct carrying *c)
{
	struct bz_graph *graph = c->b->graph;
	struct bz_onnx_trip trip = {
		.builder = bz_builder_inside(c->b),
		.carried = bz_new_array(graph->arena, struct bz_value *, c->loop->count),
	};
	struct bz_block *block = trip.builder.block;
	struct bz_value *const *parameters;

	trip.number = bz_block_add_parameter(graph, block, BRAZE_INT64, &(struct bz_shape){ 0 });
	for (size_t i = 0; i < c->count; i++)
		bz_block_add_parameter(graph, block, c->operands[BZ_LOOP_FIRST_CARRIED + i]->dtype,
				       &c->shapes[i]);
	parameters = block->parameters.items + 1;
	for (size_t i = 0; i < c->loop->count; i++)
		trip.carried[i] = bz_onnx_from_parts(&trip.builder, &c->forms[i], &parameters);
	c->loop->lower(&trip, c->loop->context);
	return trip;
}

/* Returns whether the containers that @trip leaves need wider forms than it got. */
static bool widen_forms(struct carrying *c, const struct bz_onnx_trip *trip, size_t first_atom)
{
	bool changed = false;

	for (size_t i = 0; i < c->loop->count; i++) {
		struct bz_onnx_form *form = &c->forms[i];

		changed |= bz_onnx_widen_form(form,
					      bz_onnx_form_of(trip->results[1 + i], first_atom)) &&
			   !bz_onnx_is_plain(form);
	}
	return changed;
}

/* Gives a symbol to each size of a part that @trip changes. Returns false if there is none. */
static bool loosen(struct carrying *c, struct bz_onnx_trip *trip)
{
	bool changed = false;

	all_parts(&trip->builder, c, trip->results + 1, c->next);
	for (size_t i = 0; i < c->count; i++) {
		const struct bz_shape *first = &c->operands[BZ_LOOP_FIRST_CARRIED + i]->shape;

		for (int axis = 0; axis < first->rank; axis++) {
			if (c->shapes[i].dims[axis] != first->dims[axis] ||
			    c->next[i]->shape.dims[axis] == first->dims[axis])
				continue;
			c->shapes[i].dims[axis] = bz_graph_fresh_symbol(c->b->graph);
			changed = true;
		}
	}
	return changed;
}

static struct bz_value **close_loop(struct carrying *c, struct bz_onnx_trip *trip)
{
	size_t carried = c->loop->count, rows = trip->result_count - 1 - carried;
	struct bz_value **values =
		bz_new_array(c->b->graph->arena, struct bz_value *, carried + rows);
	struct bz_value *const *results;

	for (size_t i = 0; i < rows; i++)
		if (bz_onnx_container(trip->results[1 + carried + i]))
			bz_raise(BRAZE_ERROR_MODEL, "a scan output must be a tensor");
	yield(&trip->builder, trip->results, 1);
	yield(&trip->builder, c->next, c->count);
	yield(&trip->builder, trip->results + 1 + carried, rows);
	results =
		results_of(c->b, bz_build_loop(c->b, c->operands, BZ_LOOP_FIRST_CARRIED + c->count,
					       trip->builder.block));
	for (size_t i = 0; i < carried; i++) {
		values[i] = bz_onnx_from_parts(c->b, &c->forms[i], &results);
		/* A loop's result has the type that its body gives. */
		if (!bz_onnx_form_of(trip->results[1 + i], 0).is_optional)
			values[i] = bz_onnx_unwrap(c->b, values[i]);
	}
	memcpy(values + carried, results, rows * sizeof(*values));
	return values;
}

struct bz_value **bz_onnx_build_loop(struct bz_builder *b, const struct bz_onnx_loop *loop)
{
	struct bz_arena *arena = b->graph->arena;
	size_t most = loop->count * BZ_ONNX_MAX_PARTS, first_atom = b->graph->exprs.atom_count;
	struct carrying c = {
		.b = b,
		.loop = loop,
		.forms = bz_new_array(arena, struct bz_onnx_form, loop->count),
		.operands = bz_new_array(arena, struct bz_value *, BZ_LOOP_FIRST_CARRIED + most),
		.next = bz_new_array(arena, struct bz_value *, most),
		.shapes = bz_new_array(arena, struct bz_shape, most),
	};

	c.operands[BZ_LOOP_LIMIT] = loop->limit;
	c.operands[BZ_LOOP_CONDITION] = loop->condition;
	for (size_t i = 0; i < loop->count; i++)
		c.forms[i] = bz_onnx_form_of(loop->first[i], first_atom);
	take_first_values(&c);
	for (;;) {
		struct bz_onnx_trip trip = lower_trip(&c);
		bool keeps_ranks = true;

		for (size_t i = 0; i < loop->count; i++)
			keeps_ranks &= same_rank(trip.carried[i], trip.results[1 + i]);
		if (keeps_ranks && widen_forms(&c, &trip, first_atom))
			take_first_values(&c);
		else if (keeps_ranks && !loosen(&c, &trip))
			return close_loop(&c, &trip);
		bz_onnx_discard(&trip.builder);
		if (!keeps_ranks)
			return NULL;
	}
}
