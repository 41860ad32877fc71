// SPDX-License-Identifier: MIT
#include "compiler/onnx/list.h"

#include <float.h>
#include <inttypes.h>

#include "compiler/compose/fold.h"
#include "compiler/eval/known.h"
#include "compiler/ir/control.h"

/*
 * Arithmetic is followed back from an item to this depth. Shared operands are followed each time.
 */
#define MAX_ARITHMETIC_DEPTH 6

#define MAX_ITEMS 1024

/* It identifies one element of a value by its row-major position. */
struct element {
	const struct bz_value *value;
	size_t index;
};

static size_t fixed_count(const struct bz_value *value)
{
	size_t count;

	return bz_shape_is_within(&value->shape, MAX_ITEMS, &count) ? count : SIZE_MAX;
}

/*
 * Follows @e back through a node that only moves a list's elements. Returns false if there is none.
 */
static bool step_back(struct element *e)
{
	const struct bz_node *node = e->value->node;
	bool is_list = e->value->shape.rank == 1;
	size_t part = 0, index = e->index;
	int64_t start;

	if (!node)
		return false;
	if (node->op == BZ_OP_CONCAT && is_list) {
		for (; index >= fixed_count(bz_operand(node, part)); part++)
			index -= fixed_count(bz_operand(node, part));
	} else if (node->op == BZ_OP_SLICE && is_list &&
		   bz_expr_constant(node->attributes.starts[0], &start)) {
		index = (size_t)(start + (int64_t)index * node->attributes.steps[0]);
	} else if (node->op == BZ_OP_BROADCAST && fixed_count(bz_operand(node, 0)) == 1) {
		index = 0;
	} else if (node->op != BZ_OP_RESHAPE) {
		return false;
	}
	/* In a block that never runs, a slice may be out of range. */
	if (fixed_count(bz_operand(node, part)) == SIZE_MAX ||
	    index >= fixed_count(bz_operand(node, part)))
		return false;
	*e = (struct element){ bz_operand(node, part), index };
	return true;
}

static struct element source_of(const struct bz_value *value, size_t index)
{
	struct element e = { value, index };

	while (step_back(&e))
		continue;
	return e;
}

/*
 * Returns up to where @dtype holds every integer, or zero for the types that sizes are never cast
 * to.
 */
static int64_t exact_limit(enum braze_dtype dtype)
{
	switch (dtype) {
	case BRAZE_INT64:
		return INT64_MAX;
	case BRAZE_INT32:
		return INT32_MAX;
	case BRAZE_FLOAT32:
		return (int64_t)1 << FLT_MANT_DIG;
	case BRAZE_FLOAT64:
		return (int64_t)1 << DBL_MANT_DIG;
	default:
		return 0;
	}
}

static const struct bz_expr *known_item(const struct bz_onnx_call *call, struct element e,
					int depth);

/* Exporters take sizes through other types, which guards make exact. */
static const struct bz_expr *computed_item(const struct bz_onnx_call *call, struct element e,
					   int depth)
{
	const struct bz_node *node = e.value->node;
	bool is_float = bz_dtype_is(e.value->dtype, BZ_CLASS_FLOAT);
	int64_t limit = bz_op_compares(node->op) ? INT64_MAX : exact_limit(e.value->dtype);
	const struct bz_expr *x[3] = { 0 }, *result;

	if (!limit || (is_float && (node->op == BZ_OP_DIV || node->op == BZ_OP_REM)))
		return NULL;
	for (size_t i = 0; i < node->operand_count; i++) {
		x[i] = known_item(call, source_of(bz_operand(node, i), e.index),
				  depth + (node->operand_count > 1 ? 2 : 1));
		if (!x[i])
			return NULL;
	}
	if (node->op == BZ_OP_CAST || node->op == BZ_OP_FLOOR || node->op == BZ_OP_CEIL)
		result = x[0];
	else if (bz_op_checks(node->op))
		result = bz_fold_size_check(call->builder, node, x[0]);
	else
		result = bz_fold_size_operation(node->op, x[0], x[1], x[2]);
	if (result && limit < INT64_MAX) {
		bz_onnx_require(call, bz_onnx_number(call, -limit), BZ_AT_MOST, result);
		bz_onnx_require(call, result, BZ_AT_MOST, bz_onnx_number(call, limit));
	}
	return result;
}

static const struct bz_expr *known_item(const struct bz_onnx_call *call, struct element e,
					int depth)
{
	struct bz_tensor tensor;

	if (bz_known_tensor(call->builder->graph->arena, e.value, &tensor)) {
		union bz_scalar element = bz_scalar_load(tensor.dtype, tensor.data, e.index);
		int64_t whole = bz_scalar_cast(BRAZE_INT64, tensor.dtype, element).integer;

		if (bz_dtype_is(tensor.dtype, BZ_CLASS_FLOAT) && (double)whole != element.real)
			return NULL;
		return bz_onnx_number(call, whole);
	}
	if (bz_made_by(e.value, BZ_OP_SIZES))
		return e.value->node->attributes.sizes[e.index];
	if (depth < 2 * MAX_ARITHMETIC_DEPTH && e.value->node &&
	    bz_ops[e.value->node->op].kind == BZ_KIND_ELEMENTWISE)
		return computed_item(call, e, depth);
	return NULL;
}

