// SPDX-License-Identifier: MIT
/* A model as a whole: recognises it, declares its inputs and names its outputs. */
#include "compiler/onnx/import.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/eval/known.h"
#include "compiler/ir/broadcast.h"
#include "compiler/onnx/operators.h"

#define LFS_POINTER "version https://git-lfs"

/* Writers put fields in order, so a model begins with the tag of its ir_version. */
#define IR_VERSION_TAG 0x08

/* From this IR version on, the caller may override an initializer that is also an input. */
#define IR_VERSION_WITH_DEFAULTS 4

/* It holds one attempt at importing, which ends when it finds that it needs another pin. */
struct attempt {
	struct bz_onnx_importer importer;
	struct bz_onnx_scope scope;
	struct bz_graph *graph;
	struct bz_onnx_graph source;
	struct bz_onnx_value_info info; /* It describes the input or output at hand. */
	bool lists_all_initializers;
};

/* Exporters write these for any size that they have no name for, so two of them may differ. */
static bool is_placeholder(const char *name)
{
	return !*name || !strcmp(name, "?") || !strcmp(name, "None") || !strcmp(name, "-1");
}

static const struct bz_expr *symbolic_dimension(const struct attempt *a, const char *name)
{
	bz_vec_each(size, &a->importer.source->sizes)
		if (!strcmp(size->name, name))
			return bz_expr_int(&a->graph->exprs, size->size);
	return bz_graph_symbol(a->graph, name);
}

static struct bz_shape declared_shape(const struct attempt *a,
				      const struct bz_onnx_value_info *info)
{
	struct bz_graph *graph = a->graph;
	struct bz_shape shape = { 0 };

	if (!info->has_shape)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the number of axes is not declared");
	bz_vec_each(dimension, &info->dims) {
		const char *name = dimension->name;

		if (dimension->size > BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_MODEL, "an axis cannot have size %" PRId64,
				 dimension->size);
		if (dimension->size >= 0) {
			bz_shape_append(&shape, bz_expr_int(&graph->exprs, dimension->size));
			continue;
		}
		if (is_placeholder(name))
			name = bz_format(graph->arena, "%s[%d]", info->name, shape.rank);
		bz_shape_append(&shape, symbolic_dimension(a, name));
	}
	return shape;
}

static struct bz_onnx_tensor pinned_tensor(struct bz_graph *graph, const struct bz_tensor *given)
{
	struct bz_onnx_tensor tensor = { .dtype = given->dtype, .data = given->data };

	for (int i = 0; i < given->rank; i++)
		bz_shape_append(&tensor.shape, bz_expr_int(&graph->exprs, given->dims[i]));
	return tensor;
}

static struct bz_onnx_pin *pin_named(const struct bz_onnx_source *source, const char *name)
{
	bz_vec_each(pin, &source->pins)
		if (!strcmp(pin->name, name))
			return pin;
	return NULL;
}

static bool is_given(const struct bz_onnx_source *source, const char *name)
{
	bz_vec_each(given, &source->given)
		if (!strcmp(*given, name))
			return true;
	return false;
}

/* Returns whether @tensor may be a list of sizes or axes. */
static bool is_short_list(const struct bz_onnx_tensor *tensor)
{
	return tensor->dtype == BRAZE_INT64 && tensor->shape.rank <= 1 &&
	       bz_shape_is_within(&tensor->shape, 2 * (size_t)BRAZE_MAX_RANK, &(size_t){ 0 });
}

/* Some exporters list every initializer as an input, weights included, with no run in mind. */
static bool lists_all_initializers(const struct attempt *a)
{
	bool has_weights = false;
	size_t count = 0;

	bz_vec_each(span, &a->source.inputs) {
		struct bz_onnx_value_info info = bz_onnx_read_value_info(a->graph->arena, *span);

		if (bz_map_get(&a->scope.definitions, info.name, strlen(info.name))) {
			has_weights |= info.dims.count > 1;
			count++;
		}
	}
	return has_weights && count == a->source.initializers.count;
}

static bool declares_fixed_shape(const struct bz_onnx_value_info *info)
{
	bz_vec_each(dimension, &info->dims)
		if (dimension->size < 0)
			return false;
	return info->has_shape;
}

/* As an input, a list of sizes makes every shape that follows from it depend on data. */
static void pin_default_list(struct attempt *a)
{
	struct bz_onnx_source *source = a->importer.source;
	const char *name = a->info.name;

	source->is_specialisable = true;
	if (source->mode == BZ_IMPORT_EXACT)
		bz_onnx_add_pin(source, name, BZ_PIN_VALUE);
	else if (pin_named(source, name))
		return;
	else if (a->lists_all_initializers && !is_given(source, name))
		bz_onnx_add_pin(source, name, BZ_PIN_DEFAULT);
	else if (!declares_fixed_shape(&a->info))
		bz_onnx_add_pin(source, name, BZ_PIN_LENGTH);
}

