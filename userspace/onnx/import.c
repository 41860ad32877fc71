// SPDX-License-Identifier: MIT
/* Walks an ONNX graph: declares its inputs, lowers its nodes in order and names its outputs. */
#include "onnx/import.h"

#include <inttypes.h>
#include <string.h>

#include "graph/fold.h"
#include "onnx/operators.h"

#define LFS_POINTER "version https://git-lfs"

/* Writers put fields in order, so a model begins with the tag of its ir_version. */
#define IR_VERSION_TAG 0x08

/* From this IR version on, the caller may override an initializer that is also an input. */
#define IR_VERSION_WITH_DEFAULTS 4

/* What a name stands for. An initializer is read on first use. */
struct definition {
	struct bz_value *value;
	const struct bz_span *initializer;
};

struct importer {
	struct bz_arena *arena;
	struct bz_span file;
	struct bz_graph *graph;
	struct bz_builder builder;
	struct bz_onnx_model model;
	struct bz_map definitions;

	/* What the step under way works on. */
	const struct bz_onnx_node *node;
	struct bz_onnx_value_info info;
	const struct bz_span *initializer;
	struct bz_onnx_tensor tensor;
};

static struct definition *find(struct importer *im, const char *name)
{
	return bz_map_get(&im->definitions, name, strlen(name));
}

static struct definition *define(struct importer *im, const char *name)
{
	void **slot = bz_map_slot(im->arena, &im->definitions, name, strlen(name));

	if (*slot)
		bz_raise(BRAZE_ERROR_MODEL, "'%s' is defined twice", name);
	return *slot = bz_new(im->arena, struct definition);
}

static void read_tensor(void *context)
{
	struct importer *im = context;

	im->tensor = bz_onnx_read_tensor(im->graph, *im->initializer);
}

static struct bz_onnx_tensor read_initializer(struct importer *im, const char *name)
{
	im->initializer = find(im, name)->initializer;
	bz_raise_if(bz_error_wrap(bz_try(read_tensor, im), "initializer '%s'", name));
	return im->tensor;
}

static struct bz_value *value_named(struct importer *im, const char *name)
{
	struct definition *definition = find(im, name);

	if (!definition)
		bz_raise(BRAZE_ERROR_MODEL, "'%s' is no input, initializer or earlier result",
			 name);
	if (!definition->value) {
		struct bz_onnx_tensor tensor = read_initializer(im, name);
		struct bz_builder builder = im->builder;

		builder.origin = name;
		definition->value =
			bz_build_constant(&builder, tensor.dtype, &tensor.shape, tensor.data);
	}
	return definition->value;
}

static struct bz_shape declared_shape(struct importer *im, const struct bz_onnx_value_info *info)
{
	struct bz_shape shape = { 0 };

	if (!info->has_shape)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the number of axes is not declared");
	bz_vec_each(dimension, &info->dims) {
		const char *name = dimension->name;

		if (dimension->size > BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_MODEL, "an axis cannot have size %" PRId64,
				 dimension->size);
		if (dimension->size >= 0) {
			bz_shape_append(&shape, bz_expr_int(&im->graph->exprs, dimension->size));
			continue;
		}
		if (!*name || !strcmp(name, "?"))
			name = bz_format(im->arena, "%s[%d]", info->name, shape.rank);
		bz_shape_append(&shape, bz_graph_symbol(im->graph, name));
	}
	return shape;
}

static void declare_input(void *context)
{
	struct importer *im = context;
	const char *name = im->info.name;
	struct definition *definition = find(im, name);
	struct bz_onnx_tensor tensor = { 0 };

	if (definition && definition->initializer) {
		if (im->model.ir_version < IR_VERSION_WITH_DEFAULTS)
			return;
		tensor = read_initializer(im, name);
	} else {
		if (!im->info.element_type)
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "only tensors are supported");
		definition = define(im, name);
		tensor.dtype = bz_onnx_dtype(im->info.element_type);
		tensor.shape = declared_shape(im, &im->info);
	}
	definition->value = bz_graph_add_input(im->graph, name, tensor.dtype, &tensor.shape);
	im->graph->inputs.items[im->graph->inputs.count - 1].fallback = tensor.data;
}

