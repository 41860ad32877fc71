// SPDX-License-Identifier: MIT
#include "compiler/assemble/stage.h"

#include "compiler/compose/compose.h"
#include "compiler/fusion/rules.h"
#include "compiler/passes/passes.h"

bool bz_is_free(const struct bz_node *node)
{
	return node && !node->after.count &&
	       (bz_is_view(node) || bz_ops[node->op].kind == BZ_KIND_SOURCE);
}

struct bz_stage_builder *bz_stage_begin(const struct bz_graph *whole)
{
	struct bz_stage_builder *stage = bz_new(whole->arena, struct bz_stage_builder);

	stage->cloner.builder = bz_builder_at_end(bz_graph_new(whole->arena));
	stage->cloner.crosses_graphs = true;
	return stage;
}

/* An input's sizes can only be numbers and names, so a reshape restores any others. */
static struct bz_value *add_input(struct bz_stage_builder *stage, struct bz_value *value)
{
	struct bz_builder *b = &stage->cloner.builder;
	struct bz_shape shape = bz_clone_shape(&stage->cloner, &value->shape), plain = shape;
	const char *name = bz_format(b->graph->arena, "%%%zu", value->id);

	for (int axis = 0; axis < shape.rank; axis++)
		if (!bz_is_input_size(shape.dims[axis]))
			plain.dims[axis] = bz_graph_symbol(
				b->graph, bz_format(b->graph->arena, "axis %d of %s", axis, name));
	bz_vec_push(b->graph->arena, &stage->inputs, value);
	b->origin = NULL;
	return bz_compose_reshape(b, bz_graph_add_input(b->graph, name, value->dtype, &plain),
				  &shape);
}

struct bz_value *bz_stage_value(struct bz_stage_builder *stage, struct bz_value *value)
{
	struct bz_cloner *cloner = &stage->cloner;
	BZ_VEC(const struct bz_node *) chain = { 0 };
	struct bz_value *base = value;

	while (base && !bz_copy_of(cloner, base) && bz_is_free(base->node)) {
		bz_vec_push(cloner->builder.graph->arena, &chain, base->node);
		base = base->node->operand_count ? bz_operand(base->node, 0) : NULL;
	}
	if (base && !bz_copy_of(cloner, base))
		bz_clone_as(cloner, base, add_input(stage, base));
	while (chain.count)
		bz_clone_node(cloner, chain.items[--chain.count]);
	return bz_copy_of(cloner, value);
}

void bz_stage_add(struct bz_stage_builder *stage, const struct bz_node *node)
{
	for (size_t i = 0; i < node->operand_count; i++)
		bz_stage_value(stage, bz_operand(node, i));
	bz_vec_each(earlier, &node->after)
		if ((*earlier)->op == BZ_OP_CONSTANT)
			bz_stage_value(stage, (*earlier)->results);
	bz_clone_node(&stage->cloner, node);
}

void bz_stage_export(struct bz_stage_builder *stage, struct bz_value *own, uint32_t slot)
{
	struct bz_graph *graph = stage->cloner.builder.graph;

	bz_graph_add_output(graph, bz_format(graph->arena, "result %zu", graph->outputs.count),
			    own);
	bz_vec_push(graph->arena, &stage->output_slots, slot);
}

struct bz_graph *bz_stage_finish(struct bz_stage_builder *stage)
{
	struct bz_builder *b = &stage->cloner.builder;
	struct bz_graph *graph = b->graph;

	bz_vec_each(symbol, &stage->cloner.imported)
		bz_graph_add_size(graph, bz_format(graph->arena, "size %s", (*symbol)->name),
				  bz_graph_symbol(graph, (*symbol)->name));
	/* A stage may be there for its guards alone, and a job needs a command. */
	if (!graph->outputs.count)
		bz_graph_add_output(graph, "nothing",
				    bz_compose_splat(b, BRAZE_BOOL, &(struct bz_shape){ 0 },
						     (union bz_scalar){ 0 }));
	bz_pass_isolate_outputs(graph);
	return graph;
}
