// SPDX-License-Identifier: MIT
/* Evaluates a graph node by node, with its control flow, views and writes just as they stand. */
#include "compiler/eval/eval.h"

#include <string.h>

#include "base/error.h"
#include "compiler/ir/alias.h"
#include "compiler/ir/control.h"
#include "compiler/ir/scalar.h"

/* A view has no elements of its own, only their positions in its root's. */
struct cell {
	struct bz_tensor tensor;
	struct cell *root; /* This is NULL unless the value is a view. */
};

struct store {
	struct cell target;
	struct bz_tensor source;
};

struct walk {
	struct bz_arena *arena;
	struct cell *cells; /* It is indexed by value id. */
	bool keeps_views;   /* It is false if the graph has no writes, so copies will do. */
	BZ_VEC(struct store) stores;
};

static size_t byte_count(const struct bz_tensor *tensor)
{
	return bz_tensor_elements(tensor) * bz_dtypes[tensor->dtype].size;
}

static int64_t integer_at(const struct bz_tensor *tensor, size_t index)
{
	return bz_scalar_load(tensor->dtype, tensor->data, index).integer;
}

static struct bz_tensor read_cell(struct walk *w, const struct cell *cell)
{
	struct bz_tensor tensor = cell->tensor;
	size_t size;
	char *data;

	if (!cell->root)
		return tensor;
	tensor.dtype = cell->root->tensor.dtype;
	size = bz_dtypes[tensor.dtype].size;
	tensor.data = data = bz_alloc(w->arena, bz_tensor_elements(&tensor), size);
	for (size_t i = 0; i < bz_tensor_elements(&tensor); i++)
		memcpy(data + i * size,
		       (const char *)cell->root->tensor.data + integer_at(&cell->tensor, i) * size,
		       size);
	return tensor;
}

static struct bz_tensor read_value(struct walk *w, const struct bz_value *value)
{
	return read_cell(w, &w->cells[value->id]);
}

/* The root gets new elements, so that what has been read of it stays as it was. */
static void write_cell(struct walk *w, const struct cell *view, const struct bz_tensor *source)
{
	struct bz_tensor *root = &view->root->tensor;
	size_t size = bz_dtypes[root->dtype].size;
	char *data = bz_memdup(w->arena, root->data, byte_count(root));

	for (size_t i = 0; i < bz_tensor_elements(source); i++)
		memcpy(data + integer_at(&view->tensor, i) * size,
		       (const char *)source->data + i * size, size);
	root->data = data;
}

static struct bz_tensor count_up(struct walk *w, struct bz_tensor like)
{
	int64_t *positions = bz_new_array(w->arena, int64_t, bz_tensor_elements(&like));

	for (size_t i = 0; i < bz_tensor_elements(&like); i++)
		positions[i] = (int64_t)i;
	like.dtype = BRAZE_INT64;
	like.data = positions;
	return like;
}

static struct cell view_of(struct walk *w, const struct bz_value *value)
{
	struct cell *cell = &w->cells[value->id];

	return cell->root ? *cell : (struct cell){ count_up(w, cell->tensor), cell };
}

/* Returns the view that @node makes of its first operand, if it is taken as an @op. */
static struct cell map_view(struct walk *w, struct bz_bindings *bindings,
			    const struct bz_node *node, enum bz_op op)
{
	struct cell view = view_of(w, bz_operand(node, 0));
	struct bz_value positions = { .dtype = BRAZE_INT64, .shape = node->results->shape };
	struct bz_node map = *node;

	map.op = op;
	map.operand_count = 1;
	map.results = &positions;
	if (bz_ops[op].kind == BZ_KIND_INDEX_MAP)
		view.tensor = bz_node_evaluate(w->arena, bindings, &map, &view.tensor);
	return view;
}

static void define(struct walk *w, struct bz_bindings *bindings, const struct bz_value *value,
		   struct bz_tensor tensor)
{
	bz_bind_tensor(w->arena, bindings,
		       value->node && value->node->origin ? value->node->origin : "a block", value,
		       &tensor);
	w->cells[value->id] = (struct cell){ .tensor = tensor };
}

static void run_nodes(struct walk *w, struct bz_bindings *bindings, const struct bz_block *block);

