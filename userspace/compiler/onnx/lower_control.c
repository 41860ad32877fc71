// SPDX-License-Identifier: MIT
/* The operators that have subgraphs. */
#include "compiler/compose/loop.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/container.h"
#include "compiler/onnx/flow.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/sequence.h"

/* It holds a subgraph while that is lowered into a block of its own. */
struct body {
	struct bz_onnx_scope scope;
	struct bz_onnx_graph graph;
	struct bz_value **inputs, **outputs;
	size_t input_count;
};

static struct body open_body(struct bz_onnx_call *call, const char *name,
			     const struct bz_builder *builder)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_GRAPH);
	struct bz_arena *arena = builder->graph->arena;

	if (!attribute)
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s is missing", name);
	return (struct body){
		.scope = bz_onnx_scope_inside(call->scope, builder),
		.graph = bz_onnx_read_graph(arena, attribute->graph),
		.inputs = bz_new_array(arena, struct bz_value *, call->input_count),
	};
}

static void lower_body(struct body *body)
{
	body->outputs =
		bz_onnx_lower_subgraph(&body->scope, &body->graph, body->inputs, body->input_count);
}

static void check_outputs(const struct body *body, size_t count)
{
	if (body->graph.outputs.count < count)
		bz_raise(BRAZE_ERROR_MODEL, "the subgraph has %zu outputs, but needs %zu",
			 body->graph.outputs.count, count);
}

static struct bz_value *take_results(struct bz_onnx_call *call, struct bz_value *results)
{
	for (size_t i = 0; i < call->output_count; i++)
		call->outputs[i] = &results[i];
	return results;
}

static struct body lower_branch(struct bz_onnx_call *call, bool taken, struct bz_builder builder)
{
	struct body body = open_body(call, taken ? "then_branch" : "else_branch", &builder);

	check_outputs(&body, call->output_count);
	lower_body(&body);
	return body;
}

static struct bz_value *inline_branch(struct bz_onnx_call *call, bool taken)
{
	struct body body = lower_branch(call, taken, *call->builder);

	for (size_t i = 0; i < call->output_count; i++)
		call->outputs[i] = body.outputs[i];
	return call->outputs[0];
}

/* Returns how far apart the two sizes are that the condition compares, or NULL if it does not. */
static const struct bz_expr *compared_sizes(struct bz_onnx_call *call)
{
	const struct bz_value *condition = call->inputs[0];
	const struct bz_expr *left, *right;

	while (bz_made_by(condition, BZ_OP_RESHAPE))
		condition = bz_operand(condition->node, 0);
	if (!bz_made_by(condition, BZ_OP_EQ))
		return NULL;
	left = bz_onnx_known_item(call, bz_operand(condition->node, 0), 0);
	right = bz_onnx_known_item(call, bz_operand(condition->node, 1), 0);
	return left && right ? bz_expr_distance(left, right) : NULL;
}

/*
 * A value has one rank, so where the arms differ one must be chosen now. Exporters write this for
 * "squeeze if the size is 1", and there a guard rules that size out. A flag among the inputs is
 * pinned. Returns NULL if the choice is left to a guess.
 */
static struct bz_value *choose_branch(struct bz_onnx_call *call, struct bz_onnx_branch *branch)
{
	const struct bz_expr *gap = compared_sizes(call);

	if (!gap && bz_onnx_follows_from_flags(call, 0))
		bz_onnx_raise_unknown(call, "the rank of a result", 0);
	if (!gap || bz_onnx_is_from_data(call, gap))
		return NULL;
	bz_onnx_discard(&branch->arms[false].builder);
	bz_onnx_discard(&branch->arms[true].builder);
	bz_onnx_require(call, bz_onnx_number(call, 1), BZ_AT_MOST, gap);
	return inline_branch(call, false);
}

static struct bz_value *lower_if(struct bz_onnx_call *call)
{
	const struct bz_expr *known = bz_onnx_known_item(call, bz_onnx_tensor_input(call, 0), 0);
	struct bz_onnx_branch branch = { .count = call->output_count,
					 .first_atom = call->builder->graph->exprs.atom_count };

