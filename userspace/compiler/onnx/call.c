// SPDX-License-Identifier: MIT
#include "compiler/onnx/call.h"

#include <inttypes.h>
#include <string.h>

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

int64_t bz_onnx_int(const struct bz_onnx_call *call, const char *name, int64_t default_value)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_INT);

	return attribute ? attribute->integer : default_value;
}

int64_t bz_onnx_required_int(const struct bz_onnx_call *call, const char *name)
{
	if (!bz_onnx_attribute(call, name, BZ_ONNX_INT))
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s is missing", name);
	return bz_onnx_int(call, name, 0);
}

float bz_onnx_float(const struct bz_onnx_call *call, const char *name, float default_value)
{
	const struct bz_onnx_attribute *attribute = bz_onnx_attribute(call, name, BZ_ONNX_FLOAT);

	return attribute ? attribute->real : default_value;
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

int bz_onnx_axis(const struct bz_onnx_call *call, int64_t default_value, int rank)
{
	return bz_normalise_axis(bz_onnx_int(call, "axis", default_value), rank);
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

bool bz_onnx_may_assume(const struct bz_onnx_call *call)
{
	struct bz_onnx_source *source = call->scope->importer->source;

	source->has_assumptions |= source->mode == BZ_IMPORT_OPTIMISTIC;
	return source->mode == BZ_IMPORT_OPTIMISTIC;
}

bool bz_onnx_is_from_data(const struct bz_onnx_call *call, const struct bz_expr *size)
{
	return !bz_expr_predates(size, call->scope->importer->input_atoms);
}

const struct bz_expr *bz_onnx_size(const struct bz_onnx_call *call, const struct bz_expr *size)
{
	int64_t fixed;

	if (bz_expr_constant(size, &fixed) && (fixed < 0 || fixed > BZ_MAX_SIZE))
		bz_raise(BRAZE_ERROR_MODEL, "an axis cannot have size %" PRId64, fixed);
	bz_onnx_require(call, bz_onnx_number(call, 0), BZ_AT_MOST, size);
	return size;
}

int64_t bz_onnx_count(const struct bz_onnx_call *call, const char *name, int64_t default_value)
{
	int64_t count = default_value ? bz_onnx_int(call, name, default_value) :
					bz_onnx_required_int(call, name);

	if (count < 1 || count > INT32_MAX)
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s cannot be %" PRId64, name, count);
	return count;
}

enum braze_dtype bz_onnx_type(const struct bz_onnx_call *call, const char *name,
			      enum braze_dtype default_value)
{
	int64_t element_type = bz_onnx_int(call, name, 0);

	return element_type ? bz_onnx_dtype(element_type) : default_value;
}

bool bz_onnx_wants(const struct bz_onnx_call *call, size_t index)
{
	return index < call->output_count && *call->node->outputs.items[index];
}

struct bz_value *bz_onnx_input(const struct bz_onnx_call *call, size_t index, int rank)
{
	struct bz_value *input = call->inputs[index];

	if (input && input->shape.rank != rank)
		bz_raise(BRAZE_ERROR_MODEL, "input %zu ('%s') must have %d axes, but has %d", index,
			 call->node->inputs.items[index], rank, input->shape.rank);
	return input;
}

struct bz_value *bz_onnx_tensor_input(const struct bz_onnx_call *call, size_t index)
{
	const struct bz_onnx_container *container = bz_onnx_container(call->inputs[index]);

	if (container)
		bz_raise(BRAZE_ERROR_MODEL, "input %zu ('%s') must be a tensor, but is %s", index,
			 call->node->inputs.items[index],
			 container->present ? "an optional" : "a sequence");
	return call->inputs[index];
}

const struct bz_onnx_container *bz_onnx_sequence_input(const struct bz_onnx_call *call,
						       size_t index)
{
	const struct bz_onnx_container *container = bz_onnx_container(call->inputs[index]);

	if (!container || !container->is_sequence)
		bz_raise(BRAZE_ERROR_MODEL, "input %zu ('%s') must be a sequence", index,
			 call->node->inputs.items[index]);
	return bz_onnx_container(bz_onnx_unwrap(call->builder, call->inputs[index]));
}

void bz_onnx_refuse_inputs(const struct bz_onnx_call *call, size_t first)
{
	for (size_t i = first; i < call->input_count; i++)
		if (call->inputs[i])
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "input %zu ('%s') is not supported", i,
				 call->node->inputs.items[i]);
}

struct bz_value *bz_onnx_divide_axis(const struct bz_onnx_call *call, struct bz_value *x, int axis,
				     int64_t parts)
{
	const struct bz_expr *outer = bz_onnx_number(call, parts);

	return bz_compose_split_axis(call->builder, x, axis, outer,
				     bz_expr_floor_div(x->shape.dims[axis], outer));
}

struct bz_value *bz_onnx_scalar(const struct bz_onnx_call *call, struct bz_value *x)
{
	return bz_compose_reshape(call->builder, x, &(struct bz_shape){ 0 });
}