static void declare_output(void *context)
{
	struct importer *im = context;
	struct bz_value *value = value_named(im, im->info.name);

	if (im->info.element_type && bz_onnx_dtype(im->info.element_type) != value->dtype)
		bz_raise(BRAZE_ERROR_MODEL, "it is declared as %s, but computed as %s",
			 bz_dtypes[bz_onnx_dtype(im->info.element_type)].name,
			 bz_dtypes[value->dtype].name);
	bz_graph_add_output(im->graph, im->info.name, value);
}

static void bind_inputs(struct importer *im, const struct bz_onnx_operator *entry,
			struct bz_onnx_call *call)
{
	bool variadic = entry->most_inputs == BZ_VARIADIC;
	size_t required = entry->required_inputs;

	if (variadic)
		required = BZ_MAX(required, call->input_count);
	else if (call->input_count > (size_t)entry->most_inputs)
		bz_raise(BRAZE_ERROR_MODEL, "it takes at most %d inputs, but has %zu",
			 entry->most_inputs, call->input_count);

	for (size_t i = 0; i < call->input_count; i++)
		if (*call->node->inputs.items[i])
			call->inputs[i] = value_named(im, call->node->inputs.items[i]);
	for (size_t i = 0; i < required; i++)
		if (!call->inputs[i])
			bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", i);
}

static struct bz_value *lower_widened(const struct bz_onnx_operator *entry,
				      struct bz_onnx_call *call)
{
	enum braze_dtype dtype = call->inputs[0]->dtype;

	for (size_t i = 0; i < call->input_count; i++)
		if (call->inputs[i])
			call->inputs[i] = bz_compose_widen(call->builder, call->inputs[i]);
	return bz_compose_cast(call->builder, entry->lower(call), dtype);
}

/* Folds what follows @last at once, so that later operators find their shapes known. */
static void fold_new_nodes(struct importer *im, struct bz_node *last, struct bz_onnx_call *call)
{
	struct bz_map replacements = { 0 };

	for (struct bz_node *node = last ? last->next : im->graph->body.first; node;
	     node = node->next) {
		struct bz_builder builder = bz_builder_before(im->graph, node);
		struct bz_value *folded = bz_fold(&builder, node);

		if (folded) {
			bz_value_replace(node->results, folded);
			*bz_map_slot(im->arena, &replacements, &node->results->id, sizeof(size_t)) =
				folded;
		}
	}
	for (size_t i = 0; i < call->output_count; i++) {
		struct bz_value *folded =
			call->outputs[i] ?
				bz_map_get(&replacements, &call->outputs[i]->id, sizeof(size_t)) :
				NULL;

		if (folded)
			call->outputs[i] = folded;
	}
}

static struct bz_value **new_values(struct importer *im, size_t count)
{
	return bz_new_array(im->arena, struct bz_value *, BZ_MAX(count, BZ_ONNX_MAX_ARITY));
}

static void lower_node(void *context)
{
	struct importer *im = context;
	const struct bz_onnx_node *node = im->node;
	const struct bz_onnx_operator *entry = bz_onnx_find_operator(node);
	struct bz_node *last = im->graph->body.last;
	struct bz_onnx_call call = {
		.builder = &im->builder,
		.node = node,
		.opset = im->model.opset,
		.variant = entry->variant,
		.inputs = new_values(im, node->inputs.count),
		.outputs = new_values(im, node->outputs.count),
		.input_count = node->inputs.count,
		.output_count = node->outputs.count,
	};

	if (!call.output_count)
		bz_raise(BRAZE_ERROR_MODEL, "it has no outputs");
	bind_inputs(im, entry, &call);
	call.outputs[0] = entry->precision == BZ_ONNX_WIDENED ? lower_widened(entry, &call) :
								entry->lower(&call);
	fold_new_nodes(im, last, &call);

	for (size_t i = 0; i < call.output_count; i++) {
		if (!*node->outputs.items[i])
			continue;
		if (!call.outputs[i])
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "output %zu is not supported", i);
		define(im, node->outputs.items[i])->value = call.outputs[i];
	}
}

