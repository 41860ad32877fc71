// SPDX-License-Identifier: MIT
/* Binds symbols, evaluates sizes and walks a graph. The primitives are in eval_node.c. */
#include "graph/eval.h"

#include <inttypes.h>

#include "base/error.h"

static int64_t **binding_of(struct bz_arena *arena, struct bz_bindings *bindings,
			    const struct bz_atom *atom)
{
	return (int64_t **)bz_map_slot(arena, &bindings->values, &atom->id, sizeof(atom->id));
}

void bz_bind(struct bz_arena *arena, struct bz_bindings *bindings, const struct bz_atom *symbol,
	     int64_t value)
{
	int64_t **binding = binding_of(arena, bindings, symbol);

	if (!*binding)
		*binding = bz_memdup(arena, &value, sizeof(value));
}

/* Remembers every atom's value, since expressions share them. The nesting of atoms is bounded. */
static int64_t evaluate_atom(struct bz_arena *arena, struct bz_bindings *bindings,
			     const struct bz_atom *atom)
{
	int64_t **binding = binding_of(arena, bindings, atom);
	int64_t left, right, value;

	if (*binding)
		return **binding;
	if (atom->kind == BZ_ATOM_SYMBOL)
		bz_raise(BRAZE_ERROR_ARGUMENT, "no input gives the size %s", atom->name);

	left = bz_expr_evaluate(arena, bindings, atom->left);
	right = bz_expr_evaluate(arena, bindings, atom->right);
	if (atom->kind == BZ_ATOM_FLOOR_DIV)
		value = bz_floor_div(left, right);
	else
		value = atom->kind == BZ_ATOM_MIN ? BZ_MIN(left, right) : BZ_MAX(left, right);
	*binding = bz_memdup(arena, &value, sizeof(value));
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

static struct bz_tensor fallback_of(struct bz_arena *arena, struct bz_bindings *bindings,
				    const struct bz_input *input, const struct bz_value *parameter)
{
	struct bz_tensor tensor = {
		.dtype = parameter->dtype,
		.rank = parameter->shape.rank,
		.data = input->fallback,
	};

	for (int i = 0; i < tensor.rank; i++)
		tensor.dims[i] = bz_expr_evaluate(arena, bindings, parameter->shape.dims[i]);
	return tensor;
}

static void bind_input(struct bz_arena *arena, struct bz_bindings *bindings, const char *name,
		       const struct bz_value *parameter, const struct bz_tensor *tensor)
{
	if (tensor->dtype != parameter->dtype)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: expected %s, got %s", name,
			 bz_dtypes[parameter->dtype].name, bz_dtypes[tensor->dtype].name);
	if (tensor->rank != parameter->shape.rank)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: expected %d axes, got %d", name,
			 parameter->shape.rank, tensor->rank);

	for (int i = 0; i < tensor->rank; i++) {
		const struct bz_expr *size = parameter->shape.dims[i];
		const struct bz_atom *symbol = bz_expr_atom(size);
		int64_t given = tensor->dims[i], expected;

		if (given < 0 || given > BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_ARGUMENT, "%s: %" PRId64 " is no size", name, given);
		if (symbol)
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

static void check_guard(struct bz_arena *arena, struct bz_bindings *bindings,
			const struct bz_guard *guard)
{
	int64_t left = bz_expr_evaluate(arena, bindings, guard->left);
	int64_t right = bz_expr_evaluate(arena, bindings, guard->right);
	bool equality = guard->relation == BZ_EQUAL;

	if (equality ? left != right : left > right)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "%s needs %s %s %s, but they are %" PRId64 " and %" PRId64,
			 guard->origin ? guard->origin : "the graph", bz_expr_string(guard->left),
			 equality ? "==" : "<=", bz_expr_string(guard->right), left, right);
}

void bz_graph_evaluate(struct bz_arena *arena, struct bz_graph *graph,
		       const struct bz_tensor *inputs, struct bz_tensor *outputs)
{
	struct bz_tensor *values = bz_new_array(arena, struct bz_tensor, graph->value_count);
	struct bz_bindings bindings = { 0 };

	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_input *input = &graph->inputs.items[i];
		const struct bz_value *parameter = graph->body.parameters.items[i];
		struct bz_tensor *tensor = &values[parameter->id];

		*tensor = !inputs[i].data && input->fallback ?
				  fallback_of(arena, &bindings, input, parameter) :
				  inputs[i];
		bind_input(arena, &bindings, input->name, parameter, tensor);
	}
	bz_vec_each(guard, &graph->guards)
		check_guard(arena, &bindings, guard);

	bz_each_node(node, &graph->body) {
		struct bz_tensor *operands =
			bz_new_array(arena, struct bz_tensor, node->operand_count);

		for (size_t i = 0; i < node->operand_count; i++)
			operands[i] = values[bz_operand(node, i)->id];
		values[node->results->id] = bz_node_evaluate(arena, &bindings, node, operands);
	}
	for (size_t i = 0; i < graph->outputs.count; i++)
		outputs[i] = values[graph->body.results.items[i]->value->id];
}
