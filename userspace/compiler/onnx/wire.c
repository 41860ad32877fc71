// SPDX-License-Identifier: MIT
#include "compiler/onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/printable.h"
#include "base/watch.h"

#define MAX_FIELD ((1u << 29) - 1)
#define MAX_NAME_BYTES 65536
#define BYTES_PER_POLL (1 << 20)

static _Noreturn void damaged(const struct bz_wire *wire, const char *cause)
{
	bz_raise(BRAZE_ERROR_MODEL, "the file is damaged: field %" PRIu32 " of a %s %s",
		 wire->field, wire->message, cause);
}

static struct bz_span take_bytes(const struct bz_wire *wire, struct bz_span *from, uint64_t size)
{
	struct bz_span taken = { from->data, size };

	if (size > from->size)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the file is truncated or damaged: field %" PRIu32
			 " of a %s needs %" PRIu64 " bytes, but %zu are left",
			 wire->field, wire->message, size, from->size);
	if (size > from->size % BYTES_PER_POLL)
		bz_raise_if(bz_watch_poll());
	from->data = (const char *)from->data + size;
	from->size -= size;
	return taken;
}

static uint64_t take_number(const struct bz_wire *wire, struct bz_span *from,
			    enum bz_wire_type type)
{
	uint64_t number = 0;

	if (type != BZ_WIRE_VARINT) {
		struct bz_span bytes = take_bytes(wire, from, type == BZ_WIRE_FIXED32 ? 4 : 8);

		memcpy(&number, bytes.data, bytes.size);
		return number;
	}
	for (int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = *(const uint8_t *)take_bytes(wire, from, 1).data;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return number;
	}
	damaged(wire, "has a number of more than 64 bits");
}

bool bz_wire_next(struct bz_wire *wire)
{
	uint64_t tag;

	if (!wire->rest.size)
		return false;
	tag = take_number(wire, &wire->rest, BZ_WIRE_VARINT);
	if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD)
		damaged(wire, "is followed by no valid field");
	wire->field = tag >> 3;
	wire->type = tag & 7;

	switch (wire->type) {
	case BZ_WIRE_BYTES:
		wire->bytes = take_bytes(wire, &wire->rest,
					 take_number(wire, &wire->rest, BZ_WIRE_VARINT));
		return true;
	case BZ_WIRE_VARINT:
	case BZ_WIRE_FIXED32:
	case BZ_WIRE_FIXED64:
		wire->bytes = wire->rest;
		wire->number = take_number(wire, &wire->rest, wire->type);
		wire->bytes.size -= wire->rest.size;
		return true;
	}
	damaged(wire, "has an unknown wire type");
}

static void expect(const struct bz_wire *wire, enum bz_wire_type type)
{
	if (wire->type != type)
		damaged(wire, "has the wrong wire type");
}

int64_t bz_wire_integer(const struct bz_wire *wire)
{
	expect(wire, BZ_WIRE_VARINT);
	return (int64_t)wire->number;
}

float bz_wire_float(const struct bz_wire *wire)
{
	float value;

	expect(wire, BZ_WIRE_FIXED32);
	memcpy(&value, wire->bytes.data, sizeof(value));
	return value;
}

struct bz_span bz_wire_bytes(const struct bz_wire *wire)
{
	expect(wire, BZ_WIRE_BYTES);
	return wire->bytes;
}

const char *bz_wire_name(struct bz_arena *arena, const struct bz_wire *wire)
{
	struct bz_span bytes = bz_wire_bytes(wire);
	const char *name;

	if (bytes.size > MAX_NAME_BYTES)
		damaged(wire, "is too long for a name");
	name = bz_strndup(arena, bytes.data, bytes.size);
	if (bz_printable_length(name) < bytes.size)
		damaged(wire, "is a name that is not printable UTF-8");
	return name;
}

bool bz_wire_take(struct bz_wire *wire, enum bz_wire_type type, uint64_t *number)
{
	if (wire->type != BZ_WIRE_BYTES)
		expect(wire, type);
	if (!wire->bytes.size)
		return false;
	*number = take_number(wire, &wire->bytes, type);
	return true;
}