	if (known && bz_expr_constant(known, &(int64_t){ 0 }))
		return inline_branch(call, !bz_expr_is(known, 0));
	for (int side = true; side >= false; side--) {
		struct body body = lower_branch(call, side, bz_builder_inside(call->builder));

		branch.arms[side] = (struct bz_onnx_arm){ body.scope.builder, body.outputs };
	}
	if (bz_onnx_ranks_agree(branch.arms, branch.count) || !choose_branch(call, &branch)) {
		branch.condition = bz_onnx_scalar(call, call->inputs[0]);
		bz_onnx_build_branch(call, &branch);
	}
	return call->outputs[0];
}

/* A body may declare its counter or its condition as a tensor of one element, of any rank. */
static struct bz_value *as_declared(struct body *body, size_t input, struct bz_value *scalar)
{
	struct bz_builder *b = &body->scope.builder;
	struct bz_shape shape = { 0 };
	struct bz_onnx_value_info info;

	if (input >= body->graph.inputs.count)
		return scalar;
	info = bz_onnx_read_value_info(b->graph->arena, body->graph.inputs.items[input]);
	for (size_t i = 0; i < info.dims.count; i++)
		bz_shape_append(&shape, bz_expr_int(&b->graph->exprs, 1));
	return bz_compose_broadcast(b, scalar, &shape);
}

static struct bz_value *truth(struct bz_builder *b)
{
	return bz_compose_splat(b, BRAZE_BOOL, &(struct bz_shape){ 0 },
				(union bz_scalar){ .natural = true });
}

struct loop_body {
	struct bz_onnx_call *call;
	int skipped; /* So many trips come before the loop. */
};

/* A body's inputs are in the order of the loop's: counter, condition, carried values. */
static void lower_loop_trip(struct bz_onnx_trip *trip, void *context)
{
	const struct loop_body *loop = context;
	struct bz_onnx_call *call = loop->call;
	struct bz_builder *b = &trip->builder;
	struct body body = open_body(call, "body", b);

	body.scope.trip =
		loop->skipped ? bz_add_number(b, trip->number, loop->skipped) : trip->number;
	body.inputs[BZ_LOOP_LIMIT] = as_declared(&body, BZ_LOOP_LIMIT, body.scope.trip);
	body.inputs[BZ_LOOP_CONDITION] = as_declared(&body, BZ_LOOP_CONDITION, truth(b));
	for (size_t i = BZ_LOOP_FIRST_CARRIED; i < call->input_count; i++)
		body.inputs[i] = trip->carried[i - BZ_LOOP_FIRST_CARRIED];
	body.input_count = call->input_count;
	check_outputs(&body, BZ_MAX(call->output_count + 1, call->input_count - 1));
	lower_body(&body);
	if (bz_onnx_container(body.outputs[0]))
		bz_raise(BRAZE_ERROR_MODEL, "the condition must be a tensor");
	body.outputs[0] = call->inputs[BZ_LOOP_CONDITION] ?
				  bz_compose_reshape(b, body.outputs[0], &(struct bz_shape){ 0 }) :
				  truth(b);
	trip->results = body.outputs;
	trip->result_count = body.graph.outputs.count;
}

static bool is_known_to_skip(struct bz_onnx_call *call, const struct bz_onnx_loop *loop)
{
	const struct bz_expr *limit = bz_onnx_known_item(call, loop->limit, 0);
	const struct bz_expr *condition = bz_onnx_known_item(call, loop->condition, 0);

	return (limit && bz_expr_range(limit).high <= 0) || (condition && bz_expr_is(condition, 0));
}

