// SPDX-License-Identifier: MIT
#include "compiler/onnx/interface.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "compiler/eval/known.h"
#include "compiler/onnx/container.h"

/* From this IR version on, the caller may override an initializer that is also an input. */
#define IR_VERSION_WITH_DEFAULTS 4

struct interface {
	struct bz_onnx_scope *scope;
	struct bz_graph *graph;
	const struct bz_onnx_graph *source;
	struct bz_onnx_value_info info; /* It describes the input or output at hand. */
	bool lists_all_initializers;
	const char *unranked;	/* This names an input whose rank only a run can give. */
	struct bz_map listings; /* It counts how often each output has been listed. */
};

/* Exporters write these for any size that they have no name for, so two of them may differ. */
static bool is_placeholder(const char *name)
{
	return !*name || !strcmp(name, "?") || !strcmp(name, "None") || !strcmp(name, "-1");
}

static const struct bz_expr *symbolic_dimension(const struct interface *a, const char *name)
{
	bz_vec_each(size, &a->scope->importer->source->sizes)
		if (!strcmp(size->name, name))
			return bz_expr_int(&a->graph->exprs, size->size);
	return bz_graph_symbol(a->graph, name);
}

/* The axes in @own get symbols of their own, whatever the file calls them. */
static struct bz_shape declared_shape(const struct interface *a, uint32_t own)
{
	struct bz_graph *graph = a->graph;
	struct bz_shape shape = { 0 };

	bz_vec_each(dimension, &a->info.dims) {
		const char *name = dimension->name;

		if (dimension->size > BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_MODEL, "an axis cannot have size %" PRId64,
				 dimension->size);
		if (dimension->size >= 0) {
			bz_shape_append(&shape, bz_expr_int(&graph->exprs, dimension->size));
			continue;
		}
		if (is_placeholder(name) || own >> shape.rank & 1)
			name = bz_own_symbol(graph->arena, a->info.name, shape.rank);
		bz_shape_append(&shape, symbolic_dimension(a, name));
	}
	return shape;
}

static struct bz_shape open_shape(const struct interface *a, int rank)
{
	struct bz_shape shape = { 0 };

	while (shape.rank < rank)
		bz_shape_append(&shape,
				symbolic_dimension(a, bz_own_symbol(a->graph->arena, a->info.name,
								    shape.rank)));
	return shape;
}

static const struct bz_departure *departure_of(const struct bz_onnx_source *source,
					       const char *name)
{
	bz_vec_each(departure, &source->departures)
		if (!strcmp(departure->name, name))
			return departure;
	return NULL;
}

/* Returns the rank of the input at hand in the run that the import is for, or else @declared. */
static int fed_rank(struct interface *a, int declared)
{
	const struct bz_onnx_source *source = a->scope->importer->source;
	const struct bz_departure *departure = departure_of(source, a->info.name);

	if (!a->info.has_shape && !source->is_for_run)
		a->unranked = a->info.name;
	return departure ? departure->rank : declared;
}

/* As in ONNX Runtime, a scalar may be fed with any number of axes. */
static struct bz_shape input_shape(struct interface *a)
{
	const struct bz_departure *departure =
		departure_of(a->scope->importer->source, a->info.name);
	struct bz_shape shape = declared_shape(a, departure ? departure->own_axes : 0);
	int rank = fed_rank(a, shape.rank);

	if (!a->info.has_shape)
		return open_shape(a, rank);
	if (shape.rank && rank != shape.rank)
		bz_raise(BRAZE_ERROR_ARGUMENT, "expected %d axes, got %d", shape.rank, rank);
	while (shape.rank < rank)
		bz_shape_append(&shape, bz_expr_int(&a->graph->exprs, 1));
	return shape;
}

static enum braze_dtype declared_dtype(const struct interface *a)
{
	if (!a->info.element_type)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "only tensors, and sequences and optionals of them, are supported");
	return bz_onnx_dtype(a->info.element_type);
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
static bool lists_all_initializers(const struct interface *a)
{
	bool has_weights = false;
	size_t count = 0;

	bz_vec_each(span, &a->source->inputs) {
		struct bz_onnx_value_info info = bz_onnx_read_value_info(a->graph->arena, *span);

		if (bz_map_get(&a->scope->definitions, info.name, strlen(info.name))) {
			has_weights |= info.dims.count > 1;
			count++;
		}
	}
	return has_weights && count == a->source->initializers.count;
}

static bool declares_fixed_shape(const struct bz_onnx_value_info *info)
{
	bz_vec_each(dimension, &info->dims)
		if (dimension->size < 0)
			return false;
	return info->has_shape;
}