static void declare_input(void *context)
{
	struct attempt *a = context;
	struct bz_onnx_source *source = a->importer.source;
	bool has_defaults = a->importer.model.ir_version >= IR_VERSION_WITH_DEFAULTS;
	const char *name = a->info.name;
	struct bz_onnx_tensor tensor = { 0 };
	const struct bz_onnx_pin *pin;
	struct bz_value *value;

	if (!bz_onnx_take_initializer(&a->scope, name, &tensor)) {
		if (!a->info.element_type)
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "only tensors are supported");
		tensor.dtype = bz_onnx_dtype(a->info.element_type);
		tensor.shape = declared_shape(a, &a->info);
	} else if (tensor.nibbles) {
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "4-bit elements are supported only in constants");
	} else if (has_defaults && is_short_list(&tensor)) {
		pin_default_list(a);
	}
	pin = pin_named(source, name);
	if (pin && pin->tensor.data && pin->tensor.dtype != tensor.dtype)
		bz_raise(BRAZE_ERROR_ARGUMENT, "expected %s, got %s", bz_dtypes[tensor.dtype].name,
			 bz_dtypes[pin->tensor.dtype].name);
	if (pin && pin->tensor.data) {
		tensor = pinned_tensor(a->graph, &pin->tensor);
		tensor.data = pin->kind == BZ_PIN_LENGTH ? NULL : tensor.data;
	}

	if (tensor.data && (!has_defaults || (pin && pin->kind != BZ_PIN_LENGTH))) {
		a->scope.builder.origin = name;
		value = bz_onnx_build_tensor(&a->scope.builder, &tensor);
	} else {
		value = bz_graph_add_input(a->graph, name, tensor.dtype, &tensor.shape);
		a->graph->inputs.items[a->graph->inputs.count - 1].fallback = tensor.data;
	}
	bz_onnx_define(&a->scope, name, value);
}

/* A new pin must not take its default value if the run has another. The caller supplies that. */
static void expect_given_values(const struct bz_onnx_source *source)
{
	bz_vec_each(pin, &source->pins)
		if (!pin->tensor.data && is_given(source, pin->name))
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "input '%s' decides the model's code",
				 pin->name);
}

static void declare_output(void *context)
{
	struct attempt *a = context;
	struct bz_value *value = bz_onnx_value_named(&a->scope, a->info.name);

	if (a->info.element_type && bz_onnx_dtype(a->info.element_type) != value->dtype)
		bz_raise(BRAZE_ERROR_MODEL, "it is declared as %s, but computed as %s",
			 bz_dtypes[bz_onnx_dtype(a->info.element_type)].name,
			 bz_dtypes[value->dtype].name);
	bz_graph_add_output(a->graph, a->info.name, value);
}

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
	read_external_data(a, &tensors);

	a->scope = (struct bz_onnx_scope){ &a->importer, .builder = bz_builder_at_end(a->graph),
					   .opset = a->importer.model.opset };
	a->graph->source_node_count = a->source.nodes.count;
	bz_vec_push(arena, &a->graph->mappings, a->importer.source->file);

	bz_onnx_define_initializers(&a->scope, &a->source);
	a->lists_all_initializers = lists_all_initializers(a);
	bz_vec_each(span, &a->source.inputs) {
		a->info = bz_onnx_read_value_info(arena, *span);
		bz_raise_if(bz_error_wrap(bz_try(declare_input, a), "input '%s'", a->info.name));
	}
	expect_given_values(a->importer.source);
	a->importer.source->is_specialisable |= a->graph->symbols.count != 0;
	bz_onnx_lower_nodes(&a->scope, &a->source);
	name_tables(a);
	bz_vec_each(span, &a->source.outputs) {
		a->info = bz_onnx_read_value_info(arena, *span);
		bz_raise_if(bz_error_wrap(bz_try(declare_output, a), "output '%s'", a->info.name));
	}
}

static struct braze_port port_of(struct bz_arena *arena, const char *name, enum braze_dtype dtype,
				 const struct bz_shape *shape)
{
	struct braze_port port = { .name = bz_strdup(arena, name),
				   .dtype = dtype,
				   .rank = shape->rank };

	for (int i = 0; i < shape->rank; i++)
		if (!bz_expr_constant(shape->dims[i], &port.dims[i].size))
			port.dims[i] = (struct braze_dim){
				-1, bz_strdup(arena, bz_expr_atom(shape->dims[i])->name)
			};
	return port;
}

static void describe_interface(void *context)
{
	const struct attempt *a = context;
	struct bz_onnx_source *source = a->importer.source;
	struct bz_graph *graph = a->graph;

	source->ports.count = 0;
	source->input_count = graph->inputs.count;
	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_value *input = graph->body.parameters.items[i];

		bz_vec_push(source->lasting, &source->ports,
			    port_of(source->lasting, graph->inputs.items[i].name, input->dtype,
				    &input->shape));
		source->ports.items[i].optional = graph->inputs.items[i].fallback;
	}
	bz_vec_each(span, &a->source.outputs) {
		struct bz_onnx_value_info info = bz_onnx_read_value_info(graph->arena, *span);
		struct bz_shape shape =
			info.has_shape ? declared_shape(a, &info) : (struct bz_shape){ 0 };
		enum braze_dtype dtype =
			info.element_type ? bz_onnx_dtype(info.element_type) : BRAZE_FLOAT32;

		bz_vec_push(source->lasting, &source->ports,
			    port_of(source->lasting, info.name, dtype, &shape));
	}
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

struct bz_onnx_pin *bz_onnx_find_pin(const struct bz_onnx_source *source, const char *name)
{
	struct bz_onnx_pin *pin = pin_named(source, name);

	return pin && pin->kind != BZ_PIN_LENGTH ? pin : NULL;
}

struct bz_onnx_pin *bz_onnx_add_pin(struct bz_onnx_source *source, const char *name,
				    enum bz_pin_kind kind)
{
	struct bz_onnx_pin *pin = pin_named(source, name);

	if (!pin) {
		bz_vec_push(source->lasting, &source->pins,
			    (struct bz_onnx_pin){ .name = bz_strdup(source->lasting, name) });
		pin = &source->pins.items[source->pins.count - 1];
	}
	pin->kind = kind;
	return pin;
}
