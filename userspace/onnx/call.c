// SPDX-License-Identifier: MIT
#include "onnx/call.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/known.h"

const struct bz_onnx_attribute *bz_onnx_attribute(const struct bz_onnx_call *call, const char *name,
						  enum bz_onnx_attribute_type type)
{
	bz_vec_each(attribute, &call->node->attributes) {
		if (strcmp(attribute->name, name) != 0)
			continue;
		if (attribute->type != type)
			bz_raise(BRAZE_ERROR_MODEL, "attribute %s has the wrong type", name);
		return attribute;
	}
	return NULL;
}

int64_t bz_onnx_int(const struct bz_onnx_call *call, const char *name, int64_t fallback)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_INT);

	return attribute ? attribute->integer : fallback;
}

int64_t bz_onnx_required_int(const struct bz_onnx_call *call, const char *name)
{
	if (!bz_onnx_attribute(call, name, BZ_ONNX_INT))
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s is missing", name);
	return bz_onnx_int(call, name, 0);
}

float bz_onnx_float(const struct bz_onnx_call *call, const char *name, float fallback)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_FLOAT);

	return attribute ? attribute->real : fallback;
}

int bz_onnx_choice(const struct bz_onnx_call *call, const char *name, const char *const *choices)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_STRING);
	struct bz_text known = { .arena = call->builder->graph->arena };

	if (!attribute)
		return 0;
	for (int i = 0; choices[i]; i++) {
		if (attribute->bytes.size == strlen(choices[i]) &&
		    !memcmp(attribute->bytes.data, choices[i], attribute->bytes.size))
			return i;
		bz_text_printf(&known, "%s\"%s\"", i ? " or " : "", choices[i]);
	}
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "attribute %s is supported only as %s", name,
		 bz_text_string(&known));
}

int bz_onnx_axis(const struct bz_onnx_call *call, int64_t fallback, int rank)
{
	return bz_normalise_axis(bz_onnx_int(call, "axis", fallback), rank);
}

const struct bz_expr *bz_onnx_number(const struct bz_onnx_call *call, int64_t value)
{
	return bz_expr_int(&call->builder->graph->exprs, value);
}

void bz_onnx_require(const struct bz_onnx_call *call, const struct bz_expr *left,
		     enum bz_relation relation, const struct bz_expr *right)
{
	bz_graph_require(call->builder->graph, call->builder->block,
			 (struct bz_guard){ left, relation, right, call->builder->origin });
}

const struct bz_expr *bz_onnx_size(const struct bz_onnx_call *call, const struct bz_expr *size)
{
	int64_t fixed;

	if (bz_expr_constant(size, &fixed) && (fixed < 0 || fixed > BZ_MAX_SIZE))
		bz_raise(BRAZE_ERROR_MODEL, "an axis cannot have size %" PRId64, fixed);
	bz_onnx_require(call, bz_onnx_number(call, 0), BZ_AT_MOST, size);
	return size;
}

static struct bz_onnx_list constant_integers(const struct bz_onnx_call *call,
					     const struct bz_tensor *tensor)
{
	size_t count = bz_tensor_elements(tensor);
	const struct bz_expr **items =
		bz_new_array(call->builder->graph->arena, const struct bz_expr *, count);

	for (size_t i = 0; i < count; i++) {
		union bz_scalar element = bz_scalar_load(tensor->dtype, tensor->data, i);
		int64_t whole = bz_scalar_cast(BRAZE_INT64, tensor->dtype, element).integer;

		if (bz_dtype_is(tensor->dtype, BZ_CLASS_FLOAT) && (double)whole != element.real)
			return (struct bz_onnx_list){ 0 };
		items[i] = bz_onnx_number(call, whole);
	}
	return (struct bz_onnx_list){ items, count };
}

/* Up to where @dtype holds every whole number; zero for the types that sizes are never cast to. */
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

struct bz_onnx_list bz_onnx_known_integers(const struct bz_onnx_call *call,
					   const struct bz_value *value)
{
	struct bz_graph *graph = call->builder->graph;
	struct bz_onnx_list list = { 0 };
	int64_t limit = INT64_MAX;
	struct bz_tensor tensor;

	if (bz_known_tensor(graph->arena, value, &tensor))
		return constant_integers(call, &tensor);

	/* Exporters cast sizes to other types and back, which guards make exact. */
	for (; bz_made_by(value, BZ_OP_CAST) && exact_limit(value->dtype);
	     value = bz_operand(value->node, 0))
		limit = BZ_MIN(limit, exact_limit(value->dtype));
	list.items = bz_known_sizes(graph, value, &list.count);
	for (size_t i = 0; list.items && limit < INT64_MAX && i < list.count; i++) {
		bz_onnx_require(call, bz_onnx_number(call, -limit), BZ_AT_MOST, list.items[i]);
		bz_onnx_require(call, list.items[i], BZ_AT_MOST, bz_onnx_number(call, limit));
	}
	return list;
}

_Noreturn void bz_onnx_raise_dynamic(const struct bz_onnx_call *call, const char *name,
				     size_t input)
{
	bz_raise(BRAZE_ERROR_UNSUPPORTED,
		 "%s ('%s') depends on run-time data; it must follow from constants and shapes",
		 name, call->node->inputs.items[input]);
}

struct bz_onnx_list bz_onnx_list(const struct bz_onnx_call *call, const char *name, size_t input)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_INTS);
	const struct bz_value *value = input < call->input_count ? call->inputs[input] : NULL;
	struct bz_onnx_list list = { 0 };

	if (value) {
		if (!bz_dtype_is(value->dtype, BZ_CLASS_INTEGER))
			bz_raise(BRAZE_ERROR_MODEL, "%s must be integers, not %s", name,
				 bz_dtypes[value->dtype].name);
		/* Even an input of the graph has known elements if it has none. */
		if (value->shape.rank == 1 && bz_expr_is(value->shape.dims[0], 0))
			return constant_integers(call, &(struct bz_tensor){ .rank = 1 });
		list = bz_onnx_known_integers(call, value);
		if (!list.items)
			bz_onnx_raise_dynamic(call, name, input);
	} else if (attribute) {
		list = constant_integers(call, &(struct bz_tensor){
						       .dtype = BRAZE_INT64,
						       .rank = 1,
						       .dims = { attribute->integers.count },
						       .data = attribute->integers.items,
					       });
	}
	return list;
}

struct bz_onnx_list bz_onnx_required_list(const struct bz_onnx_call *call, const char *name,
					  size_t input)
{
	struct bz_onnx_list list = bz_onnx_list(call, name, input);

	if (!list.items)
		bz_raise(BRAZE_ERROR_MODEL, "%s is missing", name);
	return list;
}

int64_t bz_onnx_fixed(const struct bz_expr *item, const char *name)
{
	int64_t value;

	if (!bz_expr_constant(item, &value))
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "%s must be constant, not %s", name,
			 bz_expr_string(item));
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

struct bz_value *bz_onnx_scalar(const struct bz_onnx_call *call, struct bz_value *x)
{
	return bz_compose_reshape(call->builder, x, &(struct bz_shape){ 0 });
}
