/* SPDX-License-Identifier: MIT */
/*
 * The protobuf wire format, read in place. Every length is checked against what is left, and a
 * nested message is only a span until its reader asks for it, so nothing here recurses.
 */
#ifndef BZ_ONNX_WIRE_H
#define BZ_ONNX_WIRE_H

#include "compiler/ir/graph.h"

enum bz_wire_type {
	BZ_WIRE_VARINT = 0,
	BZ_WIRE_FIXED64 = 1,
	BZ_WIRE_BYTES = 2,
	BZ_WIRE_FIXED32 = 5,
};

/* A cursor over the fields of one message. */
struct bz_wire {
	const char *message; /* Errors name this message type. */
	struct bz_span rest;

	uint32_t field;
	enum bz_wire_type type;
	uint64_t number;      /* This is the field's value, unless that is bytes. */
	struct bz_span bytes; /* This is the encoded value, without any length. */
};

static inline struct bz_wire bz_wire_open(const char *message, struct bz_span span)
{
	return (struct bz_wire){ .message = message, .rest = span };
}

/* Moves to the next field, or returns false at the end of the message. */
bool bz_wire_next(struct bz_wire *wire);

/* These return the current field's value, and raise if it has another type. */
int64_t bz_wire_integer(const struct bz_wire *wire);
float bz_wire_float(const struct bz_wire *wire);
struct bz_span bz_wire_bytes(const struct bz_wire *wire);

/*
 * Returns a terminated copy. It is short, valid UTF-8 without control characters, so it is safe to
 * show.
 */
const char *bz_wire_name(struct bz_arena *arena, const struct bz_wire *wire);

/* Takes the next number of the current repeated field, packed or not, or returns false. */
bool bz_wire_take(struct bz_wire *wire, enum bz_wire_type type, uint64_t *number);

#endif