/* As an input, a list of sizes makes every shape that follows from it depend on data. */
static void pin_default_list(struct interface *a)
{
	struct bz_onnx_source *source = a->scope->importer->source;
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

static void declare_tensor(struct interface *a)
{
	struct bz_onnx_source *source = a->scope->importer->source;
	bool has_defaults = a->scope->importer->model.ir_version >= IR_VERSION_WITH_DEFAULTS;
	const char *name = a->info.name;
	struct bz_onnx_tensor tensor = { 0 };
	const struct bz_onnx_pin *pin;
	struct bz_value *value;

	if (!bz_onnx_take_initializer(a->scope, name, &tensor) || departure_of(source, name)) {
		tensor = (struct bz_onnx_tensor){ declared_dtype(a), .shape = input_shape(a) };
	} else if (tensor.nibbles) {
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "4-bit elements are supported only in constants");
	} else if (has_defaults && is_short_list(&tensor)) {
		pin_default_list(a);
	}
	source->is_specialisable |= !tensor.shape.rank || !declares_fixed_shape(&a->info);
	pin = pin_named(source, name);
	if (pin && pin->tensor.data && pin->tensor.dtype != tensor.dtype)
		bz_raise(BRAZE_ERROR_ARGUMENT, "expected %s, got %s", bz_dtypes[tensor.dtype].name,
			 bz_dtypes[pin->tensor.dtype].name);
	if (pin && pin->tensor.data) {
		tensor = pinned_tensor(a->graph, &pin->tensor);
		tensor.data = pin->kind == BZ_PIN_LENGTH ? NULL : tensor.data;
	}

	if (tensor.data && (!has_defaults || (pin && pin->kind != BZ_PIN_LENGTH))) {
		a->scope->builder.origin = name;
		value = bz_onnx_build_tensor(&a->scope->builder, &tensor);
	} else {
		value = bz_graph_add_input(a->graph, name, tensor.dtype, &tensor.shape);
		a->graph->inputs.items[a->graph->inputs.count - 1].fallback = tensor.data;
	}
	bz_onnx_define(a->scope, name, value);
}

/* Returns the name of the port for part @index of a value of this @form. */
static const char *part_name(struct bz_arena *arena, const char *name,
			     const struct bz_onnx_form *form, size_t index)
{
	if (!index)
		return name;
	return bz_format(arena, "%s%s", name,
			 form->is_sequence && index == 1 ? BRAZE_SHAPES_SUFFIX :
							   BRAZE_PRESENT_SUFFIX);
}

/* Stores the types of the ports for a value of this @form, and returns their number. */
static size_t part_types(const struct interface *a, const struct bz_onnx_form *form,
			 const struct bz_shape *shape, struct bz_type *types)
{
	size_t count = 0;

	types[count++] = (struct bz_type){ .dtype = form->dtype, .shape = *shape };
	if (form->is_sequence)
		types[count++] = (struct bz_type){
			.dtype = BRAZE_INT64,
			.shape = { 2,
				   { shape->dims[0],
				     bz_expr_int(&a->graph->exprs, shape->rank - 1) } }
		};
	if (form->is_optional)
		types[count++] = (struct bz_type){ .dtype = BRAZE_BOOL };
	return count;
}

/* The sizes that a sequence declares for its elements are only hints, for they may differ. */
static void declare_container(struct interface *a)
{
	struct bz_onnx_form form = { a->info.is_sequence, a->info.is_optional, declared_dtype(a),
				     .has_elements = true };
	struct bz_shape shape =
		form.is_sequence ?
			open_shape(a, BZ_MAX(fed_rank(a, 1 + (int)a->info.dims.count), 1)) :
			input_shape(a);
	struct bz_value *parts[BZ_ONNX_MAX_PARTS], *const *next = parts;
	struct bz_type types[BZ_ONNX_MAX_PARTS];
	size_t count = part_types(a, &form, &shape, types);

	for (size_t i = 0; i < count; i++)
		parts[i] = bz_graph_add_input(a->graph,
					      part_name(a->graph->arena, a->info.name, &form, i),
					      types[i].dtype, &types[i].shape);
	form.shape.rank = shape.rank - form.is_sequence;
	a->scope->importer->source->is_specialisable = true;
	bz_onnx_define(a->scope, a->info.name,
		       bz_onnx_from_parts(&a->scope->builder, &form, &next));
}

static void declare_input(void *context)
{
	struct interface *a = context;

	(a->info.is_sequence || a->info.is_optional ? declare_container : declare_tensor)(a);
}

/* A new pin must not take its default value if the run has another. The caller supplies that. */
static void expect_given_values(const struct bz_onnx_source *source)
{
	bz_vec_each(pin, &source->pins)
		if (!pin->tensor.data && is_given(source, pin->name))
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "input '%s' decides the model's code",
				 pin->name);
}