static struct bz_tensor *run_block(struct walk *w, const struct bz_bindings *outer,
				   const struct bz_block *block, const struct bz_tensor *arguments)
{
	struct bz_tensor *results = bz_new_array(w->arena, struct bz_tensor, block->results.count);
	struct bz_bindings bindings = { .outer = outer };

	for (size_t i = 0; arguments && i < block->parameters.count; i++)
		define(w, &bindings, block->parameters.items[i], arguments[i]);
	run_nodes(w, &bindings, block);
	for (size_t i = 0; i < block->results.count; i++)
		results[i] = read_value(w, block->results.items[i]->value);
	return results;
}

static struct bz_tensor empty_stack(struct walk *w, struct bz_bindings *bindings,
				    const struct bz_node *loop, size_t index)
{
	struct bz_shape shape = bz_loop_empty_stack(loop, index);
	struct bz_tensor stack = { loop->results[index].dtype, shape.rank, .data = "" };

	for (int axis = 0; axis < shape.rank; axis++)
		stack.dims[axis] = bz_expr_evaluate(w->arena, bindings, shape.dims[axis]);
	return stack;
}

static void push_row(struct walk *w, struct bz_tensor *stack, const struct bz_tensor *row)
{
	struct bz_text bytes = { .arena = w->arena };
	size_t dims_size = (size_t)row->rank * sizeof(row->dims[0]);

	if (stack->dims[0] && memcmp(stack->dims + 1, row->dims, dims_size) != 0)
		bz_raise(BRAZE_ERROR_ARGUMENT, "the rows that a loop stacks differ in shape");
	bz_text_append(&bytes, stack->data, byte_count(stack));
	bz_text_append(&bytes, row->data, byte_count(row));
	memcpy(stack->dims + 1, row->dims, dims_size);
	stack->dims[0]++;
	stack->data = bz_text_string(&bytes);
}

static struct bz_tensor *run_loop(struct walk *w, struct bz_bindings *bindings,
				  const struct bz_node *loop, const struct bz_tensor *operands)
{
	/* These are the trip counter and then the loop's results. */
	struct bz_tensor *state = bz_new_array(w->arena, struct bz_tensor, 1 + loop->result_count);
	bool again = integer_at(&operands[BZ_LOOP_CONDITION], 0);
	size_t carried = bz_loop_carried(loop);

	for (size_t i = 0; i < loop->result_count; i++)
		state[1 + i] = i < carried ? operands[BZ_LOOP_FIRST_CARRIED + i] :
					     empty_stack(w, bindings, loop, i);
	for (int64_t trip = 0; again && trip < integer_at(&operands[BZ_LOOP_LIMIT], 0); trip++) {
		const struct bz_tensor *yielded;

		state[0] = (struct bz_tensor){ BRAZE_INT64,
					       .data = bz_memdup(w->arena, &trip, sizeof(trip)) };
		yielded = run_block(w, bindings, loop->blocks.items[0], state);
		again = integer_at(&yielded[0], 0);
		for (size_t i = 1; i <= loop->result_count; i++) {
			if (i <= carried)
				state[i] = yielded[i];
			else
				push_row(w, &state[i], &yielded[i]);
		}
	}
	return state + 1;
}

static void run_control(struct walk *w, struct bz_bindings *bindings, const struct bz_node *node,
			const struct bz_tensor *operands)
{
	struct bz_tensor range = { BRAZE_INT64, .rank = 1 }, *results = &range;

	if (node->op == BZ_OP_RANGE) {
		range.dims[0] = integer_at(operands, 0);
		if (range.dims[0] >= 0 && range.dims[0] <= BZ_MAX_SIZE)
			range = count_up(w, range);
	} else if (node->op == BZ_OP_LOOP) {
		results = run_loop(w, bindings, node, operands);
	} else {
		results = run_block(
			w, bindings,
			node->blocks.items[node->op == BZ_OP_IF && !integer_at(operands, 0)], NULL);
	}
	for (size_t i = 0; i < node->result_count; i++)
		define(w, bindings, &node->results[i], results[i]);
}

