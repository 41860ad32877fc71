// SPDX-License-Identifier: MIT
/* Element types and TensorProto. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "graph/compose.h"
#include "onnx/proto.h"
#include "onnx/wire.h"

/* Field numbers */
enum {
	TENSOR_DIMS = 1,
	TENSOR_DATA_TYPE = 2,
	TENSOR_FLOAT_DATA = 4,
	TENSOR_INT32_DATA = 5,
	TENSOR_INT64_DATA = 7,
	TENSOR_NAME = 8,
	TENSOR_RAW_DATA = 9,
	TENSOR_DOUBLE_DATA = 10,
	TENSOR_UINT64_DATA = 11,
	TENSOR_DATA_LOCATION = 14,
};

#define LOCATION_EXTERNAL 1

/* By TensorProto.DataType. Types that braze lacks have only a name. */
static const struct element_type {
	const char *lacking;
	enum braze_dtype dtype;
	uint32_t field; /* holds the elements, or for 16-bit floats their bits, unless they are raw
			 */
} element_types[] = {
	[1] = { NULL, BRAZE_FLOAT32, TENSOR_FLOAT_DATA },
	[2] = { NULL, BRAZE_UINT8, TENSOR_INT32_DATA },
	[3] = { NULL, BRAZE_INT8, TENSOR_INT32_DATA },
	[4] = { NULL, BRAZE_UINT16, TENSOR_INT32_DATA },
	[5] = { NULL, BRAZE_INT16, TENSOR_INT32_DATA },
	[6] = { NULL, BRAZE_INT32, TENSOR_INT32_DATA },
	[7] = { NULL, BRAZE_INT64, TENSOR_INT64_DATA },
	[8] = { .lacking = "string" },
	[9] = { NULL, BRAZE_BOOL, TENSOR_INT32_DATA },
	[10] = { NULL, BRAZE_FLOAT16, TENSOR_INT32_DATA },
	[11] = { NULL, BRAZE_FLOAT64, TENSOR_DOUBLE_DATA },
	[12] = { NULL, BRAZE_UINT32, TENSOR_UINT64_DATA },
	[13] = { NULL, BRAZE_UINT64, TENSOR_UINT64_DATA },
	[14] = { .lacking = "complex64" },
	[15] = { .lacking = "complex128" },
	[16] = { NULL, BRAZE_BFLOAT16, TENSOR_INT32_DATA },
	[17] = { .lacking = "float8e4m3fn" },
	[18] = { .lacking = "float8e4m3fnuz" },
	[19] = { .lacking = "float8e5m2" },
	[20] = { .lacking = "float8e5m2fnuz" },
	[21] = { .lacking = "uint4" },
	[22] = { .lacking = "int4" },
	[23] = { .lacking = "float4e2m1" },
	[24] = { .lacking = "float8e8m0" },
};

enum braze_dtype bz_onnx_dtype(int64_t element_type)
{
	if (element_type <= 0)
		bz_raise(BRAZE_ERROR_MODEL, "the element type is missing");
	if (element_type >= (int64_t)BZ_COUNT_OF(element_types))
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "element type number %" PRId64 " is not supported", element_type);
	if (element_types[element_type].lacking)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "element type %s is not supported",
			 element_types[element_type].lacking);
	return element_types[element_type].dtype;
}

const char *bz_onnx_read_tensor_name(struct bz_arena *arena, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("TensorProto", span);
	const char *name = "";

	while (bz_wire_next(&wire))
		if (wire.field == TENSOR_NAME)
			name = bz_wire_name(arena, &wire);
	return name;
}

/* Memory grows with the elements that are there, never with what the shape claims. */
static struct bz_span read_listed_elements(struct bz_arena *arena, struct bz_span span,
					   const struct element_type *type)
{
	struct bz_wire wire = bz_wire_open("TensorProto", span);
	struct bz_text elements = { .arena = arena };
	enum bz_wire_type encoding = type->field == TENSOR_FLOAT_DATA  ? BZ_WIRE_FIXED32 :
				     type->field == TENSOR_DOUBLE_DATA ? BZ_WIRE_FIXED64 :
									 BZ_WIRE_VARINT;
	uint64_t number;

	while (bz_wire_next(&wire))
		while (wire.field == type->field && bz_wire_take(&wire, encoding, &number))
			bz_text_append(&elements, &number, bz_dtypes[type->dtype].size);
	return (struct bz_span){ bz_text_string(&elements), elements.length };
}

static void read_dims(struct bz_graph *graph, struct bz_wire *wire, struct bz_shape *shape,
		      int64_t *count)
{
	uint64_t size;

	while (bz_wire_take(wire, BZ_WIRE_VARINT, &size)) {
		if (size > BZ_MAX_SIZE || __builtin_mul_overflow(*count, size, count) ||
		    *count > BZ_MAX_SIZE)
			bz_raise(BRAZE_ERROR_MODEL, "the tensor's size %" PRId64 " is impossible",
				 (int64_t)size);
		bz_shape_append(shape, bz_expr_int(&graph->exprs, size));
	}
}

struct bz_onnx_tensor bz_onnx_read_tensor(struct bz_graph *graph, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("TensorProto", span);
	struct bz_onnx_tensor tensor = { 0 };
	int64_t element_type = 0, count = 1;
	struct bz_span elements = { 0 };

	while (bz_wire_next(&wire)) {
		if (wire.field == TENSOR_DIMS)
			read_dims(graph, &wire, &tensor.shape, &count);
		else if (wire.field == TENSOR_DATA_TYPE)
			element_type = bz_wire_integer(&wire);
		else if (wire.field == TENSOR_RAW_DATA)
			elements = bz_wire_bytes(&wire);
		else if (wire.field == TENSOR_DATA_LOCATION &&
			 bz_wire_integer(&wire) == LOCATION_EXTERNAL)
			bz_raise(BRAZE_ERROR_UNSUPPORTED,
				 "external data is not supported; save the model as one file");
	}
	tensor.dtype = bz_onnx_dtype(element_type);
	if (!elements.size)
		elements = read_listed_elements(graph->arena, span, &element_types[element_type]);
	if (elements.size != count * bz_dtypes[tensor.dtype].size)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the tensor has %zu bytes of data, but its shape needs %zu", elements.size,
			 (size_t)count * bz_dtypes[tensor.dtype].size);
	tensor.data = elements.data;
	return tensor;
}
