// SPDX-License-Identifier: MIT
#include "compiler/ir/bindings.h"

#include <inttypes.h>

#include "base/error.h"

static int64_t **binding_of(struct bz_arena *arena, struct bz_bindings *bindings,
			    const struct bz_atom *atom)
{
	return (int64_t **)bz_map_slot(arena, &bindings->values, &atom->id, sizeof(atom->id));
}

static const int64_t *look_up(const struct bz_bindings *bindings, const struct bz_atom *atom)
{
	const int64_t *value = NULL;

	for (; bindings && !value; bindings = bindings->outer)
		value = bz_map_get(&bindings->values, &atom->id, sizeof(atom->id));
	return value;
}

void bz_bind(struct bz_arena *arena, struct bz_bindings *bindings, const struct bz_atom *symbol,
	     int64_t value)
{
	if (!look_up(bindings, symbol))
		*binding_of(arena, bindings, symbol) = bz_memdup(arena, &value, sizeof(value));
}

const struct bz_atom *bz_unbound_symbol(const struct bz_bindings *bindings, const struct bz_expr *e)
{
	const struct bz_atom *found = NULL;

	for (size_t i = 0; i < e->term_count && !found; i++) {
		for (int64_t j = 0; j < e->terms[i].degree && !found; j++) {
			const struct bz_atom *atom = e->terms[i].factors[j];

			if (atom->kind != BZ_ATOM_SYMBOL)
				found = bz_unbound_symbol(bindings, atom->left) ?:
						bz_unbound_symbol(bindings, atom->right);
			else if (!look_up(bindings, atom))
				found = atom;
		}
	}
	return found;
}

/* Remembers every atom's value, since expressions share them. The nesting of atoms is bounded. */
static int64_t evaluate_atom(struct bz_arena *arena, struct bz_bindings *bindings,
			     const struct bz_atom *atom)
{
	const int64_t *known = look_up(bindings, atom);
	int64_t left, right, value;

	if (known)
		return *known;
	if (atom->kind == BZ_ATOM_SYMBOL)
		bz_raise(BRAZE_ERROR_ARGUMENT, "no input gives the size %s", atom->name);

	left = bz_expr_evaluate(arena, bindings, atom->left);
	right = bz_expr_evaluate(arena, bindings, atom->right);
	value = bz_size_functions[atom->kind].evaluate(left, right);
	bz_bind(arena, bindings, atom, value);
	return value;
}

int64_t bz_expr_evaluate(struct bz_arena *arena, struct bz_bindings *bindings,
			 const struct bz_expr *e)
{
	bool overflow = false;
	int64_t sum = 0;

	for (size_t i = 0; i < e->term_count; i++) {
		int64_t product = e->terms[i].coefficient;

		for (int64_t j = 0; j < e->terms[i].degree; j++)
			overflow |= __builtin_mul_overflow(
				product, evaluate_atom(arena, bindings, e->terms[i].factors[j]),
				&product);
		overflow |= __builtin_add_overflow(sum, product, &sum);
	}
	if (overflow)
		bz_raise(BRAZE_ERROR_ARGUMENT, "the size %s overflows", bz_expr_string(e));
	return sum;
}

void bz_bind_tensor(struct bz_arena *arena, struct bz_bindings *bindings, const char *name,
		    const struct bz_value *value, const struct bz_tensor *tensor)
{
	if (tensor->dtype != value->dtype)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: expected %s, got %s", name,
			 bz_dtypes[value->dtype].name, bz_dtypes[tensor->dtype].name);
	if (tensor->rank != value->shape.rank)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: expected %d axes, got %d", name,
			 value->shape.rank, tensor->rank);

	for (int i = 0; i < tensor->rank; i++) {
		const struct bz_expr *size = value->shape.dims[i];
		const struct bz_atom *symbol = bz_expr_atom(size);
		int64_t given = tensor->dims[i], expected;

		if (given < 0 || given > BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_ARGUMENT, "%s: %" PRId64 " is no size", name, given);
		if (symbol && symbol->kind == BZ_ATOM_SYMBOL)
			bz_bind(arena, bindings, symbol, given);
		expected = bz_expr_evaluate(arena, bindings, size);
		if (given != expected)
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "%s: expected size %" PRId64 " on axis %d, got %" PRId64, name,
				 expected, i, given);
	}
	if (!tensor->data && bz_tensor_elements(tensor))
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: the input has no data", name);
}

void bz_guard_evaluate(struct bz_arena *arena, struct bz_bindings *bindings,
		       const struct bz_guard *guard)
{
	int64_t left = bz_expr_evaluate(arena, bindings, guard->left);
	int64_t right = bz_expr_evaluate(arena, bindings, guard->right);

	if (!bz_relation_holds(guard->relation, left, right))
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "%s needs %s %s %s, but they are %" PRId64 " and %" PRId64,
			 guard->origin ? guard->origin : "the graph", bz_expr_string(guard->left),
			 bz_relation_symbols[guard->relation], bz_expr_string(guard->right), left,
			 right);
}