const struct bz_expr *bz_onnx_known_item(const struct bz_onnx_call *call,
					 const struct bz_value *value, size_t index)
{
	size_t count = fixed_count(value);

	return count != SIZE_MAX && index < count ? known_item(call, source_of(value, index), 0) :
						    NULL;
}

/* Marks the graph's inputs that @value follows from. Returns NULL if pinning them would not do. */
static bool *find_inputs(const struct bz_graph *graph, const struct bz_value *value)
{
	bool *is_read = bz_new_array(graph->arena, bool, graph->inputs.count);
	bool *seen = bz_new_array(graph->arena, bool, graph->value_count);
	BZ_VEC(const struct bz_value *) waiting = { 0 };

	bz_vec_push(graph->arena, &waiting, value);
	while (waiting.count) {
		value = waiting.items[--waiting.count];
		if (seen[value->id])
			continue;
		seen[value->id] = true;
		if (value->node && value->node->blocks.count)
			return NULL;
		for (size_t i = 0; value->node && i < value->node->operand_count; i++)
			bz_vec_push(graph->arena, &waiting, bz_operand(value->node, i));
	}
	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_value *input = graph->body.parameters.items[i];

		is_read[i] = seen[input->id];
		if (is_read[i] && input->shape.rank > 1)
			return NULL;
	}
	return is_read;
}

bool bz_onnx_follows_from_flags(const struct bz_onnx_call *call, size_t input)
{
	const struct bz_graph *graph = call->builder->graph;
	const bool *is_read = find_inputs(graph, call->inputs[input]);
	bool reads_any = false;

	for (size_t i = 0; is_read && i < graph->inputs.count; i++) {
		const struct bz_value *flag = graph->body.parameters.items[i];

		if (!is_read[i])
			continue;
		if (bz_dtype_is(flag->dtype, BZ_CLASS_FLOAT) ||
		    flag == call->scope->importer->seed || fixed_count(flag) > BRAZE_MAX_RANK)
			return false;
		reads_any = true;
	}
	return reads_any;
}

/* Ends the import, asking for pins of this @kind on the inputs that @is_read marks. */
static _Noreturn void raise_unpinned(const struct bz_onnx_call *call, const char *name,
				     size_t input, const bool *is_read, enum bz_pin_kind kind)
{
	struct bz_onnx_importer *importer = call->scope->importer;
	const struct bz_graph *graph = call->builder->graph;
	const char *lacking = NULL;

	for (size_t i = 0; is_read && i < graph->inputs.count; i++) {
		const struct bz_input *port = &graph->inputs.items[i];

		if (!is_read[i] || graph->body.parameters.items[i] == importer->seed)
			continue;
		importer->has_new_pin = true;
		if (!bz_onnx_add_pin(importer->source, port->name, kind)->tensor.data &&
		    !port->fallback)
			lacking = port->name;
	}
	importer->source->lacks_pin = lacking;
	if (lacking)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"%s follows from input '%s', so there is code only once a run gives that a value",
			name, lacking);
	bz_raise(
		BRAZE_ERROR_UNSUPPORTED,
		"%s ('%s') depends on run-time data; it must follow from constants, shapes and short inputs",
		name, call->node->inputs.items[input]);
}

_Noreturn void bz_onnx_raise_unknown(const struct bz_onnx_call *call, const char *name,
				     size_t input)
{
	raise_unpinned(call, name, input, find_inputs(call->builder->graph, call->inputs[input]),
		       BZ_PIN_VALUE);
}

/* The lengths of the inputs are pinned first. Only if those do not suffice are their values. */
static _Noreturn void raise_unknown_length(const struct bz_onnx_call *call, const char *name,
					   size_t input)
{
	const struct bz_graph *graph = call->builder->graph;
	bool *is_read = find_inputs(graph, call->inputs[input]), has_open_length = false;

	for (size_t i = 0; is_read && i < graph->inputs.count; i++) {
		const struct bz_shape *shape = &graph->body.parameters.items[i]->shape;

		is_read[i] &= shape->rank && !bz_expr_constant(shape->dims[0], &(int64_t){ 0 });
		has_open_length |= is_read[i];
	}
	if (!has_open_length)
		bz_onnx_raise_unknown(call, name, input);
	raise_unpinned(call, name, input, is_read, BZ_PIN_LENGTH);
}

bool bz_onnx_known_float(const struct bz_onnx_call *call, const struct bz_value *value,
			 size_t index, double *element)
{
	struct bz_tensor tensor;
	struct element e;

	if (fixed_count(value) == SIZE_MAX || index >= fixed_count(value))
		return false;
	e = source_of(value, index);
	if (!bz_known_tensor(call->builder->graph->arena, e.value, &tensor))
		return false;
	*element = bz_scalar_load(tensor.dtype, tensor.data, e.index).real;
	return true;
}

