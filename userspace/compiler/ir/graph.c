// SPDX-License-Identifier: MIT
#include "compiler/ir/graph.h"

#include <string.h>

#include "base/error.h"

const char *const bz_relation_symbols[BZ_RELATION_COUNT] = {
	[BZ_EQUAL] = "==",
	[BZ_AT_MOST] = "<=",
	[BZ_BROADCASTS_TO] = "broadcasts_to",
};

struct bz_graph *bz_graph_new(struct bz_arena *arena)
{
	struct bz_graph *graph = bz_new(arena, struct bz_graph);

	graph->arena = arena;
	graph->exprs.arena = arena;
	return graph;
}

const struct bz_expr *bz_graph_symbol(struct bz_graph *graph, const char *name)
{
	void **slot = bz_map_slot(graph->arena, &graph->symbols, name, strlen(name));

	if (!*slot)
		*slot = bz_expr_atom(bz_expr_symbol(&graph->exprs, bz_strdup(graph->arena, name),
						    (struct bz_range){ 0, BZ_MAX_SIZE }, NULL));
	return bz_expr_of_atom(&graph->exprs, *slot);
}

const struct bz_expr *bz_graph_fresh_symbol(struct bz_graph *graph)
{
	for (size_t number = graph->symbols.count;; number++) {
		const char *name = bz_format(graph->arena, "size%zu", number);

		if (!bz_map_get(&graph->symbols, name, strlen(name)))
			return bz_graph_symbol(graph, name);
	}
}

struct bz_value *bz_block_add_parameter(struct bz_graph *graph, struct bz_block *block,
					enum braze_dtype dtype, const struct bz_shape *shape)
{
	struct bz_value *value = bz_new(graph->arena, struct bz_value);

	*value = (struct bz_value){ .id = graph->value_count++, .dtype = dtype, .shape = *shape };
	bz_vec_push(graph->arena, &block->parameters, value);
	return value;
}

void bz_block_add_result(struct bz_graph *graph, struct bz_block *block, struct bz_value *value)
{
	struct bz_use *use = bz_new(graph->arena, struct bz_use);

	bz_vec_push(graph->arena, &block->results, use);
	bz_use_set(use, value);
}

void bz_block_insert_result(struct bz_graph *graph, struct bz_block *block, size_t position,
			    struct bz_value *value)
{
	struct bz_use *use;

	bz_block_add_result(graph, block, value);
	use = block->results.items[block->results.count - 1];
	for (size_t i = block->results.count - 1; i > position; i--)
		block->results.items[i] = block->results.items[i - 1];
	block->results.items[position] = use;
}

static const char *claim_name(struct bz_graph *graph, struct bz_map *names, const char *role,
			      const char *name)
{
	void **slot = bz_map_slot(graph->arena, names, name, strlen(name));

	if (*slot)
		bz_raise(BRAZE_ERROR_MODEL, "two %ss are named %s", role, name);
	*slot = bz_strdup(graph->arena, name);
	return *slot;
}

bool bz_is_input_size(const struct bz_expr *dim)
{
	int64_t size;

	if (bz_expr_constant(dim, &size))
		return size >= 0 && size <= BZ_MAX_SIZE;
	return bz_expr_is_symbol(dim);
}

void bz_check_bytes(struct bz_arena *arena, enum braze_dtype dtype, const struct bz_shape *shape)
{
	int64_t bytes = (int64_t)bz_dtypes[dtype].size, size;

	for (int axis = 0; axis < shape->rank; axis++)
		if (bz_expr_constant(shape->dims[axis], &size) && size &&
		    (__builtin_mul_overflow(bytes, size, &bytes) || bytes >= BZ_MAX_SIZE))
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "%s%s is too large: the limit is 256 TiB",
				 bz_dtypes[dtype].name, bz_shape_string(arena, shape));
}

struct bz_value *bz_graph_add_input(struct bz_graph *graph, const char *name,
				    enum braze_dtype dtype, const struct bz_shape *shape)
{
	for (int axis = 0; axis < shape->rank; axis++)
		if (!bz_is_input_size(shape->dims[axis]))
			bz_raise(BRAZE_ERROR_MODEL,
				 "input %s: axis %d is %s, which is neither a size nor a name",
				 name, axis, bz_expr_string(shape->dims[axis]));
	bz_check_bytes(graph->arena, dtype, shape);
	name = claim_name(graph, &graph->input_names, "input", name);
	bz_vec_push(graph->arena, &graph->inputs, (struct bz_input){ .name = name });
	return bz_block_add_parameter(graph, &graph->body, dtype, shape);
}

void bz_graph_make_seed(struct bz_graph *graph)
{
	static const int64_t zero;
	struct bz_input *input = &graph->inputs.items[graph->inputs.count - 1];
	const struct bz_value *value = graph->body.parameters.items[graph->inputs.count - 1];

	if (value->dtype != BRAZE_INT64 || value->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "only an input of type int64[] can be random");
	input->fallback = &zero;
	input->is_seed = true;
}

