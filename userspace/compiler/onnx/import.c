// SPDX-License-Identifier: MIT
/* A model as a whole: recognises it, and imports it until it has the pins that it needs. */
#include "compiler/onnx/import.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/ir/broadcast.h"
#include "compiler/onnx/interface.h"
#include "compiler/onnx/metadata.h"
#include "compiler/onnx/operators.h"

#define LFS_POINTER "version https://git-lfs"

/* Writers put fields in order, so a model begins with the tag of its ir_version. */
#define IR_VERSION_TAG 0x08

/* It holds one attempt at importing, which ends when it finds that it needs another pin. */
struct attempt {
	struct bz_onnx_importer importer;
	struct bz_onnx_scope scope;
	struct bz_graph *graph;
	struct bz_onnx_graph source;
};

static void read_model(void *context)
{
	struct attempt *a = context;

	a->importer.model = bz_onnx_read_model(a->graph->arena, a->importer.source->file);
}

static void recognise_model(struct attempt *a)
{
	struct bz_span file = a->importer.source->file;
	const char *bytes = file.data;
	struct braze_error *error;

	if (!file.size)
		bz_raise(BRAZE_ERROR_MODEL, "the file is empty");
	if (file.size >= strlen(LFS_POINTER) && !memcmp(bytes, LFS_POINTER, strlen(LFS_POINTER)))
		bz_raise(BRAZE_ERROR_MODEL, "this is a Git LFS pointer; run git lfs pull");

	error = bz_try(read_model, a);
	if (bytes[0] != IR_VERSION_TAG && (error || !a->importer.model.ir_version)) {
		braze_error_free(error);
		bz_raise(BRAZE_ERROR_MODEL, "this is not an ONNX model");
	}
	bz_raise_if(error);
	if (!a->importer.model.graph.data)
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

static void name_tables(struct attempt *a)
{
	bz_vec_each(guard, &a->graph->body.guards) {
		const struct bz_expr *limit[] = { guard->left, guard->right };
		const char *table = bz_map_get(&a->importer.tables, limit, sizeof(limit));

		if (table && guard->relation == BZ_AT_MOST)
			guard->origin = bz_format(a->graph->arena, "%s, which reads the table %s,",
						  guard->origin, table);
	}
}

static void read_external_data(struct attempt *a, const bz_onnx_tensors *tensors)
{
	struct bz_onnx_source *source = a->importer.source;

	if (!source->external) {
		source->external = bz_onnx_external_data_new(source->lasting, source->path);
		bz_onnx_add_external(source->external, &source->beside);
		bz_vec_each(span, tensors) {
			const char *location = bz_onnx_read_tensor_location(a->graph->arena, *span);

			if (location)
				bz_onnx_read_external(source->external, location);
		}
	}
	a->importer.files = (struct bz_onnx_files){ a->graph, .data = source->external };
}

static void import(void *context)
{
	struct attempt *a = context;
	struct bz_arena *arena = a->graph->arena;
	bz_onnx_tensors tensors;

	recognise_model(a);
	a->source = bz_onnx_read_graph(arena, a->importer.model.graph);
	tensors = bz_onnx_survey(arena, &a->importer.model, &a->source);
	check_opset(a->importer.model.opset);
	if (!a->source.outputs.count)
		bz_raise(BRAZE_ERROR_MODEL, "the graph has no outputs");
	if (!a->importer.source->external)
		bz_onnx_read_metadata(a->importer.source);
	read_external_data(a, &tensors);

	a->scope = (struct bz_onnx_scope){ &a->importer, .builder = bz_builder_at_end(a->graph),
					   .opset = a->importer.model.opset };
	a->graph->source_node_count = a->source.nodes.count;
	bz_vec_push(arena, &a->graph->mappings, a->importer.source->file);

	bz_onnx_define_initializers(&a->scope, &a->source);
	bz_onnx_declare_inputs(&a->scope, &a->source);
	bz_onnx_lower_nodes(&a->scope, &a->source);
	name_tables(a);
	bz_onnx_declare_outputs(&a->scope, &a->source);
}

static void describe_interface(void *context)
{
	struct attempt *a = context;

	bz_onnx_describe_ports(&a->scope, &a->source);
}

static struct bz_graph *resolve_broadcasts(struct bz_onnx_source *source, struct bz_graph *graph)
{
	struct bz_graph *resolved =
		source->mode == BZ_IMPORT_OPTIMISTIC ? bz_resolve_guarded_broadcasts(graph) : graph;

	source->has_assumptions |= resolved != graph;
	return resolved;
}

struct bz_graph *bz_onnx_import(struct bz_arena *arena, struct bz_onnx_source *source)
{
	for (;;) {
		struct attempt a = { .importer.source = source, .graph = bz_graph_new(arena) };
		struct braze_error *error;

		source->lacks_pin = false;
		error = bz_try(import, &a);
		if (!error)
			return resolve_broadcasts(source, a.graph);
		source->lacks_pin |= bz_error_wants_sizes(error) && source->is_specialisable;
		if (source->lacks_pin) {
			struct braze_error *worse = bz_try(describe_interface, &a);

			source->lacks_pin = !worse;
			braze_error_free(worse ? error : NULL);
			bz_raise_error(worse ?: error);
		}
		if (!a.importer.has_new_pin)
			bz_raise_error(error);
		braze_error_free(error);
	}
}
