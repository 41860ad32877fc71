// SPDX-License-Identifier: MIT
#include "compiler/onnx/scope.h"

#include <string.h>

#include "base/watch.h"
#include "compiler/compose/fold.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/float16.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/order.h"
#include "compiler/onnx/qdq.h"

/* It says what a name stands for. */
struct definition {
	struct bz_value *value;
	const struct bz_span *initializer;
	bool is_sparse, is_int4;
};

struct reading {
	struct bz_onnx_files *files;
	const struct definition *definition;
	struct bz_onnx_tensor tensor;
};

struct step {
	struct bz_onnx_scope *scope;
	const struct bz_onnx_graph *graph;
	const struct bz_onnx_node *node;
};

void bz_onnx_check_depth(int depth)
{
	if (depth > BZ_MAX_DEPTH)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "functions and subgraphs are nested more than %d deep", BZ_MAX_DEPTH);
}

void bz_onnx_check_expansion(size_t nodes)
{
	if (nodes > BZ_ONNX_MAX_NODES)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the model expands to more than %zu nodes",
			 BZ_ONNX_MAX_NODES);
}

struct bz_onnx_scope bz_onnx_scope_inside(struct bz_onnx_scope *outer,
					  const struct bz_builder *builder)
{
	bz_onnx_check_depth(outer->depth + 1);
	return (struct bz_onnx_scope){
		.importer = outer->importer,
		.outer = outer,
		.builder = *builder,
		.opset = outer->opset,
		.depth = outer->depth + 1,
		.arguments = outer->arguments,
		.defaults = outer->defaults,
	};
}

static struct bz_arena *arena_of(const struct bz_onnx_scope *scope)
{
	return scope->builder.graph->arena;
}

static struct definition *define(struct bz_onnx_scope *scope, const char *name)
{
	void **slot = bz_map_slot(arena_of(scope), &scope->definitions, name, strlen(name));

	if (*slot)
		bz_raise(BRAZE_ERROR_MODEL, "'%s' is defined twice", name);
	return *slot = bz_new(arena_of(scope), struct definition);
}

void bz_onnx_define(struct bz_onnx_scope *scope, const char *name, struct bz_value *value)
{
	define(scope, name)->value = value;
}

void bz_onnx_define_initializers(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph)
{
	bz_vec_each(span, &graph->sparse_initializers)
		*define(scope, bz_onnx_read_tensor_name(arena_of(scope),
							bz_onnx_read_sparse_parts(*span).values)) =
			(struct definition){ .initializer = span, .is_sparse = true };
	bz_vec_each(span, &graph->initializers)
		define(scope, bz_onnx_read_tensor_name(arena_of(scope), *span))->initializer = span;
}

static void read_tensor(void *context)
{
	struct reading *r = context;

	r->tensor = (r->definition->is_sparse ? bz_onnx_read_sparse_tensor : bz_onnx_read_tensor)(
		r->files, *r->definition->initializer);
}

static struct bz_onnx_tensor read_initializer(struct bz_onnx_scope *scope, const char *name,
					      const struct definition *definition)
{
	struct reading reading = { &scope->importer->files, .definition = definition };

	bz_raise_if(bz_error_wrap(bz_try(read_tensor, &reading), "initializer '%s'", name));
	return reading.tensor;
}

bool bz_onnx_take_initializer(struct bz_onnx_scope *scope, const char *name,
			      struct bz_onnx_tensor *tensor)
{
	void **slot = bz_map_slot(arena_of(scope), &scope->definitions, name, strlen(name));
	const struct definition *definition = *slot;

	if (!definition || !definition->initializer)
		return false;
	*tensor = read_initializer(scope, name, definition);
	*slot = NULL;
	return true;
}

/*
 * Returns NULL if @name is not defined. The value is NULL for a function's input that its caller
 * left out.
 */
static const struct definition *find(struct bz_onnx_scope *scope, const char *name)
{
	struct definition *definition = bz_map_get(&scope->definitions, name, strlen(name));

	if (!definition)
		return scope->outer && !scope->is_function ? find(scope->outer, name) : NULL;
	if (definition->initializer && !definition->value) {
		struct bz_onnx_tensor tensor = read_initializer(scope, name, definition);
		struct bz_builder builder = scope->builder;

		builder.origin = name;
		definition->value = bz_onnx_build_tensor(&builder, &tensor);
		definition->is_int4 = tensor.nibbles;
	}
	return definition;
}

static _Noreturn void raise_undefined(const char *name)
{
	bz_raise(BRAZE_ERROR_MODEL, "'%s' is no input, initializer or earlier result", name);
}

static _Noreturn void raise_int4(void)
{
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "a tensor of 4-bit elements can only be dequantised");
}

struct bz_value *bz_onnx_value_named(struct bz_onnx_scope *scope, const char *name)
{
	const struct definition *definition = find(scope, name);

	if (!definition || !definition->value)
		raise_undefined(name);
	if (definition->is_int4)
		raise_int4();
	return definition->value;
}

