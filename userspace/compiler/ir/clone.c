// SPDX-License-Identifier: MIT
#include "compiler/ir/clone.h"

#include "compiler/ir/control.h"

static struct bz_arena *arena_of(const struct bz_cloner *c)
{
	return c->builder.graph->arena;
}

void bz_clone_as(struct bz_cloner *c, const struct bz_value *value, struct bz_value *copy)
{
	*bz_map_slot(arena_of(c), &c->values, &value->id, sizeof(value->id)) = copy;
}

void bz_clone_symbol_as(struct bz_cloner *c, const struct bz_atom *symbol,
			const struct bz_expr *size)
{
	*bz_map_slot(arena_of(c), &c->sizes, &symbol->id, sizeof(symbol->id)) = (void *)size;
}

struct bz_value *bz_copy_of(const struct bz_cloner *c, const struct bz_value *value)
{
	return bz_map_get(&c->values, &value->id, sizeof(value->id));
}

struct bz_value *bz_clone_value(const struct bz_cloner *c, struct bz_value *value)
{
	return bz_copy_of(c, value) ?: value;
}

static const struct bz_expr *import_symbol(struct bz_cloner *c, const struct bz_atom *symbol)
{
	const struct bz_expr *copy = bz_graph_symbol(c->builder.graph, symbol->name);

	bz_expr_atom(copy)->range = symbol->range;
	bz_vec_push(arena_of(c), &c->imported, symbol);
	return copy;
}

static const struct bz_expr *clone_expr(struct bz_cloner *c, const struct bz_expr *e);

static const struct bz_expr *clone_atom(struct bz_cloner *c, struct bz_exprs *from,
					struct bz_atom *atom)
{
	const struct bz_expr *copy = bz_map_get(&c->sizes, &atom->id, sizeof(atom->id)), *left,
			     *right;

	if (copy)
		return copy;
	if (atom->kind == BZ_ATOM_SYMBOL) {
		copy = from == &c->builder.graph->exprs ? bz_expr_of_atom(from, atom) :
							  import_symbol(c, atom);
	} else {
		left = clone_expr(c, atom->left);
		right = clone_expr(c, atom->right);
		copy = bz_size_functions[atom->kind].build(left, right);
	}
	bz_clone_symbol_as(c, atom, copy);
	return copy;
}

static const struct bz_expr *clone_expr(struct bz_cloner *c, const struct bz_expr *e)
{
	struct bz_exprs *pool = &c->builder.graph->exprs;
	const struct bz_expr *sum;

	if (!e || (e->pool == pool && !c->sizes.count))
		return e;
	sum = bz_expr_int(pool, 0);
	for (size_t i = 0; i < e->term_count; i++) {
		const struct bz_expr *product = bz_expr_int(pool, e->terms[i].coefficient);

		for (int64_t j = 0; j < e->terms[i].degree; j++)
			product = bz_expr_mul(product,
					      clone_atom(c, e->pool, e->terms[i].factors[j]));
		sum = bz_expr_add(sum, product);
	}
	return sum;
}

struct bz_shape bz_clone_shape(struct bz_cloner *c, const struct bz_shape *shape)
{
	struct bz_shape copy = { .rank = shape->rank };

	for (int axis = 0; axis < shape->rank; axis++)
		copy.dims[axis] = clone_expr(c, shape->dims[axis]);
	return copy;
}

void bz_clone_guard(struct bz_cloner *c, const struct bz_guard *guard)
{
	struct bz_guard copy = *guard;

	copy.left = clone_expr(c, guard->left);
	copy.right = clone_expr(c, guard->right);
	/* The symbol came with the range that this very guard gave it, which must not prove it. */
	if (guard->left->pool != copy.left->pool && bz_expr_is_symbol(copy.left) &&
	    bz_expr_constant(copy.right, &(int64_t){ 0 }))
		bz_expr_atom(copy.left)->range.high = BZ_MAX_SIZE;
	bz_graph_require(c->builder.graph, c->builder.block, copy);
}

static struct bz_attributes clone_attributes(struct bz_cloner *c, const struct bz_node *node,
					     const struct bz_shape *shape)
{
	struct bz_attributes attributes = node->attributes;
	const struct bz_expr **sizes;
	int64_t count = 0;

	for (int axis = 0; axis < BRAZE_MAX_RANK; axis++)
		attributes.starts[axis] = clone_expr(c, attributes.starts[axis]);
	if (node->op != BZ_OP_SIZES)
		return attributes;
	bz_expr_constant(bz_shape_elements(&c->builder.graph->exprs, shape), &count);
	attributes.sizes = sizes = bz_new_array(arena_of(c), const struct bz_expr *, (size_t)count);
	for (int64_t i = 0; i < count; i++)
		sizes[i] = clone_expr(c, node->attributes.sizes[i]);
	return attributes;
}

