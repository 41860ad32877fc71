// SPDX-License-Identifier: MIT
#include "api/compiler/tools.h"

#include "base/file.h"
#include "compiler/compiler.h"
#include "compiler/ir/scalar.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/tensor.h"
#include "compiler/text/syntax.h"
#include "runtime/device/name.h"

struct optimisation {
	struct bz_arena *arena;
	struct bz_source source;
	const char *passes, *text;
};

static void optimise(void *context)
{
	struct optimisation *o = context;

	o->text = bz_compile_passes(o->arena, &o->source, o->passes);
}

const char *bz_tool_run_passes(struct bz_arena *arena, const char *path, const char *fusion,
			       const char *passes)
{
	struct optimisation o = { arena,
				  { bz_read_file(arena, path), .path = path, .fusion = fusion },
				  .passes = passes };

	bz_raise_if(bz_error_wrap(bz_try(optimise, &o), "%s", path));
	return o.text;
}

const char *bz_tool_list_operators(struct bz_arena *arena)
{
	struct bz_text text = { .arena = arena };

	bz_text_printf(&text, "| Family | Operators |\n|---|---|\n");
	for (const struct bz_onnx_family *family = bz_onnx_families; family->title; family++) {
		bz_text_printf(&text, "| %s |", family->title);
		for (const struct bz_onnx_operator *entry = family->operators; entry->name; entry++)
			bz_text_printf(&text, " %s%s", entry->name, entry[1].name ? "," : "");
		bz_text_printf(&text, " |\n");
	}
	return bz_text_string(&text);
}

const char *bz_tool_oldest_gpu_target(struct bz_arena *arena)
{
	return bz_target_of_name(arena, bz_device_parse("cuda"));
}

struct braze_tensor bz_tool_read_tensor_proto(struct bz_arena *arena, const char *path,
					      struct bz_span file)
{
	struct bz_onnx_external_data *external = bz_onnx_external_data_new(arena, path);
	const char *location = bz_onnx_read_tensor_location(arena, file);
	struct bz_onnx_files files = { bz_graph_new(arena), .data = external };
	struct bz_onnx_tensor proto;
	struct braze_tensor tensor;

	if (location)
		bz_onnx_read_external(external, location);
	proto = bz_onnx_read_tensor(&files, file);
	if (proto.nibbles)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "an input cannot have 4-bit elements");
	tensor = (struct braze_tensor){ bz_onnx_read_tensor_name(arena, file), (void *)proto.data,
					proto.dtype, .rank = proto.shape.rank };
	for (int axis = 0; axis < tensor.rank; axis++)
		bz_expr_constant(proto.shape.dims[axis], &tensor.shape[axis]);
	return tensor;
}

long double bz_tool_element(const struct braze_tensor *tensor, size_t index)
{
	union bz_scalar x = bz_scalar_load(tensor->dtype, tensor->data, index);

	if (bz_dtype_is(tensor->dtype, BZ_CLASS_FLOAT))
		return x.real;
	return bz_dtype_is(tensor->dtype, BZ_CLASS_SIGNED) ? (long double)x.integer :
							     (long double)x.natural;
}

const char *bz_tool_element_text(struct bz_arena *arena, const struct braze_tensor *tensor,
				 size_t index)
{
	struct bz_text text = { .arena = arena };

	bz_element_print(&text, tensor->dtype,
			 (const char *)tensor->data + index * bz_dtypes[tensor->dtype].size);
	return bz_text_string(&text);
}

void bz_tool_cast_element(const struct braze_tensor *to, size_t index,
			  const struct braze_tensor *from, size_t from_index)
{
	union bz_scalar x = bz_scalar_load(from->dtype, from->data, from_index);

	bz_scalar_store(to->dtype, to->data, index, bz_scalar_cast(to->dtype, from->dtype, x));
}
