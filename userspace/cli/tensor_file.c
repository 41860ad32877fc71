// SPDX-License-Identifier: MIT
#include "cli/tensor_file.h"

#include <math.h>
#include <string.h>

#include "api/compiler/tools.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/pages.h"

/* A TensorProto has no magic number. */
#define PROTO_SUFFIX ".pb"

struct reading {
	struct bz_arena *arena;
	const char *path;
	struct bz_span file;
	named_tensors tensors;
};

static void parse_file(void *context)
{
	struct reading *r = context;
	const char *suffix = strrchr(r->path, '.');
	struct braze_tensor tensor;

	if (npz_recognise(r->file)) {
		r->tensors = npz_parse(r->arena, r->file);
		return;
	}
	tensor = suffix && !strcmp(suffix, PROTO_SUFFIX) ?
			 bz_tool_read_tensor_proto(r->arena, r->path, r->file) :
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

void tensor_convert(struct bz_arena *arena, struct braze_tensor *tensor, enum braze_dtype dtype)
{
	bool rounds =
		bz_dtype_is(dtype, BZ_CLASS_FLOAT) && bz_dtype_is(tensor->dtype, BZ_CLASS_FLOAT);
	size_t count = tensor_elements(tensor);
	struct braze_tensor converted = *tensor;

	converted.dtype = dtype;
	converted.data = bz_alloc_pages(arena, count * bz_dtypes[dtype].size);
	for (size_t i = 0; i < count; i++) {
		long double from = bz_tool_element(tensor, i), to;

		bz_tool_cast_element(&converted, i, tensor, i);
		to = bz_tool_element(&converted, i);
		if (rounds ? isfinite(from) && !isfinite(to) : to != from)
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "%s: expected %s, got %s, and element %zu, %s, does not fit",
				 tensor->name, bz_dtypes[dtype].name, bz_dtypes[tensor->dtype].name,
				 i, bz_tool_element_text(arena, tensor, i));
	}
	*tensor = converted;
}