void bz_onnx_declare_inputs(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph)
{
	struct interface a = { scope, scope->builder.graph, .source = graph };
	struct bz_onnx_source *source = scope->importer->source;

	a.lists_all_initializers = lists_all_initializers(&a);
	bz_vec_each(span, &graph->inputs) {
		a.info = bz_onnx_read_value_info(a.graph->arena, *span);
		bz_raise_if(bz_error_wrap(bz_try(declare_input, &a), "input '%s'", a.info.name));
	}
	expect_given_values(source);
	scope->importer->input_atoms = a.graph->exprs.atom_count;
	source->lacks_pin = a.unranked;
	if (a.unranked)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"input '%s' does not declare its number of axes, so there is code only once a run gives that",
			a.unranked);
}

/* Ports have names of their own, so an output that is listed again gets a number. */
static const char *output_name(struct interface *a)
{
	struct bz_arena *arena = a->graph->arena;
	size_t **count =
		(size_t **)bz_map_slot(arena, &a->listings, a->info.name, strlen(a->info.name));

	*count = *count ?: bz_new(arena, size_t);
	return ++**count == 1 ? a->info.name : bz_format(arena, "%s#%zu", a->info.name, **count);
}

static void declare_output(void *context)
{
	struct interface *a = context;
	struct bz_builder *b = &a->scope->builder;
	struct bz_value *value = bz_onnx_value_named(a->scope, a->info.name),
			*parts[BZ_ONNX_MAX_PARTS];
	struct bz_onnx_form form;
	const char *name = output_name(a);
	size_t count;

	if (a->info.element_type && !a->info.is_optional)
		value = bz_onnx_unwrap(b, value);
	form = bz_onnx_form_of(value, SIZE_MAX);
	if (a->info.element_type && bz_onnx_dtype(a->info.element_type) != value->dtype)
		bz_raise(BRAZE_ERROR_MODEL, "it is declared as %s, but computed as %s",
			 bz_dtypes[bz_onnx_dtype(a->info.element_type)].name,
			 bz_dtypes[value->dtype].name);
	if (a->info.element_type && a->info.is_sequence != form.is_sequence)
		bz_raise(BRAZE_ERROR_MODEL, "it is declared as a %s, but is none",
			 form.is_sequence ? "tensor" : "sequence");
	form.is_optional |= a->info.is_optional;
	form.has_elements = true;
	count = bz_onnx_to_parts(b, value, &form, parts);
	for (size_t i = 0; i < count; i++)
		bz_graph_add_output(a->graph, part_name(a->graph->arena, name, &form, i), parts[i]);
}

void bz_onnx_declare_outputs(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph)
{
	struct interface a = { scope, scope->builder.graph, .source = graph };

	bz_vec_each(span, &graph->outputs) {
		a.info = bz_onnx_read_value_info(a.graph->arena, *span);
		bz_raise_if(bz_error_wrap(bz_try(declare_output, &a), "output '%s'", a.info.name));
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

static void describe_output(struct interface *a, struct bz_onnx_source *source)
{
	struct bz_onnx_form form = { a->info.is_sequence, a->info.is_optional,
				     .dtype = a->info.element_type ? declared_dtype(a) :
								     BRAZE_FLOAT32 };
	struct bz_shape shape = form.is_sequence ? open_shape(a, 1 + (int)a->info.dims.count) :
						   declared_shape(a, 0);
	const char *name = output_name(a);
	struct bz_type types[BZ_ONNX_MAX_PARTS];
	size_t count = part_types(a, &form, &shape, types);

	for (size_t i = 0; i < count; i++)
		bz_vec_push(source->lasting, &source->ports,
			    port_of(source->lasting, part_name(a->graph->arena, name, &form, i),
				    types[i].dtype, &types[i].shape));
}

void bz_onnx_describe_ports(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph)
{
	struct interface a = { scope, scope->builder.graph, .source = graph };
	struct bz_onnx_source *source = scope->importer->source;

	source->ports.count = 0;
	source->input_count = a.graph->inputs.count;
	for (size_t i = 0; i < source->input_count; i++) {
		const struct bz_value *input = a.graph->body.parameters.items[i];

		bz_vec_push(source->lasting, &source->ports,
			    port_of(source->lasting, a.graph->inputs.items[i].name, input->dtype,
				    &input->shape));
		source->ports.items[i].optional = a.graph->inputs.items[i].fallback;
	}
	bz_vec_each(span, &graph->outputs) {
		a.info = bz_onnx_read_value_info(a.graph->arena, *span);
		describe_output(&a, source);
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
