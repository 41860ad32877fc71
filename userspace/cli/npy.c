// SPDX-License-Identifier: MIT
#include "cli/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"

#define MAGIC "\223NUMPY"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)
#define DATA_ALIGNMENT 64

#define invalid(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

static const char *const type_codes[BZ_DTYPE_COUNT] = {
	[BRAZE_BOOL] = "b1",	[BRAZE_INT8] = "i1",	 [BRAZE_INT16] = "i2",
	[BRAZE_INT32] = "i4",	[BRAZE_INT64] = "i8",	 [BRAZE_UINT8] = "u1",
	[BRAZE_UINT16] = "u2",	[BRAZE_UINT32] = "u4",	 [BRAZE_UINT64] = "u8",
	[BRAZE_FLOAT16] = "f2", [BRAZE_BFLOAT16] = "V2", [BRAZE_FLOAT32] = "f4",
	[BRAZE_FLOAT64] = "f8",
};

/* The header is a Python dictionary with three keys. */
struct header {
	struct bz_arena *arena;
	const char *cursor;
	struct braze_tensor tensor;
	bool has_type, has_order, has_shape;
	bool big_endian, column_major;
};

static bool accept(struct header *h, const char *token)
{
	h->cursor += strspn(h->cursor, " \t\n");
	if (strncmp(h->cursor, token, strlen(token)) != 0)
		return false;
	h->cursor += strlen(token);
	return true;
}

static void expect(struct header *h, const char *token)
{
	if (!accept(h, token))
		invalid("the .npy header is damaged: expected %s", token);
}

static const char *parse_string(struct header *h)
{
	const char *quote = accept(h, "\"") ? "\"" : "'", *string;

	if (*quote == '\'')
		expect(h, quote);
	string = bz_strndup(h->arena, h->cursor, strcspn(h->cursor, quote));
	h->cursor += strlen(string);
	expect(h, quote);
	return string;
}

static void parse_type(struct header *h)
{
	const char *type;

	if (accept(h, "["))
		invalid("arrays of records are not supported");
	type = parse_string(h);
	h->big_endian = *type == '>';
	h->has_type = true;
	for (h->tensor.dtype = 0; h->tensor.dtype < BZ_DTYPE_COUNT; h->tensor.dtype++)
		if (!strcmp(type + strspn(type, "<>|="), type_codes[h->tensor.dtype]))
			return;
	invalid("the element type %s is not supported", type);
}

static void parse_order(struct header *h)
{
	h->column_major = accept(h, "True");
	if (!h->column_major)
		expect(h, "False");
	h->has_order = true;
}

static int64_t parse_size(struct header *h)
{
	int64_t size = 0;

	if (!isdigit((unsigned char)*h->cursor))
		invalid("the .npy header is damaged: expected a size");
	for (; isdigit((unsigned char)*h->cursor); h->cursor++) {
		size = size * 10 + (*h->cursor - '0');
		if (size > BZ_MAX_SIZE)
			invalid("an axis is longer than %" PRId64, BZ_MAX_SIZE);
	}
	return size;
}

/* After an item of a list that ends with @closer: whether another follows. */
static bool continues(struct header *h, const char *closer)
{
	if (accept(h, ","))
		return !accept(h, closer);
	expect(h, closer);
	return false;
}

static void parse_shape(struct header *h)
{
	expect(h, "(");
	h->tensor.rank = 0;
	for (bool more = !accept(h, ")"); more; more = continues(h, ")")) {
		if (h->tensor.rank == BRAZE_MAX_RANK)
			invalid("the array has more than %d axes", BRAZE_MAX_RANK);
		h->tensor.shape[h->tensor.rank++] = parse_size(h);
	}
	h->has_shape = true;
}

static void parse_dictionary(struct header *h)
{
	expect(h, "{");
	for (bool more = !accept(h, "}"); more; more = continues(h, "}")) {
		const char *key = parse_string(h);

		expect(h, ":");
		if (!strcmp(key, "descr"))
			parse_type(h);
		else if (!strcmp(key, "fortran_order"))
			parse_order(h);
		else if (!strcmp(key, "shape"))
			parse_shape(h);
		else
			invalid("the .npy header has an unknown key, %s", key);
	}
	if (!h->has_type || !h->has_order || !h->has_shape)
		invalid("the .npy header lacks descr, fortran_order or shape");
}

