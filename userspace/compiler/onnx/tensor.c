// SPDX-License-Identifier: MIT
#include "compiler/onnx/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "compiler/compose/quantised.h"
#include "compiler/onnx/wire.h"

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
	TENSOR_EXTERNAL_DATA = 13,
	TENSOR_DATA_LOCATION = 14,
};
enum {
	ENTRY_KEY = 1,
	ENTRY_VALUE = 2,
};

enum {
	SPARSE_VALUES = 1,
	SPARSE_INDICES = 2,
	SPARSE_DIMS = 3,
};

#define LOCATION_EXTERNAL 1

/* A few bytes of a file can ask for any size. This is as much as a dense tensor in it can have. */
#define MAX_SPARSE_BYTES ((size_t)1 << 31)

/*
 * It is indexed by TensorProto.DataType. Only a constant can have a type that braze lacks, and only
 * one with a field.
 */
static const struct element_type {
	const char *lacking;
	enum braze_dtype dtype;
	uint32_t field; /* This field holds the elements or their bits, unless they are raw. */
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
	[21] = { "uint4", BRAZE_UINT8, TENSOR_INT32_DATA },
	[22] = { "int4", BRAZE_INT8, TENSOR_INT32_DATA },
	[23] = { .lacking = "float4e2m1" },
	[24] = { .lacking = "float8e8m0" },
	[25] = { .lacking = "uint2" },
	[26] = { .lacking = "int2" },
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

struct external {
	const char *location, *offset, *length; /* This may be NULL. */
};

static void read_external_entry(struct bz_arena *arena, struct bz_span span,
				struct external *external)
{
	struct bz_wire wire = bz_wire_open("StringStringEntryProto", span);
	const char *key = "", *value = "";

	while (bz_wire_next(&wire)) {
		if (wire.field == ENTRY_KEY)
			key = bz_wire_name(arena, &wire);
		else if (wire.field == ENTRY_VALUE)
			value = bz_wire_name(arena, &wire);
	}
	if (!strcmp(key, "location"))
		external->location = value;
	else if (!strcmp(key, "offset"))
		external->offset = value;
	else if (!strcmp(key, "length"))
		external->length = value;
}

const char *bz_onnx_read_tensor_location(struct bz_arena *arena, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("TensorProto", span);
	struct external external = { 0 };
	bool is_external = false;

	while (bz_wire_next(&wire)) {
		if (wire.field == TENSOR_EXTERNAL_DATA)
			read_external_entry(arena, bz_wire_bytes(&wire), &external);
		else if (wire.field == TENSOR_DATA_LOCATION)
			is_external = bz_wire_integer(&wire) == LOCATION_EXTERNAL;
	}
	return is_external ? external.location : NULL;
}

static size_t byte_count(const char *digits, const char *what)
{
	unsigned long long count;
	char *end;

	errno = 0;
	count = strtoull(digits, &end, 10);
	if (*digits < '0' || *digits > '9' || *end || errno)
		bz_raise(BRAZE_ERROR_MODEL, "the %s of its data, '%s', is no number", what, digits);
	return count;
}

static struct bz_span external_elements(struct bz_onnx_files *files,
					const struct external *external, size_t needed)
{
	size_t offset = external->offset ? byte_count(external->offset, "offset") : 0;
	size_t length = external->length ? byte_count(external->length, "length") : needed;
	struct bz_span file;

	if (!external->location || !*external->location)
		bz_raise(BRAZE_ERROR_MODEL, "its data is external, but has no location");
	file = bz_onnx_external_file(files, external->location);
	if (offset > file.size || length > file.size - offset)
		bz_raise(BRAZE_ERROR_MODEL,
			 "its data is %zu bytes from offset %zu of %s, but that file has only %zu",
			 length, offset, external->location, file.size);
	return (struct bz_span){ (const char *)file.data + offset, length };
}

static bool is_int4_type(int64_t element_type)
{
	return element_type > 0 && element_type < (int64_t)BZ_COUNT_OF(element_types) &&
	       element_types[element_type].lacking && element_types[element_type].field;
}

struct bz_onnx_tensor bz_onnx_read_tensor(struct bz_onnx_files *files, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("TensorProto", span);
	struct bz_graph *graph = files->graph;
	struct bz_onnx_tensor tensor = { 0 };
	int64_t element_type = 0, count = 1;
	struct external external = { 0 };
	struct bz_span elements = { 0 };
	bool is_external = false;
	size_t needed;

	while (bz_wire_next(&wire)) {
		if (wire.field == TENSOR_DIMS)
			read_dims(graph, &wire, &tensor.shape, &count);
		else if (wire.field == TENSOR_DATA_TYPE)
			element_type = bz_wire_integer(&wire);
		else if (wire.field == TENSOR_RAW_DATA)
			elements = bz_wire_bytes(&wire);
		else if (wire.field == TENSOR_EXTERNAL_DATA)
			read_external_entry(graph->arena, bz_wire_bytes(&wire), &external);
		else if (wire.field == TENSOR_DATA_LOCATION)
			is_external = bz_wire_integer(&wire) == LOCATION_EXTERNAL;
	}
	tensor.nibbles = is_int4_type(element_type);
	tensor.dtype =
		tensor.nibbles ? element_types[element_type].dtype : bz_onnx_dtype(element_type);
	needed = tensor.nibbles ? (size_t)(count + 1) / 2 :
				  (size_t)count * bz_dtypes[tensor.dtype].size;
	if (is_external)
		elements = external_elements(files, &external, needed);
	else if (!elements.size)
		elements = read_listed_elements(graph->arena, span, &element_types[element_type]);
	if (elements.size != needed)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the tensor has %zu bytes of data, but its shape needs %zu", elements.size,
			 needed);
	tensor.data = elements.data;
	return tensor;
}

