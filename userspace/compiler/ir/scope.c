// SPDX-License-Identifier: MIT
#include "compiler/ir/scope.h"

#include "base/error.h"
#include "compiler/ir/control.h"

static void add_size(struct bz_arena *arena, struct bz_bindings *scope, const struct bz_expr *size)
{
	if (bz_expr_is_symbol(size))
		bz_bind(arena, scope, bz_expr_atom(size), 0);
}

void bz_scope_add(struct bz_arena *arena, struct bz_bindings *scope, const struct bz_value *value)
{
	for (int axis = 0; axis < value->shape.rank; axis++)
		add_size(arena, scope, value->shape.dims[axis]);
}

struct bz_bindings bz_input_symbols(const struct bz_graph *graph)
{
	struct bz_bindings scope = { 0 };

	for (size_t i = 0; i < graph->inputs.count; i++) {
		bz_scope_add(graph->arena, &scope, graph->body.parameters.items[i]);
		if (graph->inputs.items[i].size)
			add_size(graph->arena, &scope, graph->inputs.items[i].size);
	}
	return scope;
}

bool bz_has_bound_symbol(const struct bz_bindings *scope, const struct bz_expr *e)
{
	for (size_t i = 0; i < e->term_count; i++) {
		for (int64_t j = 0; j < e->terms[i].degree; j++) {
			struct bz_atom *atom = e->terms[i].factors[j];

			if (atom->kind == BZ_ATOM_SYMBOL ?
				    !bz_unbound_symbol(scope, bz_expr_of_atom(e->pool, atom)) :
				    bz_has_bound_symbol(scope, atom->left) ||
					    bz_has_bound_symbol(scope, atom->right))
				return true;
		}
	}
	return false;
}

bool bz_has_symbol(const struct bz_expr *e, const struct bz_expr *symbol)
{
	struct bz_bindings scope = { 0 };

	add_size(e->pool->arena, &scope, symbol);
	return bz_has_bound_symbol(&scope, e);
}

struct bz_bindings bz_loop_symbols(struct bz_arena *arena, struct bz_value *const *initial,
				   const struct bz_block *body)
{
	struct bz_bindings scope = { 0 };

	for (size_t i = 1; i < body->parameters.count; i++) {
		const struct bz_shape *shape = &body->parameters.items[i]->shape;

		for (int axis = 0; axis < shape->rank; axis++)
			if (shape->dims[axis] != initial[i - 1]->shape.dims[axis])
				add_size(arena, &scope, shape->dims[axis]);
	}
	bz_each_node(node, body)
		for (size_t i = 0; bz_defines_sizes(node) && i < node->result_count; i++)
			bz_scope_add(arena, &scope, &node->results[i]);
	return scope;
}

static void check_size(const struct bz_bindings *scope, const struct bz_expr *size,
		       const char *origin)
{
	const struct bz_atom *symbol = size ? bz_unbound_symbol(scope, size) : NULL;

	if (symbol)
		bz_raise(BRAZE_ERROR_MODEL, "%s needs the size %s, which nothing before it gives",
			 origin, symbol->name);
}

static void check_node(struct bz_exprs *exprs, const struct bz_bindings *scope,
		       const struct bz_node *node)
{
	const char *origin = node->origin ? node->origin : bz_ops[node->op].name;
	const struct bz_shape *shape = &node->results->shape;
	int64_t count = 0;

	for (size_t i = 0; i < node->result_count; i++)
		for (int axis = 0; axis < node->results[i].shape.rank; axis++)
			check_size(scope, node->results[i].shape.dims[axis], origin);
	for (int axis = 0; axis < BRAZE_MAX_RANK; axis++)
		check_size(scope, node->attributes.starts[axis], origin);
	if (node->op == BZ_OP_SIZES)
		bz_expr_constant(bz_shape_elements(exprs, shape), &count);
	while (count-- > 0)
		check_size(scope, node->attributes.sizes[count], origin);
}

static void check_stacks(const struct bz_bindings *scope, const struct bz_node *loop)
{
	for (size_t i = bz_loop_carried(loop); i < loop->result_count; i++) {
		struct bz_shape shape = bz_loop_empty_stack(loop, i);

		for (int axis = 0; axis < shape.rank; axis++)
			check_size(scope, shape.dims[axis], "a loop's stack");
	}
}

/*
 * A guard of the graph's body narrows its symbol's range everywhere, but is checked only where the
 * body itself gives that a value.
 */
static void add_local(struct bz_graph *graph, const struct bz_block *block,
		      struct bz_bindings *scope, const struct bz_value *value)
{
	for (int axis = 0; block->depth && axis < value->shape.rank; axis++) {
		const struct bz_atom *symbol = bz_unbound_symbol(scope, value->shape.dims[axis]);

		if (symbol && symbol->range.high < BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_MODEL,
				 "a block gives the size %s, so no guard outside it can bound that",
				 symbol->name);
	}
	bz_scope_add(graph->arena, scope, value);
}

static void check_block(struct bz_graph *graph, const struct bz_block *block,
			const struct bz_bindings *outer)
{
	struct bz_bindings scope = { .outer = outer };

	bz_vec_each(parameter, &block->parameters)
		add_local(graph, block, &scope, *parameter);
	bz_each_node(node, block) {
		bz_vec_each(inner, &node->blocks)
			check_block(graph, *inner, &scope);
		if (node->op == BZ_OP_LOOP)
			check_stacks(&scope, node);
		for (size_t i = 0;
		     bz_ops[node->op].kind == BZ_KIND_CONTROL && i < node->result_count; i++)
			add_local(graph, block, &scope, &node->results[i]);
		check_node(&graph->exprs, &scope, node);
	}
	bz_vec_each(guard, &block->guards) {
		check_size(&scope, guard->left, "a guard");
		check_size(&scope, guard->right, "a guard");
	}
}

void bz_check_sizes_known(struct bz_graph *graph)
{
	struct bz_bindings inputs = bz_input_symbols(graph);

	check_block(graph, &graph->body, &inputs);
}