void bz_graph_make_size(struct bz_graph *graph, const struct bz_expr *size)
{
	const struct bz_value *value = graph->body.parameters.items[graph->inputs.count - 1];

	if (value->dtype != BRAZE_INT64 || value->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "only an input of type int64[] can give a size");
	if (!bz_is_input_size(size))
		bz_raise(BRAZE_ERROR_MODEL, "%s is neither a size nor a name",
			 bz_expr_string(size));
	graph->inputs.items[graph->inputs.count - 1].size = size;
}

size_t bz_graph_add_size(struct bz_graph *graph, const char *name, const struct bz_expr *size)
{
	bz_graph_add_input(graph, name, BRAZE_INT64, &(struct bz_shape){ 0 });
	bz_graph_make_size(graph, size);
	return graph->inputs.count - 1;
}

void bz_graph_add_output(struct bz_graph *graph, const char *name, struct bz_value *value)
{
	bz_vec_push(graph->arena, &graph->outputs,
		    claim_name(graph, &graph->output_names, "output", name));
	bz_block_add_result(graph, &graph->body, value);
}

/* min(n, 512) = n says n <= 512, which reads better in an error and can narrow n's range. */
static struct bz_guard restate(struct bz_guard guard)
{
	if (guard.relation == BZ_BROADCASTS_TO && !bz_expr_may_broadcast(guard.left, guard.right))
		guard.relation = BZ_EQUAL;
	for (int side = 0; side < 2 && guard.relation == BZ_EQUAL; side++) {
		const struct bz_atom *atom = bz_expr_atom(side ? guard.left : guard.right);
		const struct bz_expr *other = side ? guard.right : guard.left;

		if (!atom || atom->kind != BZ_ATOM_MIN ||
		    (other != atom->left && other != atom->right))
			continue;
		guard.left = other;
		guard.relation = BZ_AT_MOST;
		guard.right = other == atom->left ? atom->right : atom->left;
	}
	return guard;
}

static void narrow_range(struct bz_guard guard)
{
	struct bz_atom *symbol = bz_expr_atom(guard.left);
	int64_t limit;

	if (symbol && symbol->kind == BZ_ATOM_SYMBOL && bz_expr_constant(guard.right, &limit))
		symbol->range.high =
			BZ_MIN(symbol->range.high,
			       guard.relation == BZ_BROADCASTS_TO ? BZ_MAX(limit, 1) : limit);
}

static bool proves_less(const struct bz_expr *a, const struct bz_expr *b)
{
	return bz_expr_range(a).high < INT64_MAX && bz_expr_proves_le(bz_expr_offset(a, 1), b);
}

static bool is_proven(struct bz_guard guard)
{
	if (guard.relation == BZ_BROADCASTS_TO)
		return bz_expr_is(guard.left, 1);
	return bz_expr_proves_le(guard.left, guard.right) &&
	       (guard.relation == BZ_AT_MOST || bz_expr_proves_le(guard.right, guard.left));
}

static bool is_disproven(struct bz_guard guard)
{
	return guard.relation != BZ_BROADCASTS_TO &&
	       (proves_less(guard.right, guard.left) ||
		(guard.relation == BZ_EQUAL && proves_less(guard.left, guard.right)));
}

bool bz_graph_requires_equal(const struct bz_graph *graph, const struct bz_block *block,
			     const struct bz_expr *a, const struct bz_expr *b)
{
	const uintptr_t keys[][4] = { { (uintptr_t)block, (uintptr_t)a, BZ_EQUAL, (uintptr_t)b },
				      { (uintptr_t)block, (uintptr_t)b, BZ_EQUAL, (uintptr_t)a } };

	return bz_map_get(&graph->guard_set, keys[0], sizeof(keys[0])) ||
	       bz_map_get(&graph->guard_set, keys[1], sizeof(keys[1])) ||
	       (block != &graph->body && bz_graph_requires_equal(graph, &graph->body, a, b));
}

void bz_graph_require(struct bz_graph *graph, struct bz_block *block, struct bz_guard guard)
{
	void **slot;

	guard = restate(guard);
	if (is_proven(guard))
		return;
	/* A nested block may never run. */
	if (!block->depth && is_disproven(guard))
		bz_raise(BRAZE_ERROR_MODEL, "size %s must be %s %s", bz_expr_string(guard.left),
			 guard.relation == BZ_EQUAL ? "equal to" : "at most",
			 bz_expr_string(guard.right));

	const uintptr_t key[] = { (uintptr_t)block, (uintptr_t)guard.left, guard.relation,
				  (uintptr_t)guard.right };

	slot = bz_map_slot(graph->arena, &graph->guard_set, key, sizeof(key));
	if (*slot)
		return;
	*slot = graph;
	bz_vec_push(graph->arena, &block->guards, guard);
	if (!block->depth)
		narrow_range(guard);
}

void bz_use_set(struct bz_use *use, struct bz_value *value)
{
	if (use->value) {
		*use->link = use->next;
		if (use->next)
			use->next->link = use->link;
	}
	use->value = value;
	if (!value)
		return;
	use->next = value->uses;
	use->link = &value->uses;
	if (use->next)
		use->next->link = &use->next;
	value->uses = use;
}

