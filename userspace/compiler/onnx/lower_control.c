// SPDX-License-Identifier: MIT
/* If, Loop and Scan. */
#include "compiler/compose/loop.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/operators.h"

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

static void yield(struct body *body, struct bz_value *value)
{
	bz_block_add_result(body->scope.builder.graph, body->scope.builder.block, value);
}

/* A block that no node gets must stop reading the values around it. */
static void discard(struct body *body)
{
	bz_each_node_reverse(node, body->scope.builder.block)
		bz_node_remove(node);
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

/*
 * A value has one rank, so one branch must be chosen now. Exporters write this for "squeeze if the
 * size is 1", and there a guard rules that size out.
 */
static struct bz_value *choose_branch(struct bz_onnx_call *call)
{
	const struct bz_value *condition = call->inputs[0];
	const struct bz_expr *left = NULL, *right = NULL, *gap;

	while (bz_made_by(condition, BZ_OP_RESHAPE))
		condition = bz_operand(condition->node, 0);
	if (bz_made_by(condition, BZ_OP_EQ)) {
		left = bz_onnx_known_item(call, bz_operand(condition->node, 0), 0);
		right = bz_onnx_known_item(call, bz_operand(condition->node, 1), 0);
	}
	if (!left || !right)
		bz_onnx_raise_unknown(call, "the rank of a result", 0);
	gap = bz_expr_sub(left, right);
	bz_onnx_require(call, bz_onnx_number(call, 1), BZ_AT_MOST,
			bz_expr_max(gap, bz_expr_scale(gap, -1)));
	return inline_branch(call, false);
}

static struct bz_value *lower_if(struct bz_onnx_call *call)
{
	const struct bz_expr *known = bz_onnx_known_item(call, call->inputs[0], 0);
	struct bz_builder *b = call->builder;
	struct body yes, no;
	bool ranks_agree = true;

	if (known && bz_expr_constant(known, &(int64_t){ 0 }))
		return inline_branch(call, !bz_expr_is(known, 0));
	yes = lower_branch(call, true, bz_builder_inside(b));
	no = lower_branch(call, false, bz_builder_inside(b));
	for (size_t i = 0; i < call->output_count; i++)
		ranks_agree &= yes.outputs[i]->shape.rank == no.outputs[i]->shape.rank;
	if (!ranks_agree) {
		discard(&yes);
		discard(&no);
		return choose_branch(call);
	}
	for (size_t i = 0; i < call->output_count; i++) {
		yield(&yes, yes.outputs[i]);
		yield(&no, no.outputs[i]);
	}
	return take_results(call, bz_build_if(b, bz_onnx_scalar(call, call->inputs[0]),
					      yes.scope.builder.block, no.scope.builder.block)
					  ->results);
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

/* A body's inputs are in the order of the loop's: counter, condition, carried values. */
static struct body open_loop_body(struct bz_onnx_call *call, const struct bz_shape *shapes)
{
	struct bz_builder inside = bz_builder_inside(call->builder);
	struct body body = open_body(call, "body", &inside);
	const struct bz_shape scalar = { 0 };

	body.scope.trip = bz_block_add_parameter(inside.graph, inside.block, BRAZE_INT64, &scalar);
	body.inputs[BZ_LOOP_LIMIT] = as_declared(&body, BZ_LOOP_LIMIT, body.scope.trip);
	body.inputs[BZ_LOOP_CONDITION] =
		as_declared(&body, BZ_LOOP_CONDITION,
			    bz_compose_splat(&inside, BRAZE_BOOL, &scalar,
					     (union bz_scalar){ .natural = true }));
	for (size_t i = BZ_LOOP_FIRST_CARRIED; i < call->input_count; i++)
		body.inputs[i] = bz_block_add_parameter(inside.graph, inside.block,
							call->inputs[i]->dtype, &shapes[i]);
	body.input_count = call->input_count;
	check_outputs(&body, BZ_MAX(call->output_count + 1, call->input_count - 1));
	return body;
}

/* Gives a symbol to each loop-carried size that @next changes. Returns false if there is none. */
static bool loosen(struct bz_onnx_call *call, struct bz_shape *shapes, struct bz_value *const *next)
{
	bool changed = false;

	for (size_t i = BZ_LOOP_FIRST_CARRIED; i < call->input_count; i++) {
		const struct bz_shape *first = &call->inputs[i]->shape;

		if (next[i - 1]->shape.rank != first->rank)
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "the body changes the rank of '%s'",
				 call->node->inputs.items[i]);
		for (int axis = 0; axis < first->rank; axis++) {
			if (shapes[i].dims[axis] != first->dims[axis] ||
			    next[i - 1]->shape.dims[axis] == first->dims[axis])
				continue;
			shapes[i].dims[axis] = bz_graph_fresh_symbol(call->builder->graph);
			changed = true;
		}
	}
	return changed;
}

/* Lowers the body for the loop's first shapes, and again while they prove too narrow. */
static struct body lower_loop_body(struct bz_onnx_call *call)
{
	struct bz_shape *shapes =
		bz_new_array(call->builder->graph->arena, struct bz_shape, call->input_count);

	for (size_t i = BZ_LOOP_FIRST_CARRIED; i < call->input_count; i++) {
		if (!call->inputs[i])
			bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", i);
		shapes[i] = call->inputs[i]->shape;
	}
	for (;;) {
		struct body body = open_loop_body(call, shapes);

		lower_body(&body);
		if (!loosen(call, shapes, body.outputs))
			return body;
		discard(&body);
	}
}

static struct bz_value *lower_loop(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value **operands = call->inputs, *again;
	bool has_condition = operands[BZ_LOOP_CONDITION];
	struct body body;

	if (call->input_count < BZ_LOOP_FIRST_CARRIED)
		bz_raise(BRAZE_ERROR_MODEL, "it needs 2 inputs, even if they are left out");
	body = lower_loop_body(call);
	again = has_condition ? body.outputs[0] : body.inputs[BZ_LOOP_CONDITION];
	yield(&body, bz_compose_reshape(&body.scope.builder, again, &(struct bz_shape){ 0 }));
	for (size_t i = 1; i < body.graph.outputs.count; i++)
		yield(&body, body.outputs[i]);

	operands[BZ_LOOP_LIMIT] = operands[BZ_LOOP_LIMIT] ?
					  bz_onnx_scalar(call, operands[BZ_LOOP_LIMIT]) :
					  bz_compose_size(b, bz_onnx_number(call, BZ_MAX_SIZE));
	operands[BZ_LOOP_CONDITION] =
		has_condition ? bz_onnx_scalar(call, operands[BZ_LOOP_CONDITION]) :
				bz_compose_splat(b, BRAZE_BOOL, &(struct bz_shape){ 0 },
						 (union bz_scalar){ .natural = true });
	return take_results(
		call,
		bz_build_loop(b, operands, call->input_count, body.scope.builder.block)->results);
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
		if (!call->inputs[i])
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
	{ "If", 1, 1, lower_if, 0, BZ_ONNX_SUBGRAPHS },
	{ "Loop", 0, BZ_VARIADIC, lower_loop, 0, BZ_ONNX_SUBGRAPHS },
	{ "Scan", 0, BZ_VARIADIC, lower_scan, 0, BZ_ONNX_SUBGRAPHS },
	{ 0 },
};
