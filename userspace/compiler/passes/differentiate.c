// SPDX-License-Identifier: MIT
/*
 * Reverse-mode differentiation. What a region or a branch computes is hidden outside it, so its
 * gradient is a node of the same kind, which computes that again.
 *
 * A region holds the work between matmuls, and is the unit of rematerialisation: the backward pass
 * keeps only its inputs and results alive, and not the activations within it.
 */
#include "compiler/passes/differentiate.h"

#include <string.h>

#include "base/error.h"
#include "compiler/compose/compose.h"
#include "compiler/compose/derivative.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control.h"
#include "compiler/ir/scope.h"
#include "compiler/passes/outline.h"
#include "compiler/passes/passes.h"

typedef BZ_VEC(struct bz_value *) values;

/* The way back through one block. */
struct sweep {
	struct bz_builder builder;
	struct bz_map *varying;	 /* the values that depend on a chosen input, as a set */
	struct bz_map gradients; /* by value */
};

static void **slot_of(struct sweep *s, struct bz_map *map, const struct bz_value *value)
{
	return bz_map_slot(s->builder.graph->arena, map, &value->id, sizeof(value->id));
}

static bool varies(const struct sweep *s, const struct bz_value *value)
{
	return bz_map_get(s->varying, &value->id, sizeof(value->id));
}

static void set_varying(struct sweep *s, struct bz_value *value)
{
	if (bz_dtype_is(value->dtype, BZ_CLASS_FLOAT))
		*slot_of(s, s->varying, value) = value;
}

static void note_captured(struct sweep *s, struct bz_value *value, struct bz_map *seen,
			  values *captured)
{
	void **slot = slot_of(s, seen, value);

	if (!*slot && varies(s, value))
		bz_vec_push(s->builder.graph->arena, captured, value);
	*slot = value;
}

/* The varying values that @node reads, in its blocks too. What those define is never marked. */
static void find_captured(struct sweep *s, const struct bz_node *node, struct bz_map *seen,
			  values *captured)
{
	for (size_t i = 0; i < node->operand_count; i++)
		note_captured(s, bz_operand(node, i), seen, captured);
	bz_vec_each(block, &node->blocks) {
		bz_each_node(inner, *block)
			find_captured(s, inner, seen, captured);
		bz_vec_each(result, &(*block)->results)
			note_captured(s, (*result)->value, seen, captured);
	}
}

static values captured_by(struct sweep *s, const struct bz_node *node)
{
	values captured = { 0 };

	find_captured(s, node, &(struct bz_map){ 0 }, &captured);
	return captured;
}

static void add_gradient(struct sweep *s, const struct bz_value *value, struct bz_value *gradient)
{
	void **sum = slot_of(s, &s->gradients, value);

	if (!gradient || !varies(s, value))
		return;
	gradient = bz_compose_reshape(&s->builder, gradient, &value->shape);
	*sum = *sum ? bz_build_binary(&s->builder, BZ_OP_ADD, *sum, gradient) : gradient;
}

static struct bz_value *gradient_of(const struct sweep *s, const struct bz_value *value)
{
	return bz_map_get(&s->gradients, &value->id, sizeof(value->id));
}

static struct bz_value *gradient_or_zero(struct sweep *s, const struct bz_value *value)
{
	return gradient_of(s, value) ?: bz_compose_like(&s->builder, value, 0);
}

static void mark_varying(struct sweep *s)
{
	bz_each_node(node, s->builder.block)
		for (size_t i = captured_by(s, node).count ? node->result_count : 0; i-- > 0;)
			set_varying(s, &node->results[i]);
}

static void sweep_back(struct sweep *s, struct bz_node *last);

/*
 * Common subexpressions are merged once regions are inlined, which would undo the recomputation.
 * Nodes that are ordered after another are not merged, and waiting for a constant costs nothing.
 */
static void keep_apart(struct bz_builder *outer, const struct bz_block *recomputation)
{
	static const bool anything;
	struct bz_node *marker =
		bz_build_constant(outer, BRAZE_BOOL, &(struct bz_shape){ 0 }, &anything)->node;

	bz_each_node(node, recomputation)
		if (bz_ops[node->op].cost && bz_ops[node->op].kind != BZ_KIND_SOURCE)
			bz_vec_push(outer->graph->arena, &node->after, marker);
}

static struct bz_block *reverse_block(struct sweep *outer, const struct bz_node *node,
				      const struct bz_block *block, const values *captured)
{
	struct sweep s = { bz_builder_inside(&outer->builder), .varying = outer->varying };
	struct bz_cloner cloner = { .builder = s.builder };
	struct bz_node *last;

	bz_clone_contents(&cloner, block);
	if (node->op == BZ_OP_REGION)
		keep_apart(&outer->builder, s.builder.block);
	last = s.builder.block->last;
	mark_varying(&s);
	for (size_t i = 0; i < node->result_count; i++)
		add_gradient(&s, bz_clone_value(&cloner, block->results.items[i]->value),
			     gradient_of(outer, &node->results[i]));
	sweep_back(&s, last);
	bz_vec_each(value, captured)
		bz_block_add_result(s.builder.graph, s.builder.block, gradient_or_zero(&s, *value));
	return s.builder.block;
}

static void reverse_control(struct sweep *s, const struct bz_node *node)
{
	values captured = captured_by(s, node);
	struct bz_block *first = reverse_block(s, node, node->blocks.items[0], &captured);
	struct bz_node *reversed =
		node->op == BZ_OP_REGION ?
			bz_build_region(&s->builder, first) :
			bz_build_if(&s->builder, bz_operand(node, 0), first,
				    reverse_block(s, node, node->blocks.items[1], &captured));

	for (size_t i = 0; i < captured.count; i++)
		add_gradient(s, captured.items[i], &reversed->results[i]);
}