struct bz_onnx_sparse_parts bz_onnx_read_sparse_parts(struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("SparseTensorProto", span);
	struct bz_onnx_sparse_parts parts = { 0 };

	while (bz_wire_next(&wire)) {
		if (wire.field == SPARSE_VALUES)
			parts.values = bz_wire_bytes(&wire);
		else if (wire.field == SPARSE_INDICES)
			parts.indices = bz_wire_bytes(&wire);
	}
	return parts;
}

static int64_t fixed(const struct bz_expr *size)
{
	int64_t value = 0;

	bz_expr_constant(size, &value);
	return value;
}

/* Each element has either one position among the @count, or one for each axis of @shape. */
static size_t sparse_position(const struct bz_onnx_tensor *indices, size_t element,
			      const struct bz_shape *shape, int64_t count)
{
	int axes = indices->shape.rank == 1 ? 1 : shape->rank;
	int64_t position = 0;

	for (int axis = 0; axis < axes; axis++) {
		int64_t size = indices->shape.rank == 1 ? count : fixed(shape->dims[axis]);
		int64_t index = bz_scalar_load(indices->dtype, indices->data, element * axes + axis)
					.integer;

		if (index < 0 || index >= size)
			bz_raise(BRAZE_ERROR_MODEL, "its index %" PRId64 " is out of range", index);
		position = position * size + index;
	}
	return (size_t)position;
}

struct bz_onnx_tensor bz_onnx_read_sparse_tensor(struct bz_onnx_files *files, struct bz_span span)
{
	struct bz_onnx_sparse_parts parts = bz_onnx_read_sparse_parts(span);
	struct bz_onnx_tensor values = bz_onnx_read_tensor(files, parts.values);
	struct bz_onnx_tensor indices = bz_onnx_read_tensor(files, parts.indices);
	struct bz_wire wire = bz_wire_open("SparseTensorProto", span);
	struct bz_onnx_tensor dense = { .dtype = values.dtype };
	size_t size = bz_dtypes[values.dtype].size;
	const struct bz_shape *listed = &indices.shape;
	int64_t count = 1;
	char *data;

	while (bz_wire_next(&wire))
		if (wire.field == SPARSE_DIMS)
			read_dims(files->graph, &wire, &dense.shape, &count);
	if (values.nibbles || indices.nibbles || !bz_dtype_is(indices.dtype, BZ_CLASS_INTEGER) ||
	    values.shape.rank != 1 || !listed->rank || listed->rank > 2 ||
	    listed->dims[0] != values.shape.dims[0] ||
	    (listed->rank == 2 && fixed(listed->dims[1]) != dense.shape.rank))
		bz_raise(BRAZE_ERROR_MODEL, "its values and indices do not fit together");
	if ((size_t)count > MAX_SPARSE_BYTES / size)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "a sparse tensor may stand for 2 GiB at most");
	dense.data = data = bz_new_array(files->graph->arena, char, (size_t)count *size);
	for (size_t i = 0; i < (size_t)fixed(values.shape.dims[0]); i++)
		memcpy(data + sparse_position(&indices, i, &dense.shape, count) * size,
		       (const char *)values.data + i * size, size);
	return dense;
}

struct bz_value *bz_onnx_build_tensor(struct bz_builder *b, const struct bz_onnx_tensor *tensor)
{
	const struct bz_expr *count = bz_shape_elements(&b->graph->exprs, &tensor->shape);
	struct bz_shape packed = { 1, { bz_expr_ceil_div(count, bz_expr_int(count->pool, 2)) } };
	struct bz_value *bytes;

	if (!tensor->nibbles)
		return bz_build_constant(b, tensor->dtype, &tensor->shape, tensor->data);
	bytes = bz_build_constant(b, tensor->dtype, &packed, tensor->data);
	return bz_compose_reshape(b, bz_compose_unpack(b, bytes, 4, count), &tensor->shape);
}