/* A running sum may start as a scalar. Its first trip then comes before the loop, in a branch. */
static void peel_loop(struct bz_onnx_call *call, const struct bz_onnx_loop *loop)
{
	struct bz_builder *b = call->builder;
	struct bz_onnx_branch branch = {
		.condition = bz_and(b, loop->condition,
				    bz_lt(b, bz_compose_like(b, loop->limit, 0), loop->limit)),
		.count = call->output_count,
		.first_atom = b->graph->exprs.atom_count,
		.likely = !is_known_to_skip(call, loop),
	};
	struct bz_onnx_trip trip = { bz_builder_inside(b), .carried = loop->first };
	struct bz_onnx_arm *runs = &branch.arms[true], *skips = &branch.arms[false];
	struct bz_onnx_loop rest = *loop;

	trip.number = bz_compose_like(&trip.builder, loop->limit, 0);
	lower_loop_trip(&trip, loop->context);
	runs->builder = trip.builder;
	rest.limit = bz_sub_number(&runs->builder, loop->limit, 1);
	rest.condition = trip.results[0];
	rest.first = trip.results + 1;
	rest.context = &(struct loop_body){ call, 1 };
	runs->results = bz_onnx_build_loop(&runs->builder, &rest);
	if (!runs->results)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "the body changes the rank of a value after the first trip too");

	*skips = (struct bz_onnx_arm){
		bz_builder_inside(b), bz_new_array(b->graph->arena, struct bz_value *, branch.count)
	};
	for (size_t i = 0; i < BZ_MIN(loop->count, branch.count); i++)
		skips->results[i] = loop->first[i];
	for (size_t i = loop->count; i < branch.count; i++) {
		struct bz_value *rows[] = { bz_compose_unsqueeze(&runs->builder, rest.first[i], 0),
					    runs->results[i] };
		struct bz_shape none = rows[0]->shape;

		runs->results[i] = bz_build_concat(&runs->builder, rows, 2, 0);
		for (int axis = 0; axis < none.rank; axis++)
			if (!axis || !bz_expr_predates(none.dims[axis], branch.first_atom))
				none.dims[axis] = bz_onnx_number(call, 0);
		skips->results[i] = bz_zeros(&skips->builder, rows[0]->dtype, &none);
	}
	bz_onnx_build_branch(call, &branch);
}

static struct bz_value *lower_loop(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *limit = bz_onnx_tensor_input(call, BZ_LOOP_LIMIT), **results;
	struct bz_value *condition = bz_onnx_tensor_input(call, BZ_LOOP_CONDITION);
	struct bz_onnx_loop loop = {
		.limit = limit ? bz_onnx_scalar(call, limit) :
				 bz_compose_size(b, bz_onnx_number(call, BZ_MAX_SIZE)),
		.condition = condition ? bz_onnx_scalar(call, condition) : truth(b),
		.first = call->inputs + BZ_LOOP_FIRST_CARRIED,
		.count = call->input_count - BZ_LOOP_FIRST_CARRIED,
		.lower = lower_loop_trip,
		.context = &(struct loop_body){ call, 0 },
	};

	if (call->input_count < BZ_LOOP_FIRST_CARRIED)
		bz_raise(BRAZE_ERROR_MODEL, "it needs 2 inputs, even if they are left out");
	for (size_t i = BZ_LOOP_FIRST_CARRIED; i < call->input_count; i++)
		if (!call->inputs[i])
			bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", i);
	results = bz_onnx_build_loop(b, &loop);
	if (!results)
		peel_loop(call, &loop);
	for (size_t i = 0; results && i < call->output_count; i++)
		call->outputs[i] = results[i];
	return call->outputs[0];
}

static void map_element(struct bz_onnx_trip *trip, void *context)
{
	struct bz_onnx_call *call = context;
	struct bz_builder *b = &trip->builder;
	struct body body = open_body(call, "body", b);

	body.scope.trip = trip->number;
	body.input_count = call->input_count;
	for (size_t i = 0; i < call->input_count; i++)
		body.inputs[i] = bz_onnx_container(call->inputs[i]) ?
					 bz_onnx_sequence_at(b, bz_onnx_sequence_input(call, i),
							     trip->number) :
					 call->inputs[i];
	check_outputs(&body, call->output_count);
	lower_body(&body);
	trip->result_count = 1 + call->output_count;
	trip->results = bz_new_array(b->graph->arena, struct bz_value *, trip->result_count);
	trip->results[0] = truth(b);
	for (size_t i = 0; i < call->output_count; i++)
		trip->results[1 + i] = bz_onnx_sequence_insert(
			b, bz_onnx_container(trip->carried[i]), body.outputs[i], NULL);
}