static void reverse_primitive(struct sweep *s, const struct bz_node *node)
{
	bool *wanted = bz_new_array(s->builder.graph->arena, bool, node->operand_count);

	if (!bz_is_differentiable(node))
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "node %s: braze has no gradient for %s",
			 node->origin ? node->origin : bz_ops[node->op].name,
			 node->op == BZ_OP_LOOP ? "a loop that is not unrolled" :
						  "a scan or scatter by mul, min or max");
	for (size_t i = 0; i < node->operand_count; i++)
		wanted[i] = varies(s, bz_operand(node, i));
	for (size_t i = 0; i < node->operand_count; i++)
		if (wanted[i])
			add_gradient(s, bz_operand(node, i),
				     bz_derivative(&s->builder, node, i,
						   gradient_of(s, node->results), wanted));
}

static void sweep_back(struct sweep *s, struct bz_node *last)
{
	for (const struct bz_node *node = last; node; node = node->previous) {
		bool reached = false;

		for (size_t i = 0; i < node->result_count; i++)
			reached |= gradient_of(s, &node->results[i]) != NULL;
		s->builder.origin = node->origin;
		if (reached && (node->op == BZ_OP_REGION || node->op == BZ_OP_IF))
			reverse_control(s, node);
		else if (reached)
			reverse_primitive(s, node);
	}
}

static struct bz_value *input_named(const struct bz_graph *graph, const char *name)
{
	for (size_t i = 0; i < graph->inputs.count; i++) {
		struct bz_value *input = graph->body.parameters.items[i];

		if (strcmp(graph->inputs.items[i].name, name) != 0)
			continue;
		if (!bz_dtype_is(input->dtype, BZ_CLASS_FLOAT))
			bz_raise(BRAZE_ERROR_ARGUMENT, "%s is %s, and only floats have gradients",
				 name, bz_dtypes[input->dtype].name);
		return input;
	}
	bz_raise(BRAZE_ERROR_ARGUMENT, "the model has no input called %s", name);
}

static const char *gradient_name(const struct bz_graph *graph, const char *name)
{
	return bz_format(graph->arena, "grad_%s", name);
}

/* An input's sizes are numbers or names, so any other gets a name, and a guard. */
static struct bz_value *add_seed(struct bz_graph *graph, const char *name,
				 const struct bz_value *output, const struct bz_bindings *inputs)
{
	struct bz_shape shape = output->shape;
	struct bz_value *seed;

	for (int axis = 0; axis < shape.rank; axis++) {
		if (bz_is_input_size(shape.dims[axis]) &&
		    !bz_unbound_symbol(inputs, shape.dims[axis]))
			continue;
		shape.dims[axis] = bz_graph_fresh_symbol(graph);
		bz_graph_require(graph, &graph->body,
				 (struct bz_guard){ shape.dims[axis], BZ_EQUAL,
						    output->shape.dims[axis], name });
	}
	seed = bz_graph_add_input(graph, name, output->dtype, &shape);
	if (!shape.rank) {
		void *one = bz_new(graph->arena, uint64_t);

		bz_scalar_store(output->dtype, one, 0, (union bz_scalar){ .real = 1 });
		graph->inputs.items[graph->inputs.count - 1].fallback = one;
	}
	return seed;
}

static void turn_outputs_into_seeds(struct sweep *s)
{
	struct bz_graph *graph = s->builder.graph;
	struct bz_bindings inputs = bz_input_symbols(graph);

	for (size_t i = 0; i < graph->outputs.count; i++) {
		struct bz_use *output = graph->body.results.items[i];

		if (bz_dtype_is(output->value->dtype, BZ_CLASS_FLOAT))
			add_gradient(s, output->value,
				     add_seed(graph, gradient_name(graph, graph->outputs.items[i]),
					      output->value, &inputs));
		bz_use_set(output, NULL);
	}
	graph->outputs.count = graph->body.results.count = 0;
	graph->output_names = (struct bz_map){ 0 };
}

/* Matmuls, scans and scatters cost more to compute again than to keep. */
static bool is_worth_recomputing(const struct bz_node *node,
				 const void *context __attribute__((unused)))
{
	return bz_is_differentiable(node) && bz_ops[node->op].kind <= BZ_KIND_REDUCTION;
}

bool bz_pass_outline_differentiable(struct bz_graph *graph)
{
	bool changed = bz_outline(graph, is_worth_recomputing, NULL);

	return bz_inline_small_regions(graph) || changed;
}

void bz_differentiate(struct bz_graph *graph, const char *const *names, size_t count)
{
	struct sweep s = { bz_builder_at_end(graph), .varying = &(struct bz_map){ 0 } };
	struct bz_node *last;

	if (!count)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "a gradient needs at least one input to be taken for");
	if (graph->kept.count)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "a model with state has no gradient; load it without that option");
	bz_each_node(node, &graph->body)
		if (node->op == BZ_OP_STORE)
			bz_node_remove(node);
	bz_pass_outline_differentiable(graph);
	for (size_t i = 0; i < count; i++)
		set_varying(&s, input_named(graph, names[i]));
	mark_varying(&s);
	last = graph->body.last;
	turn_outputs_into_seeds(&s);
	sweep_back(&s, last);
	for (size_t i = 0; i < count; i++)
		bz_graph_add_output(graph, gradient_name(graph, names[i]),
				    gradient_or_zero(&s, input_named(graph, names[i])));
}
