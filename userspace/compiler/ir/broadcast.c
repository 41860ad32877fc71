// SPDX-License-Identifier: MIT
#include "compiler/ir/broadcast.h"

#include "compiler/ir/clone.h"
#include "compiler/ir/scope.h"

struct resolver {
	struct bz_graph *graph;
	struct bz_cloner cloner;
	struct bz_map resolved; /* It has the ids of the atoms that are replaced. */
};

const struct bz_expr *bz_dynamic_step(const struct bz_expr *size)
{
	return bz_expr_min(bz_expr_max(bz_expr_offset(size, -1), bz_expr_int(size->pool, 0)),
			   bz_expr_int(size->pool, 1));
}

const struct bz_expr *bz_dynamic_index(const struct bz_node *node, int axis,
				       const struct bz_expr *index)
{
	const struct bz_expr *size = bz_operand(node, 0)->shape.dims[axis];
	const struct bz_expr *whole = node->results->shape.dims[axis], *plain, *rest;

	if (!bz_expr_may_broadcast(size, whole))
		return index;
	/* The operand's step implies the result's, so a chain of broadcasts needs only one. */
	plain = bz_expr_divide(index, bz_dynamic_step(whole), &rest);
	return bz_expr_mul(bz_expr_is(rest, 0) ? plain : index, bz_dynamic_step(size));
}

struct bz_value *bz_make_broadcast_static(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_shape *shape = &node->results->shape;
	struct bz_value *x = bz_operand(node, 0);
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (bz_shape_equal(&x->shape, shape))
		return x;
	for (int i = 0; i < shape->rank; i++) {
		if (x->shape.dims[i] != shape->dims[i] && !bz_expr_is(x->shape.dims[i], 1))
			return NULL;
		axes[i] = i;
	}
	return bz_build_broadcast(b, x, shape, axes);
}

/* Returns the first symbol among the operands of @size that @other has, or any if that is NULL. */
static const struct bz_expr *find_operand(const struct bz_expr *size, const struct bz_expr *other)
{
	const struct bz_atom *atom = bz_expr_atom(size);

	if (atom && atom->kind == BZ_ATOM_BROADCAST)
		return find_operand(atom->left, other) ?: find_operand(atom->right, other);
	return bz_expr_is_symbol(size) && (!other || bz_has_symbol(other, size)) ? size : NULL;
}

/* Returns whether @atom is a factor of any term of @e. */
static bool has_factor(const struct bz_expr *e, const struct bz_atom *atom)
{
	for (size_t i = 0; i < e->term_count; i++)
		for (int64_t j = 0; j < e->terms[i].degree; j++)
			if (e->terms[i].factors[j] == atom)
				return true;
	return false;
}

static void resolve_atom(struct resolver *r, struct bz_atom *atom, const struct bz_expr *other)
{
	struct bz_shape operand = {
		1, { find_operand(bz_expr_of_atom(&r->graph->exprs, atom), other) }
	};

	if (!operand.dims[0] || bz_map_get(&r->resolved, &atom->id, sizeof(atom->id)))
		return;
	*bz_map_slot(r->graph->arena, &r->resolved, &atom->id, sizeof(atom->id)) = atom;
	bz_clone_symbol_as(&r->cloner, atom, bz_clone_shape(&r->cloner, &operand).dims[0]);
}

/* Resolves the broadcasts among the factors of @size. It must equal @other, unless that is NULL. */
static void resolve(struct resolver *r, const struct bz_expr *size, const struct bz_expr *other)
{
	for (size_t i = 0; i < size->term_count; i++) {
		for (int64_t j = 0; j < size->terms[i].degree; j++) {
			struct bz_atom *atom = size->terms[i].factors[j];

			if (atom->kind == BZ_ATOM_BROADCAST && !(other && has_factor(other, atom)))
				resolve_atom(r, atom, other);
		}
	}
}

static struct bz_graph *finish(struct resolver *r)
{
	return r->resolved.count ? bz_clone_graph_end(&r->cloner, r->graph) : r->graph;
}

struct bz_graph *bz_resolve_guarded_broadcasts(struct bz_graph *graph)
{
	struct resolver r = { graph, .cloner = bz_clone_graph_begin(graph) };

	bz_vec_each(guard, &graph->body.guards) {
		if (guard->relation != BZ_EQUAL)
			continue;
		resolve(&r, guard->left, guard->right);
		resolve(&r, guard->right, guard->left);
	}
	return finish(&r);
}

/* Resolves the broadcasts that the guards in @block, or within it, relate to @symbol. */
static void resolve_around(struct resolver *r, const struct bz_block *block,
			   const struct bz_expr *symbol)
{
	bz_vec_each(guard, &block->guards) {
		if (guard->relation == BZ_AT_MOST ||
		    !(bz_has_symbol(guard->left, symbol) || bz_has_symbol(guard->right, symbol)))
			continue;
		resolve(r, guard->left, NULL);
		resolve(r, guard->right, NULL);
	}
	bz_each_node(node, block)
		bz_vec_each(inner, &node->blocks)
			resolve_around(r, *inner, symbol);
}

struct bz_graph *bz_resolve_state_broadcasts(struct bz_graph *graph, const bool *is_state_input,
					     const size_t *is_state_output)
{
	struct resolver r = { graph, .cloner = bz_clone_graph_begin(graph) };
	struct bz_value *const *inputs = graph->body.parameters.items;
	struct bz_bindings known = { 0 };

	for (size_t i = 0; i < graph->inputs.count; i++)
		if (!is_state_input[i])
			bz_scope_add(graph->arena, &known, inputs[i]);
	for (size_t i = 0; i < graph->inputs.count; i++) {
		for (int axis = 0; axis < inputs[i]->shape.rank; axis++)
			if (bz_unbound_symbol(&known, inputs[i]->shape.dims[axis]))
				resolve_around(&r, &graph->body, inputs[i]->shape.dims[axis]);
		bz_scope_add(graph->arena, &known, inputs[i]);
	}
	for (size_t i = 0; i < graph->outputs.count; i++) {
		const struct bz_shape *shape = &graph->body.results.items[i]->value->shape;

		for (int axis = 0; is_state_output[i] && axis < shape->rank; axis++)
			resolve(&r, shape->dims[axis], NULL);
	}
	return finish(&r);
}