static struct bz_value *lower_sequence_map(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	const struct bz_expr *length = bz_onnx_sequence_length(b, bz_onnx_sequence_input(call, 0));
	struct bz_onnx_loop loop = { bz_compose_size(b, length), truth(b),    call->outputs,
				     call->output_count,	 map_element, call };
	struct body body = open_body(call, "body", b);
	struct bz_value **results;

	for (size_t i = 1; i < call->input_count; i++)
		if (bz_onnx_container(call->inputs[i]))
			bz_onnx_require(call,
					bz_onnx_sequence_length(b, bz_onnx_sequence_input(call, i)),
					BZ_EQUAL, length);
	check_outputs(&body, call->output_count);
	for (size_t i = 0; i < call->output_count; i++) {
		struct bz_onnx_value_info info =
			bz_onnx_read_value_info(b->graph->arena, body.graph.outputs.items[i]);

		loop.first[i] = bz_onnx_sequence(b, bz_onnx_dtype(info.element_type), NULL, 0);
	}
	results = bz_expr_is(length, 0) ? loop.first : bz_onnx_build_loop(b, &loop);
	for (size_t i = 0; i < call->output_count; i++)
		call->outputs[i] = results[i];
	return call->outputs[0];
}

/* Returns item @index of the attribute @name, or zero if that is absent. */
static int64_t listed(struct bz_onnx_call *call, const char *name, size_t index)
{
	const struct bz_onnx_attribute *list = bz_onnx_attribute(call, name, BZ_ONNX_INTS);

	if (list && index >= list->integers.count)
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s is too short", name);
	return list ? list->integers.items[index] : 0;
}

static struct bz_value *lower_scan(struct bz_onnx_call *call)
{
	size_t scanned = (size_t)bz_onnx_count(call, "num_scan_inputs", 0),
	       states = call->input_count - scanned;
	struct bz_builder *b = call->builder;
	struct bz_loop_draft loop;
	struct body body;

	if (call->opset < 9)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "it is supported from opset 9 on");
	if (scanned > call->input_count)
		bz_raise(BRAZE_ERROR_MODEL, "num_scan_inputs is more than its %zu inputs",
			 call->input_count);
	for (size_t i = 0; i < call->input_count; i++)
		if (!bz_onnx_tensor_input(call, i))
			bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", i);
	for (size_t i = 0; i < scanned; i++) {
		struct bz_value **x = &call->inputs[states + i];

		*x = bz_compose_move_axis(
			b, *x,
			bz_normalise_axis(listed(call, "scan_input_axes", i), (*x)->shape.rank), 0);
		*x = bz_compose_reverse(b, *x, listed(call, "scan_input_directions", i) != 0);
		bz_onnx_require(call, (*x)->shape.dims[0], BZ_EQUAL,
				call->inputs[states]->shape.dims[0]);
	}

	loop = bz_loop_begin(b, call->inputs[states]->shape.dims[0], call->inputs, states);
	body = open_body(call, "body", &loop.body);
	body.scope.trip = loop.trip;
	body.input_count = call->input_count;
	for (size_t i = 0; i < call->input_count; i++)
		body.inputs[i] = i < states ?
					 loop.carried[i] :
					 bz_compose_take(&loop.body, call->inputs[i], loop.trip, 0);
	check_outputs(&body, BZ_MAX(call->output_count, states));
	lower_body(&body);
	for (size_t i = 0; i < body.graph.outputs.count; i++)
		if (bz_onnx_container(body.outputs[i]))
			bz_raise(BRAZE_ERROR_MODEL, "output %zu of the subgraph must be a tensor",
				 i);
	loop.carried = body.outputs;
	take_results(call,
		     bz_loop_end(&loop, body.outputs + states, body.graph.outputs.count - states));

	for (size_t i = states; i < call->output_count; i++) {
		struct bz_value *y = call->outputs[i];
		int axis = bz_normalise_axis(listed(call, "scan_output_axes", i - states),
					     y->shape.rank);

		y = bz_compose_reverse(b, y,
				       listed(call, "scan_output_directions", i - states) != 0);
		call->outputs[i] = bz_compose_move_axis(b, y, 0, axis);
	}
	return call->outputs[0];
}

const struct bz_onnx_operator bz_onnx_control[] = {
	{ "If", 1, 1, lower_if, 0, BZ_ONNX_PASSES_ON },
	{ "Loop", 0, BZ_VARIADIC, lower_loop, 0, BZ_ONNX_PASSES_ON },
	{ "Scan", 0, BZ_VARIADIC, lower_scan, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceMap", 1, BZ_VARIADIC, lower_sequence_map, 0, BZ_ONNX_PASSES_ON },
	{ 0 },
};