void bz_value_replace(struct bz_value *value, struct bz_value *replacement)
{
	bz_assert(value->dtype == replacement->dtype);
	bz_assert(bz_shape_equal(&value->shape, &replacement->shape));
	while (value != replacement && value->uses)
		bz_use_set(value->uses, replacement);
}

static void empty_block(struct bz_block *block)
{
	bz_vec_each(result, &block->results)
		bz_use_set(*result, NULL);
	bz_each_node_reverse(node, block)
		bz_node_remove(node);
}

static void unlink_node(struct bz_node *node)
{
	*(node->previous ? &node->previous->next : &node->block->first) = node->next;
	*(node->next ? &node->next->previous : &node->block->last) = node->previous;
	node->block = NULL;
}

void bz_node_move(struct bz_node *node, struct bz_block *block, struct bz_node *before)
{
	if (node->block)
		unlink_node(node);
	node->block = block;
	node->next = before;
	node->previous = before ? before->previous : block->last;
	*(node->previous ? &node->previous->next : &block->first) = node;
	*(node->next ? &node->next->previous : &block->last) = node;
}

void bz_node_let_go(struct bz_node *node)
{
	while (node->operand_count)
		bz_use_set(&node->operands[--node->operand_count], NULL);
	while (node->blocks.count)
		empty_block(node->blocks.items[--node->blocks.count]);
}

void bz_node_remove(struct bz_node *node)
{
	for (size_t i = 0; i < node->result_count; i++)
		bz_assert(!node->results[i].uses);
	bz_node_let_go(node);
	unlink_node(node);
}

void bz_node_become_copy(struct bz_graph *graph, struct bz_node *node, struct bz_value *value)
{
	bz_node_let_go(node);
	node->op = BZ_OP_COPY;
	node->result_count = node->operand_count = 1;
	node->operands = bz_new(graph->arena, struct bz_use);
	node->operands->node = node;
	bz_use_set(node->operands, value);
}

void bz_sink_stores(struct bz_graph *graph, const struct bz_node *last)
{
	bool more = last;

	for (struct bz_node *node = graph->body.first, *next; more; node = next) {
		next = node->next;
		more = node != last;
		if (node->op != BZ_OP_STORE)
			continue;
		bz_value_replace(node->results, bz_operand(node, 1));
		bz_node_move(node, &graph->body, NULL);
	}
}

size_t bz_count_executed(const struct bz_block *block, size_t limit)
{
	size_t count = 0;

	for (const struct bz_node *node = block->first; node && count < limit; node = node->next) {
		count += bz_is_executed(node);
		bz_vec_each(inner, &node->blocks)
			count += bz_count_executed(*inner, limit - count);
	}
	return count;
}

bool bz_block_has(const struct bz_block *block, enum bz_op op)
{
	bz_each_node(node, block) {
		if (node->op == op)
			return true;
		bz_vec_each(inner, &node->blocks)
			if (bz_block_has(*inner, op))
				return true;
	}
	return false;
}

bool *bz_stored_inputs(const struct bz_graph *graph)
{
	bool *stored = bz_new_array(graph->arena, bool, graph->value_count);

	bz_each_node(node, &graph->body)
		if (node->op == BZ_OP_STORE)
			stored[bz_operand(node, 0)->id] = true;
	return stored;
}

bool bz_stores_whole(const struct bz_node *store)
{
	for (int axis = 0; axis < store->results->shape.rank; axis++)
		if (!bz_expr_is(store->attributes.starts[axis], 0) ||
		    store->attributes.steps[axis] != 1)
			return false;
	return bz_shape_equal(&store->results->shape, &bz_operand(store, 0)->shape);
}

void bz_shape_append(struct bz_shape *shape, const struct bz_expr *size)
{
	if (shape->rank == BRAZE_MAX_RANK)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "a tensor has more than %d axes", BRAZE_MAX_RANK);
	shape->dims[shape->rank++] = size;
}

bool bz_shape_equal(const struct bz_shape *a, const struct bz_shape *b)
{
	if (a->rank != b->rank)
		return false;
	for (int axis = 0; axis < a->rank; axis++)
		if (a->dims[axis] != b->dims[axis])
			return false;
	return true;
}

const struct bz_expr *bz_shape_elements(struct bz_exprs *pool, const struct bz_shape *shape)
{
	const struct bz_expr *product = bz_expr_int(pool, 1);

	for (int axis = 0; axis < shape->rank; axis++)
		product = bz_expr_mul(product, shape->dims[axis]);
	return product;
}

const struct bz_expr *bz_value_bytes(struct bz_exprs *pool, const struct bz_value *value)
{
	return bz_expr_scale(bz_shape_elements(pool, &value->shape),
			     (int64_t)bz_dtypes[value->dtype].size);
}

const char *bz_shape_string(struct bz_arena *arena, const struct bz_shape *shape)
{
	struct bz_text text = { .arena = arena };

	bz_text_printf(&text, "[");
	for (int axis = 0; axis < shape->rank; axis++) {
		if (axis)
			bz_text_printf(&text, ", ");
		bz_expr_print(&text, shape->dims[axis]);
	}
	bz_text_printf(&text, "]");
	return bz_text_string(&text);
}
