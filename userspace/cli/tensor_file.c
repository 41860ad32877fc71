// SPDX-License-Identifier: MIT
#include "cli/tensor_file.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/pages.h"
#include "compiler/eval/scalar.h"
#include "compiler/onnx/tensor.h"
#include "compiler/text/syntax.h"

/* A TensorProto has no magic number. */
#define PROTO_SUFFIX ".pb"

struct reading {
	struct bz_arena *arena;
	const char *path;
	struct bz_span file;
	named_tensors tensors;
};

static struct braze_tensor parse_proto(const struct reading *r)
{
	struct bz_onnx_external_data *external = bz_onnx_external_data_new(r->arena, r->path);
	const char *location = bz_onnx_read_tensor_location(r->arena, r->file);
	struct bz_onnx_files files = { bz_graph_new(r->arena), .data = external };
	struct bz_onnx_tensor proto;

	if (location)
		bz_onnx_read_external(external, location);
	proto = bz_onnx_read_tensor(&files, r->file);
	struct braze_tensor tensor = { bz_onnx_read_tensor_name(r->arena, r->file),
				       (void *)proto.data, proto.dtype, .rank = proto.shape.rank };

	if (proto.nibbles)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "an input cannot have 4-bit elements");
	for (int axis = 0; axis < tensor.rank; axis++)
		bz_expr_constant(proto.shape.dims[axis], &tensor.shape[axis]);
	return tensor;
}

static void parse_file(void *context)
{
	struct reading *r = context;
	const char *suffix = strrchr(r->path, '.');
	struct braze_tensor tensor;

	if (npz_recognise(r->file)) {
		r->tensors = npz_parse(r->arena, r->file);
		return;
	}
	tensor = suffix && !strcmp(suffix, PROTO_SUFFIX) ? parse_proto(r) :
							   npy_parse(r->arena, r->file);
	tensor.name = tensor.name ?: "";
	bz_vec_push(r->arena, &r->tensors, tensor);
}

named_tensors tensor_file_read(struct bz_arena *arena, const char *path)
{
	struct reading reading = { arena, path, .file = bz_read_file(arena, path) };

	bz_raise_if(bz_error_wrap(bz_try(parse_file, &reading), "%s", path));
	return reading.tensors;
}

size_t tensor_elements(const struct braze_tensor *tensor)
{
	size_t count = 1;

	for (int axis = 0; axis < tensor->rank; axis++)
		count *= (size_t)tensor->shape[axis];
	return count;
}

const char *tensor_element_string(struct bz_arena *arena, enum braze_dtype dtype, const void *data,
				  size_t index)
{
	struct bz_text text = { .arena = arena };

	bz_element_print(&text, dtype, (const char *)data + index * bz_dtypes[dtype].size);
	return bz_text_string(&text);
}

/* A long double holds every value of every type. */
static long double exactly(enum braze_dtype dtype, union bz_scalar x)
{
	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return x.real;
	return bz_dtype_is(dtype, BZ_CLASS_SIGNED) ? (long double)x.integer :
						     (long double)x.natural;
}

void tensor_convert(struct bz_arena *arena, struct braze_tensor *tensor, enum braze_dtype dtype)
{
	bool rounds =
		bz_dtype_is(dtype, BZ_CLASS_FLOAT) && bz_dtype_is(tensor->dtype, BZ_CLASS_FLOAT);
	size_t count = tensor_elements(tensor);
	void *data = bz_alloc_pages(arena, count * bz_dtypes[dtype].size);

	for (size_t i = 0; i < count; i++) {
		union bz_scalar from = bz_scalar_load(tensor->dtype, tensor->data, i);
		union bz_scalar to = bz_scalar_cast(dtype, tensor->dtype, from);

		if (rounds ? isfinite(from.real) && !isfinite(to.real) :
			     exactly(dtype, to) != exactly(tensor->dtype, from))
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "%s: expected %s, got %s, and element %zu, %s, does not fit",
				 tensor->name, bz_dtypes[dtype].name, bz_dtypes[tensor->dtype].name,
				 i, tensor_element_string(arena, tensor->dtype, tensor->data, i));
		bz_scalar_store(dtype, data, i, to);
	}
	tensor->data = data;
	tensor->dtype = dtype;
}