static struct bz_block *clone_inner(struct bz_cloner *c, const struct bz_block *block)
{
	struct bz_builder outer = c->builder, inner = bz_builder_inside(&outer);

	c->builder = inner;
	bz_clone_block(c, block);
	c->builder = outer;
	return inner.block;
}

static void clone_order(struct bz_cloner *c, struct bz_node *copy, const struct bz_node *node)
{
	bz_vec_each(at, &node->after) {
		const struct bz_value *earlier = bz_copy_of(c, (*at)->results);

		if (earlier ? earlier->node != NULL : !c->crosses_graphs)
			bz_vec_push(arena_of(c), &copy->after, earlier ? earlier->node : *at);
	}
}

struct bz_node *bz_clone_node(struct bz_cloner *c, const struct bz_node *node)
{
	struct bz_value **operands =
		bz_new_array(arena_of(c), struct bz_value *, node->operand_count);
	struct bz_block **blocks = bz_new_array(arena_of(c), struct bz_block *, node->blocks.count);
	struct bz_type *types = bz_new_array(arena_of(c), struct bz_type, node->result_count);
	struct bz_attributes attributes;
	struct bz_node *copy;

	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = bz_clone_value(c, bz_operand(node, i));
	for (size_t i = 0; i < node->blocks.count; i++)
		blocks[i] = clone_inner(c, node->blocks.items[i]);
	for (size_t i = 0; i < node->result_count; i++)
		types[i] = (struct bz_type){ node->results[i].dtype,
					     bz_clone_shape(c, &node->results[i].shape) };
	attributes = clone_attributes(c, node, &types->shape);
	c->builder.origin = node->origin;
	copy = bz_build_node(&c->builder, &(struct bz_blueprint){ node->op, &attributes, operands,
								  node->operand_count, blocks,
								  node->blocks.count, types,
								  node->result_count });
	clone_order(c, copy, node);
	for (size_t i = 0; i < node->result_count; i++) {
		copy->results[i].placement = node->results[i].placement;
		bz_clone_as(c, &node->results[i], &copy->results[i]);
	}
	return copy;
}

void bz_clone_contents(struct bz_cloner *c, const struct bz_block *block)
{
	bz_vec_each(guard, &block->guards)
		bz_clone_guard(c, guard);
	bz_each_node(node, block)
		bz_clone_node(c, node);
}

void bz_clone_block(struct bz_cloner *c, const struct bz_block *block)
{
	struct bz_graph *graph = c->builder.graph;

	bz_vec_each(parameter, &block->parameters) {
		struct bz_shape shape = bz_clone_shape(c, &(*parameter)->shape);
		struct bz_value *copy = bz_block_add_parameter(graph, c->builder.block,
							       (*parameter)->dtype, &shape);

		copy->placement = (*parameter)->placement;
		bz_clone_as(c, *parameter, copy);
	}
	bz_clone_contents(c, block);
	bz_vec_each(result, &block->results)
		bz_block_add_result(graph, c->builder.block, bz_clone_value(c, (*result)->value));
}

struct bz_cloner bz_clone_graph_begin(const struct bz_graph *graph)
{
	return (struct bz_cloner){ bz_builder_at_end(bz_graph_new(graph->arena)),
				   .crosses_graphs = true };
}

struct bz_graph *bz_clone_graph_end(struct bz_cloner *c, const struct bz_graph *graph)
{
	struct bz_graph *copy = c->builder.graph;

	bz_clone_block(c, &graph->body);
	bz_vec_each(input, &graph->inputs)
		bz_vec_push(copy->arena, &copy->inputs, *input);
	bz_vec_each(input, &copy->inputs)
		input->size = clone_expr(c, input->size);
	bz_vec_each(kept, &graph->kept)
		bz_vec_push(copy->arena, &copy->kept, *kept);
	bz_vec_each(kept, &copy->kept)
		kept->added = clone_expr(c, kept->added);
	copy->outputs = graph->outputs;
	copy->input_names = graph->input_names;
	copy->output_names = graph->output_names;
	copy->mappings = graph->mappings;
	copy->cache_count = graph->cache_count;
	copy->maps_segments = graph->maps_segments;
	copy->smallest_region = graph->smallest_region;
	copy->source_node_count = graph->source_node_count;
	return copy;
}
