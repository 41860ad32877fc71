// SPDX-License-Identifier: MIT
/* Evaluates a model's graph as it was before any pass, for `braze check`. */
#include "api/compiler/tools.h"
#include "api/load.h"
#include "base/file.h"
#include "compiler/compiler.h"
#include "compiler/eval/eval.h"
#include "compiler/onnx/import.h"
#include "runtime/model/variant.h"
#include "runtime/program/format.h"

struct reading {
	struct bz_arena *arena;
	const struct bz_reference_input *input;
	struct bz_reference reference;
};

/* It has a copy of the elements, which the graph may write to, or no data if it was not given. */
static struct bz_tensor given(const struct reading *r, const char *name)
{
	struct bz_tensor copy = { 0 };

	for (const struct braze_tensor *tensor = r->input->tensors;
	     tensor < r->input->tensors + r->input->count; tensor++) {
		if (strcmp(tensor->name, name) != 0)
			continue;
		copy = (struct bz_tensor){ tensor->dtype, tensor->rank,
					   .data = bz_memdup(r->arena, tensor->data,
							     bz_tensor_bytes(tensor)) };
		memcpy(copy.dims, tensor->shape, sizeof(copy.dims));
	}
	return copy;
}

static void try_reading(void *context)
{
	struct reading *r = context;
	struct bz_source source = { r->reference.onnx->file, .onnx = r->reference.onnx };

	if (bz_program_recognise(source.file))
		source = bz_stored_source(r->input->model, r->arena);
	r->reference.graph = bz_read_graph(r->arena, &source);
}

static void read_graph(struct reading *r)
{
	struct bz_onnx_source *onnx = r->reference.onnx = bz_new(r->arena, struct bz_onnx_source);
	struct braze_error *error = NULL;
	size_t known;

	*onnx = (struct bz_onnx_source){ bz_read_file(r->arena, r->input->path), r->input->path,
					 .lasting = r->arena };
	for (size_t i = 0; i < r->input->size_count; i++)
		bz_vec_push(r->arena, &onnx->sizes, r->input->sizes[i]);
	do {
		braze_error_free(error);
		bz_vec_each(pin, &onnx->pins)
			pin->tensor = given(r, pin->name);
		known = onnx->pins.count;
		error = bz_try(try_reading, r);
	} while (onnx->pins.count > known);
	bz_raise_if(error);
}

static bool same_origin(const struct bz_node *a, const struct bz_node *b)
{
	return a && a->origin && !strcmp(a->origin, b->origin);
}

/* Adds an output for each value that leaves a node of the source model. */
static void tap_nodes(struct bz_graph *graph)
{
	bz_each_node(node, &graph->body) {
		for (size_t i = 0; node->op != BZ_OP_CONSTANT && i < node->result_count; i++) {
			bool leaves = false;

			bz_each_use(use, &node->results[i])
				leaves |= !node->origin || !same_origin(use->node, node);
			if (leaves)
				bz_graph_add_output(
					graph,
					bz_format(graph->arena, "\t%zu", graph->outputs.count),
					&node->results[i]);
		}
	}
}

struct bz_reference bz_tool_evaluate(struct bz_arena *arena, const struct bz_reference_input *input)
{
	struct reading r = { arena, .input = input };
	struct bz_reference *reference = &r.reference;
	struct bz_tensor *inputs, *results;
	struct bz_graph *graph;

	read_graph(&r);
	graph = reference->graph;
	if (graph->cache_count)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"the graph keeps its caches in place; check the file that it was made from");
	tap_nodes(graph);
	inputs = bz_new_array(arena, struct bz_tensor, graph->inputs.count);
	for (size_t i = 0; i < graph->inputs.count; i++)
		inputs[i] = given(&r, graph->inputs.items[i].name);
	results = bz_new_array(arena, struct bz_tensor, graph->outputs.count);
	bz_graph_evaluate(arena, graph, inputs, results);

	reference->count = graph->outputs.count;
	reference->tensors = bz_new_array(arena, struct braze_tensor, reference->count);
	reference->nodes = bz_new_array(arena, const char *, reference->count);
	for (size_t i = 0; i < reference->count; i++) {
		const struct bz_node *node = graph->body.results.items[i]->value->node;

		reference->tensors[i] =
			(struct braze_tensor){ graph->outputs.items[i], (void *)results[i].data,
					       results[i].dtype, .rank = results[i].rank };
		memcpy(reference->tensors[i].shape, results[i].dims, sizeof(results[i].dims));
		reference->nodes[i] = node ? node->origin ?: bz_ops[node->op].name : "an input";
	}
	return *reference;
}

bool bz_tool_is_built_in(const struct bz_reference *reference, const char *name)
{
	return bz_onnx_find_pin(reference->onnx, name);
}

struct braze_error *bz_tool_compile_reference(const struct bz_reference *reference,
					      const struct braze_options *options,
					      struct braze_model **model)
{
	return bz_model_from_graph(reference->graph, options, model);
}