static const char *origin_of(struct bz_arena *arena, const struct bz_onnx_node *node)
{
	if (*node->name)
		return node->name;
	return bz_format(arena, "%s:%s", node->op_type,
			 node->outputs.count ? node->outputs.items[0] : "");
}

static void read_model(void *context)
{
	struct importer *im = context;

	im->model = bz_onnx_read_model(im->arena, im->file);
}

static void recognise_model(struct importer *im)
{
	const char *bytes = im->file.data;
	struct braze_error *error;

	if (!im->file.size)
		bz_raise(BRAZE_ERROR_MODEL, "the file is empty");
	if (im->file.size >= strlen(LFS_POINTER) &&
	    !memcmp(bytes, LFS_POINTER, strlen(LFS_POINTER)))
		bz_raise(BRAZE_ERROR_MODEL, "this is a Git LFS pointer; run git lfs pull");

	error = bz_try(read_model, im);
	if (bytes[0] != IR_VERSION_TAG && (error || !im->model.ir_version)) {
		braze_error_free(error);
		bz_raise(BRAZE_ERROR_MODEL, "this is not an ONNX model");
	}
	bz_raise_if(error);
	if (!im->model.graph.data)
		bz_raise(BRAZE_ERROR_MODEL, "the file is truncated or not ONNX: it has no graph");
}

static void check_opset(int64_t opset)
{
	if (!opset)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the file is truncated or damaged: it imports no opset");
	if (opset < BZ_ONNX_OLDEST_OPSET || opset > BZ_ONNX_NEWEST_OPSET)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "opset %" PRId64 " is not supported; braze reads opsets %d to %d", opset,
			 BZ_ONNX_OLDEST_OPSET, BZ_ONNX_NEWEST_OPSET);
}

struct bz_graph *bz_onnx_import(struct bz_arena *arena, struct bz_span file)
{
	struct importer im = { .arena = arena, .file = file, .graph = bz_graph_new(arena) };
	struct bz_onnx_graph source;

	recognise_model(&im);
	source = bz_onnx_read_graph(arena, im.model.graph);
	bz_onnx_check_operators(arena, &source);
	check_opset(im.model.opset);
	if (source.has_sparse_initializers)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "sparse initializers are not supported");
	if (!source.outputs.count)
		bz_raise(BRAZE_ERROR_MODEL, "the graph has no outputs");

	im.builder = bz_builder_at_end(im.graph);
	im.graph->source_node_count = source.nodes.count;
	bz_vec_push(arena, &im.graph->mappings, file);

	bz_vec_each(span, &source.initializers)
		define(&im, bz_onnx_read_tensor_name(arena, *span))->initializer = span;
	bz_vec_each(span, &source.inputs) {
		im.info = bz_onnx_read_value_info(arena, *span);
		bz_raise_if(bz_error_wrap(bz_try(declare_input, &im), "input '%s'", im.info.name));
	}
	bz_vec_each(node, &source.nodes) {
		im.node = node;
		im.builder.origin = origin_of(arena, node);
		bz_raise_if(bz_error_wrap(bz_try(lower_node, &im), "%s node '%s'", node->op_type,
					  im.builder.origin));
	}
	bz_vec_each(span, &source.outputs) {
		im.info = bz_onnx_read_value_info(arena, *span);
		bz_raise_if(
			bz_error_wrap(bz_try(declare_output, &im), "output '%s'", im.info.name));
	}
	return im.graph;
}