static const char *origin_of(struct bz_arena *arena, const struct bz_onnx_node *node)
{
	if (*node->name)
		return node->name;
	return bz_format(arena, "%s:%s", node->op_type,
			 node->outputs.count ? node->outputs.items[0] : "");
}

static struct bz_value *input_named(const struct step *step, const char *name,
				    struct bz_onnx_call *call)
{
	const struct definition *definition = find(step->scope, name);
	const struct bz_onnx_graph *graph = step->graph;

	if (definition) {
		call->has_int4 |= definition->is_int4;
		return definition->value;
	}
	bz_vec_each(node, &graph->nodes)
		bz_vec_each(output, &node->outputs)
			if (!strcmp(*output, name))
				bz_raise(
					BRAZE_ERROR_MODEL,
					"'%s' is made only later, by node '%s': the graph has a cycle",
					name, origin_of(arena_of(step->scope), node));
	raise_undefined(name);
}

static void check_inputs(const struct bz_onnx_operator *entry, const struct bz_onnx_call *call)
{
	size_t required = entry->required_inputs;

	if (entry->most_inputs == BZ_VARIADIC)
		required = required ? BZ_MAX(required, call->input_count) : 0;
	else if (call->input_count > (size_t)entry->most_inputs)
		bz_raise(BRAZE_ERROR_MODEL, "it takes at most %d inputs, but has %zu",
			 entry->most_inputs, call->input_count);
	for (size_t i = 0; i < required; i++)
		if (!call->inputs[i])
			bz_raise(BRAZE_ERROR_MODEL, "input %zu is missing", i);
	for (size_t i = 0; entry->precision != BZ_ONNX_PASSES_ON && i < call->input_count; i++)
		bz_onnx_tensor_input(call, i);
}

/* Only the first output is rounded back, unless @all. */
static void lower_widened(const struct bz_onnx_operator *entry, struct bz_onnx_call *call, bool all)
{
	enum braze_dtype dtype = call->inputs[0]->dtype;

	for (size_t i = 0; i < call->input_count; i++)
		if (call->inputs[i])
			call->inputs[i] = bz_compose_widen(call->builder, call->inputs[i]);
	call->outputs[0] = entry->lower(call);
	for (size_t i = 0; i < (all ? call->output_count : 1); i++)
		if (call->outputs[i])
			call->outputs[i] = bz_compose_cast(call->builder, call->outputs[i], dtype);
}

static struct bz_value *as_folded(const struct bz_map *replacements, struct bz_value *value)
{
	return value ? bz_map_get(replacements, &value->id, sizeof(value->id)) ?: value : NULL;
}

/* Folds what follows @last at once, so that later operators find their shapes known. */
static void fold_new_nodes(struct bz_node *last, struct bz_onnx_call *call)
{
	struct bz_graph *graph = call->builder->graph;
	struct bz_map replacements = { 0 };

	for (struct bz_node *node = last ? last->next : call->builder->block->first; node;
	     node = node->next) {
		struct bz_builder builder = bz_builder_before(graph, node);
		struct bz_value *folded = bz_fold(&builder, node);

		if (folded) {
			bz_value_replace(node->results, folded);
			*bz_map_slot(graph->arena, &replacements, &node->results->id,
				     sizeof(size_t)) = folded;
		}
	}
	for (size_t i = 0; i < call->output_count; i++) {
		struct bz_value *unrounded =
			call->outputs[i] ? bz_onnx_unrounded(call, call->outputs[i]) : NULL;

		call->outputs[i] = as_folded(&replacements, call->outputs[i]);
		if (unrounded)
			bz_onnx_set_unrounded(call, call->outputs[i],
					      as_folded(&replacements, unrounded));
	}
}

static void lower_operator(const struct bz_onnx_operator *entry, struct bz_onnx_call *call)
{
	struct bz_node *last = call->builder->block->last;

	check_inputs(entry, call);
	call->selector = entry->selector;
	if (entry->precision == BZ_ONNX_WIDENED || entry->precision == BZ_ONNX_ALL_WIDENED)
		lower_widened(entry, call, entry->precision == BZ_ONNX_ALL_WIDENED);
	else
		call->outputs[0] = entry->lower(call);
	if (entry->precision != BZ_ONNX_PASSES_ON)
		bz_onnx_defer_rounding(call, last, entry->precision == BZ_ONNX_CAST);
	fold_new_nodes(last, call);
	if (call->dequantises)
		bz_onnx_note_dequantised(call);
}

static void inline_function(const struct bz_onnx_function *function, struct bz_onnx_call *call)
{
	struct bz_onnx_scope scope = bz_onnx_scope_inside(call->scope, call->builder);
	const struct bz_onnx_node *signature = &function->signature;

	if (call->input_count > signature->inputs.count ||
	    call->output_count > signature->outputs.count)
		bz_raise(BRAZE_ERROR_MODEL, "the function has only %zu inputs and %zu outputs",
			 signature->inputs.count, signature->outputs.count);
	scope.is_function = true;
	scope.opset = function->opset ?: scope.opset;
	scope.arguments = &call->node->attributes;
	scope.defaults = &signature->attributes;
	for (size_t i = 0; i < signature->inputs.count; i++)
		bz_onnx_define(&scope, signature->inputs.items[i],
			       i < call->input_count ? call->inputs[i] : NULL);
	bz_onnx_lower_nodes(&scope, &function->body);
	for (size_t i = 0; i < call->output_count; i++)
		if (*call->node->outputs.items[i])
			call->outputs[i] = bz_onnx_value_named(&scope, signature->outputs.items[i]);
}

