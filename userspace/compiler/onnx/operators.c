// SPDX-License-Identifier: MIT
#include "compiler/onnx/operators.h"

#include <string.h>

/* This is more operators than ONNX has, so only a damaged file's list is cut short. */
#define MAX_LISTED 256

const struct bz_onnx_family bz_onnx_families[] = {
	{ "Constants and shapes", bz_onnx_sources },
	{ "Arithmetic, logic and casts", bz_onnx_elementwise },
	{ "Mathematical functions", bz_onnx_functions },
	{ "Activations", bz_onnx_activations },
	{ "Layout", bz_onnx_layouts },
	{ "Reading by index", bz_onnx_indexing },
	{ "Writing by index", bz_onnx_scatters },
	{ "Ordering and selecting", bz_onnx_orders },
	{ "Reductions", bz_onnx_reductions },
	{ "Normalisation", bz_onnx_normalisations },
	{ "Matrix products", bz_onnx_matmuls },
	{ "Convolution and pooling", bz_onnx_windows },
	{ "Resizing and sampling", bz_onnx_sampling },
	{ "Recurrent layers", bz_onnx_recurrent },
	{ "Attention", bz_onnx_attention },
	{ "Quantisation", bz_onnx_quantised },
	{ "Packing", bz_onnx_packing },
	{ "Losses", bz_onnx_losses },
	{ "Signals", bz_onnx_signals },
	{ "Random numbers", bz_onnx_random },
	{ "Control flow", bz_onnx_control },
	{ "Sequences and optionals", bz_onnx_containers },
	{ "Retired from ONNX", bz_onnx_retired },
	{ "Transformer layers of ONNX Runtime", bz_onnx_transformer_layers },
	{ "Other fused layers of ONNX Runtime", bz_onnx_fused_layers },
	{ "Quantised layers of ONNX Runtime", bz_onnx_qlinear },
	{ 0 },
};

static bool names(const char *name, const struct bz_onnx_node *node)
{
	size_t length = strlen(node->domain);

	if (!length)
		return !strcmp(name, node->op_type);
	return !strncmp(name, node->domain, length) && name[length] == '.' &&
	       !strcmp(name + length + 1, node->op_type);
}

const struct bz_onnx_operator *bz_onnx_find_operator(const struct bz_onnx_node *node)
{
	for (const struct bz_onnx_family *family = bz_onnx_families; family->title; family++)
		for (const struct bz_onnx_operator *entry = family->operators; entry->name; entry++)
			if (names(entry->name, node))
				return entry;
	return NULL;
}

struct bz_value *bz_onnx_apply(const struct bz_onnx_call *call, const char *name,
			       const bz_onnx_attributes *attributes, struct bz_value *const *inputs,
			       size_t count)
{
	struct bz_value *operands[BZ_ONNX_MAX_ARITY] = { 0 }, *results[BZ_ONNX_MAX_ARITY] = { 0 };
	struct bz_onnx_node node = { .op_type = name,
				     .domain = "",
				     .attributes =
					     attributes ? *attributes : call->node->attributes };
	const struct bz_onnx_operator *entry = bz_onnx_find_operator(&node);
	struct bz_onnx_call step = { call->builder,   call->scope, &node,   BZ_ONNX_NEWEST_OPSET,
				     entry->selector, operands,	   results, .input_count = count };

	for (size_t i = 0; i < count; i++) {
		operands[i] = inputs[i];
		bz_vec_push(call->builder->graph->arena, &node.inputs,
			    i < call->input_count ? call->node->inputs.items[i] : "");
	}
	return entry->lower(&step);
}

struct lack {
	const char *name;
	size_t count;
};

struct census {
	struct bz_arena *arena;
	const struct bz_onnx_model *model;
	struct bz_map by_name, called;
	bz_onnx_tensors tensors;
	BZ_VEC(struct lack *) lacks; /* They are in order of appearance. */
};