/* Returns the dictionary's text, and leaves the elements in @file. */
static const char *split_header(struct bz_arena *arena, struct bz_span *file)
{
	const unsigned char *bytes = file->data;
	size_t start = MAGIC_BYTES + 2, width;
	uint32_t length = 0;

	if (file->size < start || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
		invalid("this is not a .npy file");
	if (bytes[MAGIC_BYTES] < 1 || bytes[MAGIC_BYTES] > 3)
		invalid(".npy version %d is not supported", bytes[MAGIC_BYTES]);
	width = bytes[MAGIC_BYTES] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
	if (file->size >= start + width)
		memcpy(&length, bytes + start, width);
	start += width;
	if (file->size < start + length)
		invalid("the file is truncated within its header");
	*file = (struct bz_span){ bytes + start + length, file->size - start - length };
	return bz_strndup(arena, (const char *)bytes + start, length);
}

size_t npy_data_size(const struct braze_tensor *tensor)
{
	size_t size = bz_dtypes[tensor->dtype].size;

	for (int axis = 0; axis < tensor->rank; axis++)
		if (__builtin_mul_overflow(size, tensor->shape[axis], &size))
			invalid("the array is too large");
	return size;
}

static size_t column_major_position(const struct braze_tensor *tensor, size_t row_major)
{
	size_t position = 0;

	for (int axis = tensor->rank - 1; axis >= 0; axis--) {
		position = position * tensor->shape[axis] + row_major % tensor->shape[axis];
		row_major /= tensor->shape[axis];
	}
	return position;
}

static void *reorder(const struct header *h, struct bz_span data)
{
	size_t width = bz_dtypes[h->tensor.dtype].size;
	char *result = bz_alloc(h->arena, data.size, 1);

	for (size_t i = 0; i < data.size / width; i++) {
		size_t from = h->column_major ? column_major_position(&h->tensor, i) : i;
		const char *element = (const char *)data.data + from * width;

		for (size_t byte = 0; byte < width; byte++)
			result[i * width + byte] = element[h->big_endian ? width - 1 - byte : byte];
	}
	return result;
}

struct braze_tensor npy_parse(struct bz_arena *arena, struct bz_span file)
{
	struct header h = { .arena = arena, .cursor = split_header(arena, &file) };

	parse_dictionary(&h);
	if (file.size != npy_data_size(&h.tensor))
		invalid("the file %s: its shape takes %zu bytes, and it has %zu",
			file.size < npy_data_size(&h.tensor) ? "is truncated" : "is too long",
			npy_data_size(&h.tensor), file.size);
	h.tensor.data = h.big_endian || h.column_major ? reorder(&h, file) : (void *)file.data;
	return h.tensor;
}

void npy_write(struct bz_arena *arena, struct bz_draft *draft, const struct braze_tensor *tensor)
{
	static const char prefix[] = MAGIC "\1"; /* its terminator is the minor version */
	struct bz_text text = { .arena = arena };
	uint16_t length;

	bz_text_printf(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
		       bz_dtypes[tensor->dtype].size == 1 ? '|' : '<', type_codes[tensor->dtype]);
	for (int axis = 0; axis < tensor->rank; axis++)
		bz_text_printf(&text, "%" PRId64 ", ", tensor->shape[axis]);
	bz_text_printf(&text, ")}");
	while ((sizeof(prefix) + sizeof(length) + text.length + 1) % DATA_ALIGNMENT)
		bz_text_printf(&text, " ");
	bz_text_printf(&text, "\n");

	length = (uint16_t)text.length;
	bz_draft_write(draft, prefix, sizeof(prefix));
	bz_draft_write(draft, &length, sizeof(length));
	bz_draft_write(draft, text.data, text.length);
	bz_draft_write(draft, tensor->data, npy_data_size(tensor));
}