static const struct bz_onnx_attribute *attribute_named(const bz_onnx_attributes *list,
						       const char *name)
{
	for (size_t i = 0; list && i < list->count; i++)
		if (!strcmp(list->items[i].name, name))
			return &list->items[i];
	return NULL;
}

/* Returns @node with the attributes that it refers to. One that nobody gave is left out. */
static struct bz_onnx_node resolve_references(const struct bz_onnx_scope *scope,
					      const struct bz_onnx_node *node)
{
	struct bz_onnx_node resolved = *node;

	resolved.attributes = (bz_onnx_attributes){ 0 };
	bz_vec_each(attribute, &node->attributes) {
		const struct bz_onnx_attribute *value = attribute;

		if (attribute->reference && *attribute->reference)
			value = attribute_named(scope->arguments, attribute->reference) ?:
					attribute_named(scope->defaults, attribute->reference);
		if (value) {
			bz_vec_push(arena_of(scope), &resolved.attributes, *value);
			resolved.attributes.items[resolved.attributes.count - 1].name =
				attribute->name;
		}
	}
	return resolved;
}

static struct bz_value **new_values(const struct bz_onnx_scope *scope, size_t count)
{
	return bz_new_array(arena_of(scope), struct bz_value *, BZ_MAX(count, BZ_ONNX_MAX_ARITY));
}

static void lower_node(void *context)
{
	const struct step *step = context;
	struct bz_onnx_scope *scope = step->scope;
	struct bz_onnx_node node =
		scope->arguments ? resolve_references(scope, step->node) : *step->node;
	const struct bz_onnx_operator *entry = bz_onnx_find_operator(&node);
	struct bz_onnx_call call = {
		.builder = &scope->builder,
		.scope = scope,
		.node = &node,
		.opset = scope->opset,
		.inputs = new_values(scope, node.inputs.count),
		.outputs = new_values(scope, node.outputs.count),
		.input_count = node.inputs.count,
		.output_count = node.outputs.count,
	};

	if (!call.output_count)
		bz_raise(BRAZE_ERROR_MODEL, "it has no outputs");
	/* The body of a loop may be lowered several times, and so may the loops in that. */
	bz_onnx_check_expansion(++scope->importer->lowered_nodes);
	bz_raise_if(bz_watch_poll());
	for (size_t i = 0; i < call.input_count; i++)
		if (*node.inputs.items[i])
			call.inputs[i] = input_named(step, node.inputs.items[i], &call);
	if (call.has_int4 && !(entry && entry->precision == BZ_ONNX_INT4))
		raise_int4();
	if (entry)
		lower_operator(entry, &call);
	else
		inline_function(
			bz_onnx_find_function(arena_of(scope), &scope->importer->model, &node),
			&call);

	for (size_t i = 0; i < call.output_count; i++) {
		if (!*node.outputs.items[i])
			continue;
		if (!call.outputs[i])
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "output %zu is not supported", i);
		bz_onnx_define(scope, node.outputs.items[i], call.outputs[i]);
	}
}

void bz_onnx_lower_nodes(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph)
{
	const size_t *order = bz_onnx_order_nodes(arena_of(scope), graph);
	const char *caller = scope->builder.origin;

	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct bz_onnx_node *node = &graph->nodes.items[order[i]];
		const char *origin = origin_of(arena_of(scope), node);

		/* A function's nodes have the same names in every call. */
		scope->builder.origin =
			scope->arguments ? bz_format(arena_of(scope), "%s/%s", caller, origin) :
					   origin;
		bz_raise_if(bz_error_wrap(bz_try(lower_node, &(struct step){ scope, graph, node }),
					  "%s node '%s'", node->op_type, origin));
	}
}

struct bz_value **bz_onnx_lower_subgraph(struct bz_onnx_scope *scope,
					 const struct bz_onnx_graph *graph,
					 struct bz_value *const *inputs, size_t count)
{
	struct bz_value **outputs = new_values(scope, graph->outputs.count);
	struct bz_arena *arena = arena_of(scope);

	if (graph->inputs.count != count)
		bz_raise(BRAZE_ERROR_MODEL, "the subgraph has %zu inputs, but needs %zu",
			 graph->inputs.count, count);
	bz_onnx_define_initializers(scope, graph);
	for (size_t i = 0; i < count; i++)
		bz_onnx_define(scope, bz_onnx_read_value_info(arena, graph->inputs.items[i]).name,
			       inputs[i]);
	bz_onnx_lower_nodes(scope, graph);
	for (size_t i = 0; i < graph->outputs.count; i++)
		outputs[i] = bz_onnx_value_named(
			scope, bz_onnx_read_value_info(arena, graph->outputs.items[i]).name);
	return outputs;
}