static void count_lack(struct census *census, const struct bz_onnx_node *node)
{
	const char *name = bz_format(census->arena, "%s%s%s", node->domain,
				     *node->domain ? "." : "", node->op_type);
	struct lack **lack =
		(struct lack **)bz_map_slot(census->arena, &census->by_name, name, strlen(name));

	if (!*lack) {
		*lack = bz_new(census->arena, struct lack);
		(*lack)->name = name;
		bz_vec_push(census->arena, &census->lacks, *lack);
	}
	(*lack)->count++;
}

static void list_sparse_tensor(struct census *census, struct bz_span span)
{
	struct bz_onnx_sparse_parts parts = bz_onnx_read_sparse_parts(span);

	bz_vec_push(census->arena, &census->tensors, parts.values);
	bz_vec_push(census->arena, &census->tensors, parts.indices);
}

static void list_tensors(struct census *census, const struct bz_onnx_node *node)
{
	bz_vec_each(attribute, &node->attributes) {
		if (attribute->type == BZ_ONNX_TENSOR)
			bz_vec_push(census->arena, &census->tensors, attribute->bytes);
		else if (attribute->type == BZ_ONNX_SPARSE_TENSOR)
			list_sparse_tensor(census, attribute->bytes);
	}
}

static size_t survey(struct census *census, const struct bz_onnx_graph *graph, int depth);

/* A function that calls itself is never done with, and so gets too deep. */
static size_t survey_node(struct census *census, const struct bz_onnx_node *node, int depth)
{
	const struct bz_onnx_function *function;
	void **size;

	list_tensors(census, node);
	if (bz_onnx_find_operator(node))
		return 1;
	function = bz_onnx_find_function(census->arena, census->model, node);
	if (!function) {
		count_lack(census, node);
		return 1;
	}
	size = bz_map_slot(census->arena, &census->called, &(uintptr_t){ (uintptr_t)function },
			   sizeof(uintptr_t));
	if (!*size) {
		list_tensors(census, &function->signature);
		*size = bz_memdup(census->arena,
				  &(size_t){ 1 + survey(census, &function->body, depth + 1) },
				  sizeof(size_t));
	}
	return *(size_t *)*size;
}

/* Returns how many nodes @graph stands for. Through functions, a short file can have any number. */
static size_t survey(struct census *census, const struct bz_onnx_graph *graph, int depth)
{
	size_t count = 0;

	bz_onnx_check_depth(depth);
	bz_vec_each(span, &graph->initializers)
		bz_vec_push(census->arena, &census->tensors, *span);
	bz_vec_each(span, &graph->sparse_initializers)
		list_sparse_tensor(census, *span);
	bz_vec_each(node, &graph->nodes) {
		count += survey_node(census, node, depth);
		bz_onnx_check_expansion(count);
	}
	bz_vec_each(span, &graph->subgraphs) {
		struct bz_onnx_graph subgraph = bz_onnx_read_graph(census->arena, *span);

		count += survey(census, &subgraph, depth + 1);
		bz_onnx_check_expansion(count);
	}
	return count;
}

bz_onnx_tensors bz_onnx_survey(struct bz_arena *arena, const struct bz_onnx_model *model,
			       const struct bz_onnx_graph *graph)
{
	struct census census = { .arena = arena, .model = model };
	struct bz_text list = { .arena = arena };

	survey(&census, graph, 0);
	if (!census.lacks.count)
		return census.tensors;

	for (size_t i = 0; i < BZ_MIN(census.lacks.count, MAX_LISTED); i++) {
		const struct lack *lack = census.lacks.items[i];

		bz_text_printf(&list, "%s%s (%zu node%s)", i ? ", " : "", lack->name, lack->count,
			       lack->count == 1 ? "" : "s");
	}
	if (census.lacks.count > MAX_LISTED)
		bz_text_printf(&list, " and %zu more", census.lacks.count - MAX_LISTED);
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "unsupported operator%s: %s",
		 census.lacks.count == 1 ? "" : "s", bz_text_string(&list));
}