static void run_node(struct walk *w, struct bz_bindings *bindings, const struct bz_node *node)
{
	struct bz_tensor *operands = bz_new_array(w->arena, struct bz_tensor, node->operand_count);
	struct cell *cell = &w->cells[node->results->id];

	if (node->op == BZ_OP_PROFILE && !node->operand_count)
		return;
	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = read_value(w, bz_operand(node, i));
	if (bz_ops[node->op].kind == BZ_KIND_CONTROL) {
		run_control(w, bindings, node, operands);
	} else if (node->op == BZ_OP_STORE) {
		bz_vec_push(
			w->arena, &w->stores,
			(struct store){ map_view(w, bindings, node, BZ_OP_SLICE), operands[1] });
		*cell = (struct cell){ .tensor = operands[1] };
	} else if (w->keeps_views && bz_gives_view(node)) {
		*cell = map_view(w, bindings, node, node->op);
		if (node->op == BZ_OP_WRITE)
			write_cell(w, cell, &operands[1]);
	} else {
		*cell = (struct cell){ .tensor = node->op == BZ_OP_PROFILE ?
							 operands[0] :
							 bz_node_evaluate(w->arena, bindings, node,
									  operands) };
	}
}

/* Each guard is checked once, as soon as its sizes are known. */
static void check_guards(struct walk *w, struct bz_bindings *bindings, const struct bz_block *block,
			 bool *checked)
{
	for (size_t i = 0; i < block->guards.count; i++) {
		const struct bz_guard *guard = &block->guards.items[i];

		if (checked[i] || !bz_guard_is_bound(bindings, guard))
			continue;
		bz_guard_evaluate(w->arena, bindings, guard);
		checked[i] = true;
	}
}

static void run_nodes(struct walk *w, struct bz_bindings *bindings, const struct bz_block *block)
{
	bool *checked = bz_new_array(w->arena, bool, block->guards.count);

	check_guards(w, bindings, block, checked);
	bz_each_node(node, block) {
		run_node(w, bindings, node);
		if (bz_ops[node->op].kind == BZ_KIND_CONTROL)
			check_guards(w, bindings, block, checked);
	}
}

static struct bz_tensor default_value_of(struct bz_arena *arena, struct bz_bindings *bindings,
					 const struct bz_input *input,
					 const struct bz_value *parameter)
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

/* The input's value is checked and bound as the one axis of an empty tensor would be. */
static void bind_size(struct bz_arena *arena, struct bz_bindings *bindings,
		      const struct bz_input *input, const struct bz_tensor *tensor)
{
	struct bz_value axis = { .dtype = tensor->dtype, .shape = { 1, { input->size } } };
	struct bz_tensor sized = { tensor->dtype, 1, .data = tensor->data };

	bz_assert(tensor->data);
	memcpy(sized.dims, tensor->data, sizeof(*sized.dims));
	bz_bind_tensor(arena, bindings, input->name, &axis, &sized);
}

void bz_graph_evaluate(struct bz_arena *arena, struct bz_graph *graph,
		       const struct bz_tensor *inputs, struct bz_tensor *outputs)
{
	struct walk w = { arena, bz_new_array(arena, struct cell, graph->value_count),
			  .keeps_views = bz_block_has(&graph->body, BZ_OP_WRITE) };
	struct bz_value *const *parameters = graph->body.parameters.items;
	struct bz_bindings bindings = { 0 };

	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_input *input = &graph->inputs.items[i];
		struct bz_tensor *tensor = &w.cells[parameters[i]->id].tensor;

		*tensor = !inputs[i].data && input->fallback ?
				  default_value_of(arena, &bindings, input, parameters[i]) :
				  inputs[i];
		bz_bind_tensor(arena, &bindings, input->name, parameters[i], tensor);
		if (input->size)
			bind_size(arena, &bindings, input, tensor);
	}
	run_nodes(&w, &bindings, &graph->body);
	for (size_t i = 0; i < graph->outputs.count; i++)
		outputs[i] = read_value(&w, graph->body.results.items[i]->value);
	if (!bz_graph_writes(graph))
		return;

	for (size_t i = 0; i < graph->outputs.count; i++)
		outputs[i].data = bz_memdup(arena, outputs[i].data, byte_count(&outputs[i]));
	bz_vec_each(store, &w.stores)
		write_cell(&w, &store->target, &store->source);
	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_tensor *final = &w.cells[parameters[i]->id].tensor;

		if (inputs[i].data && final->data != inputs[i].data)
			memcpy((void *)inputs[i].data, final->data, byte_count(final));
	}
}