struct bz_onnx_list bz_onnx_partial_list(const struct bz_onnx_call *call, const char *name,
					 size_t input)
{
	struct bz_onnx_list list = { .value = input < call->input_count ? call->inputs[input] :
									  NULL };
	const struct bz_onnx_attribute *attribute =
		list.value ? NULL : bz_onnx_attribute(call, name, BZ_ONNX_INTS);

	if (!list.value && !attribute)
		return list;
	if (list.value && !bz_dtype_is(list.value->dtype, BZ_CLASS_INTEGER))
		bz_raise(BRAZE_ERROR_MODEL, "%s must be integers, not %s", name,
			 bz_dtypes[list.value->dtype].name);
	list.count = attribute ? attribute->integers.count : fixed_count(list.value);
	if (list.count == SIZE_MAX)
		raise_unknown_length(call, name, input);
	list.items = bz_new_array(call->builder->graph->arena, const struct bz_expr *, list.count);
	for (size_t i = 0; i < list.count; i++)
		list.items[i] = attribute ? bz_onnx_number(call, attribute->integers.items[i]) :
					    bz_onnx_known_item(call, list.value, i);
	return list;
}

struct bz_value *bz_onnx_item_value(const struct bz_onnx_call *call, struct bz_onnx_list list,
				    size_t index)
{
	struct bz_builder *b = call->builder;
	struct bz_value *flat;

	if (list.items[index])
		return bz_compose_size(b, list.items[index]);
	flat = bz_compose_merge_axes(b, list.value, 0, list.value->shape.rank);
	return bz_compose_cast(b, bz_compose_pick(b, flat, 0, (int64_t)index), BRAZE_INT64);
}

/* One element gets one symbol, so that the shapes made of it are known to agree. */
static const struct bz_expr *measure(const struct bz_onnx_call *call, struct bz_onnx_list list,
				     size_t index)
{
	struct element e = source_of(list.value, index);
	const size_t key[] = { e.value->id, e.index };
	const struct bz_expr *size = NULL;

	for (const struct bz_onnx_scope *scope = call->scope; scope && !size; scope = scope->outer)
		size = bz_map_get(&scope->measures, key, sizeof(key));
	if (!size) {
		size = bz_build_size(call->builder, bz_onnx_item_value(call, list, index));
		*bz_map_slot(call->builder->graph->arena, &call->scope->measures, key,
			     sizeof(key)) = (void *)size;
	}
	return size;
}

struct bz_onnx_list bz_onnx_sizes(const struct bz_onnx_call *call, const char *name, size_t input)
{
	struct bz_onnx_list list = bz_onnx_partial_list(call, name, input);

	for (size_t i = 0; i < list.count; i++)
		list.items[i] =
			list.items[i] ? bz_onnx_size(call, list.items[i]) : measure(call, list, i);
	return list;
}

struct bz_onnx_list bz_onnx_list(const struct bz_onnx_call *call, const char *name, size_t input)
{
	struct bz_onnx_list list = bz_onnx_partial_list(call, name, input);

	for (size_t i = 0; i < list.count; i++)
		if (!list.items[i])
			bz_onnx_raise_unknown(call, name, input);
	return list;
}

struct bz_onnx_list bz_onnx_present(struct bz_onnx_list list, const char *name)
{
	if (!list.items)
		bz_raise(BRAZE_ERROR_MODEL, "%s is missing", name);
	return list;
}

const struct bz_expr *bz_onnx_only_item(struct bz_onnx_list list, const char *name,
					const struct bz_expr *default_value)
{
	if (!list.items && default_value)
		return default_value;
	if (bz_onnx_present(list, name).count != 1)
		bz_raise(BRAZE_ERROR_MODEL, "%s must be one number, not %zu", name, list.count);
	return list.items[0];
}

struct bz_shape bz_onnx_shape(const struct bz_onnx_call *call, struct bz_onnx_list list)
{
	struct bz_shape shape = { 0 };

	for (size_t i = 0; i < list.count; i++)
		bz_shape_append(&shape, bz_onnx_size(call, list.items[i]));
	return shape;
}

int64_t bz_onnx_fixed(const struct bz_expr *item, const char *name)
{
	int64_t value;

	if (!bz_expr_constant(item, &value))
		bz_raise_error(bz_error_wanting_sizes(bz_error_new(BRAZE_ERROR_UNSUPPORTED,
								   "%s must be constant, not %s",
								   name, bz_expr_string(item))));
	return value;
}

uint32_t bz_onnx_axes(struct bz_onnx_list axes, int rank, int *order)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < axes.count; i++) {
		int axis = bz_normalise_axis(bz_onnx_fixed(axes.items[i], "axes"), rank);

		if (mask >> axis & 1)
			bz_raise(BRAZE_ERROR_MODEL, "axis %d is listed twice", axis);
		mask |= 1u << axis;
		if (order)
			order[i] = axis;
	}
	return mask;
}
