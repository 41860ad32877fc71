// SPDX-License-Identifier: MIT
/* ONNX files, changed field by field, so that most still get as far as the code generator. */
#include <string.h>

#include "compiler/onnx/operators.h"
#include "compiler/onnx/wire.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

#define MOST_DEPTH 24
#define MOST_DATA_BYTES 8192

enum kind {
	OPAQUE,
	VALUE_NAME,
	OP_TYPE,
	WORD,
	SIZE,
	ELEMENT_TYPE,
	OPSET_VERSION,
	INTEGER,
	REAL,
	DATA,
	/* messages */
	MODEL,
	OPSET,
	FUNCTION,
	GRAPH,
	NODE,
	ATTRIBUTE,
	TENSOR,
	INPUT,
	OUTPUT,
	TYPE,
	TENSOR_TYPE,
	SHAPE,
	DIMENSION,
	KIND_COUNT
};

/* The part of onnx.proto that matters: by message and field number. */
static const uint8_t schema[KIND_COUNT][26] = {
	[MODEL] = { [7] = GRAPH, [8] = OPSET, [25] = FUNCTION },
	[OPSET] = { [2] = OPSET_VERSION },
	[FUNCTION] = { [4] = VALUE_NAME, [5] = VALUE_NAME, [7] = NODE, [11] = ATTRIBUTE },
	[GRAPH] = { [1] = NODE, [5] = TENSOR, [11] = INPUT, [12] = OUTPUT },
	[NODE] = { [1] = VALUE_NAME, [2] = VALUE_NAME, [4] = OP_TYPE, [5] = ATTRIBUTE },
	[ATTRIBUTE] = { [1] = WORD, REAL, INTEGER, WORD, TENSOR, GRAPH, REAL, INTEGER, WORD },
	[TENSOR] = { [1] = SIZE, [2] = ELEMENT_TYPE, [8] = VALUE_NAME, [9] = DATA },
	[INPUT] = { [1] = VALUE_NAME, [2] = TYPE },
	[OUTPUT] = { [1] = VALUE_NAME },
	[TYPE] = { [1] = TENSOR_TYPE },
	[TENSOR_TYPE] = { [1] = ELEMENT_TYPE, [2] = SHAPE },
	[SHAPE] = { [1] = DIMENSION },
	[DIMENSION] = { [1] = SIZE, [2] = WORD },
};

#define DIMENSION_PARAM 2

/* By TensorProto.DataType */
static const uint8_t element_bytes[] = { 0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2 };
#define FLOAT_TYPE 1

struct field;
typedef BZ_VEC(struct field *) fields;

struct field {
	enum kind kind;
	struct field *parent;
	uint32_t number;
	enum bz_wire_type type;
	uint64_t value;
	struct bz_span bytes;
	fields children;
};

struct tree {
	struct field root;
	fields all;
};

struct mutation {
	struct bz_arena arena;
	struct dice dice;
	struct bz_span file, other;
	struct tree tree;
	struct bz_text result;
};

static void parse(struct bz_arena *arena, struct tree *tree, struct field *message, int depth)
{
	struct bz_wire wire = bz_wire_open("message", message->bytes);

	while (bz_wire_next(&wire)) {
		struct field *field = bz_new(arena, struct field);
		enum kind kind = wire.field < sizeof(schema[0]) && depth < MOST_DEPTH ?
					 schema[message->kind][wire.field] :
					 OPAQUE;

		if (kind >= MODEL && wire.type != BZ_WIRE_BYTES)
			kind = OPAQUE;
		*field = (struct field){ kind,	    message,	 wire.field,
					 wire.type, wire.number, .bytes = wire.bytes };
		bz_vec_push(arena, &message->children, field);
		if (kind != OPAQUE)
			bz_vec_push(arena, &tree->all, field);
		if (kind >= MODEL)
			parse(arena, tree, field, depth + 1);
	}
}

static void read_tree(struct bz_arena *arena, struct tree *tree, struct bz_span file)
{
	tree->root = (struct field){ MODEL, .bytes = file };
	parse(arena, tree, &tree->root, 0);
	if (!tree->all.count)
		bz_raise(BRAZE_ERROR_MODEL, "there is nothing to change");
}

static void write_varint(struct bz_text *out, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		bz_text_append(out, &(uint8_t){ value | 0x80 }, 1);
	bz_text_append(out, &value, 1);
}

static void write_message(struct bz_text *out, const struct field *message)
{
	bz_vec_each(child, &message->children) {
		const struct field *field = *child;
		struct bz_text inner = { .arena = out->arena };

		write_varint(out, field->number << 3 | field->type);
		if (field->type == BZ_WIRE_VARINT) {
			write_varint(out, field->value);
		} else if (field->type != BZ_WIRE_BYTES) {
			bz_text_append(out, &field->value, field->type == BZ_WIRE_FIXED32 ? 4 : 8);
		} else {
			if (field->kind >= MODEL)
				write_message(&inner, field);
			else
				bz_text_append(&inner, field->bytes.data, field->bytes.size);
			write_varint(out, inner.length);
			bz_text_append(out, inner.data, inner.length);
		}
	}
}

static struct bz_span span_of(const char *text)
{
	return (struct bz_span){ text, strlen(text) };
}

static bool same_bytes(struct bz_span a, struct bz_span b)
{
	return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

/* One of @list, or NULL. */
static struct field *any_of_kind(struct mutation *m, const fields *list, enum kind kind)
{
	struct field *chosen = NULL;
	size_t seen = 0;

	bz_vec_each(field, list)
		if ((*field)->kind == kind && !roll(&m->dice, ++seen))
			chosen = *field;
	return chosen;
}

static uint64_t element_type_of(struct mutation *m, const struct field *tensor)
{
	const struct field *type = any_of_kind(m, &tensor->children, ELEMENT_TYPE);

	return type && type->value < sizeof(element_bytes) ? type->value : 0;
}

/* Repeats or cuts the elements, to suit a changed shape or type. */
static void refit(struct mutation *m, struct field *data)
{
	size_t bytes = element_bytes[element_type_of(m, data->parent)];
	struct bz_span old = data->bytes;
	char *fitted;

	bz_vec_each(field, &data->parent->children)
		if ((*field)->kind == SIZE &&
		    __builtin_mul_overflow(bytes, (*field)->value, &bytes))
			return;
	if (bytes == old.size || bytes > MOST_DATA_BYTES)
		return;
	fitted = bz_alloc(&m->arena, bytes, 1);
	for (size_t i = 0; old.size && i < bytes; i++)
		fitted[i] = ((const char *)old.data)[i % old.size];
	data->bytes = (struct bz_span){ fitted, bytes };
}

static void change_element(struct mutation *m, struct field *data)
{
	uint64_t type = element_type_of(m, data->parent);
	size_t size = element_bytes[type] ?: 1;
	char *element = bz_memdup(&m->arena, data->bytes.data, data->bytes.size);
	float real = (float)odd_real(&m->dice);
	int64_t integer = 0;

	if (data->bytes.size < size)
		return;
	data->bytes.data = element;
	element += roll(&m->dice, data->bytes.size / size) * size;
	memcpy(&integer, element, size);
	integer = odd_integer(&m->dice, integer);
	memcpy(element, type == FLOAT_TYPE ? (void *)&real : &integer, size);
}

/* Mostly its equals change with it, or the operands would no longer agree. */
static void change_everywhere(struct mutation *m, struct field *chosen, uint64_t value)
{
	static const char *const names[] = { "n", "m", "k" };
	const char *name =
		chosen->kind == SIZE && !roll(&m->dice, 5) ? pick(&m->dice, names) : NULL;
	bool everywhere = roll(&m->dice, 3);
	struct field old = *chosen;

	bz_vec_each(at, &m->tree.all) {
		struct field *field = *at;

		if (everywhere ? field->kind != old.kind || field->value != old.value :
				 field != chosen)
			continue;
		if (!name)
			field->value = value;
		else if (field->parent->kind == DIMENSION)
			*field = (struct field){ WORD, field->parent, DIMENSION_PARAM,
						 BZ_WIRE_BYTES, .bytes = span_of(name) };
	}
}

/* Mostly for one of the same family, which takes similar operands. */
static void change_operator(struct mutation *m, struct field *field)
{
	bool any = !roll(&m->dice, 3);
	struct bz_span old = field->bytes;
	size_t seen = 0;

	for (const struct bz_onnx_family *family = bz_onnx_families; family->title; family++) {
		const struct bz_onnx_operator *entry;
		bool related = any;

		for (entry = family->operators; entry->name; entry++)
			related |= same_bytes(old, span_of(entry->name));
		for (entry = family->operators; related && entry->name; entry++)
			if (!roll(&m->dice, ++seen))
				field->bytes =
					span_of((strrchr(entry->name, '.') ?: entry->name - 1) + 1);
	}
}

static void change_bytes(struct mutation *m, struct field *field)
{
	size_t room = field->bytes.size + 16;
	uint8_t *bytes = bz_alloc(&m->arena, room, 1);

	memcpy(bytes, field->bytes.data, field->bytes.size);
	field->bytes = (struct bz_span){ bytes, LLVMFuzzerMutate(bytes, field->bytes.size, room) };
}

static void remove_field(struct field *field)
{
	fields *list = &field->parent->children;
	size_t kept = 0;

	bz_vec_each(sibling, list)
		if (*sibling != field)
			list->items[kept++] = *sibling;
	list->count = kept;
}

static void rearrange(struct mutation *m, struct field *field)
{
	fields *list = &field->parent->children;
	struct field *sibling = any_of_kind(m, list, field->kind);

	if (!roll(&m->dice, 3))
		remove_field(field);
	else if (!sibling || sibling == field)
		bz_vec_push(&m->arena, list, field);
	else
		bz_vec_each(at, list)
			*at = *at == field ? sibling : *at == sibling ? field : *at;
}

static void change(struct mutation *m, struct field *field)
{
	float real = (float)odd_real(&m->dice);

	switch (roll(&m->dice, 6) ? field->kind : OPAQUE) {
	case VALUE_NAME:
		field->bytes = roll(&m->dice, 6) ? any_of_kind(m, &m->tree.all, VALUE_NAME)->bytes :
						   span_of("");
		break;
	case OP_TYPE:
		change_operator(m, field);
		break;
	case WORD:
		change_bytes(m, field);
		break;
	case SIZE:
		change_everywhere(m, field, odd_integer(&m->dice, (int64_t)field->value));
		break;
	case ELEMENT_TYPE:
		change_everywhere(m, field, 1 + roll(&m->dice, roll(&m->dice, 8) ? 13 : 26));
		break;
	case OPSET_VERSION:
		field->value = 1 + roll(&m->dice, BZ_ONNX_NEWEST_OPSET);
		break;
	case INTEGER:
		field->value = odd_integer(&m->dice, (int64_t)field->value);
		break;
	case REAL:
		memcpy(&field->value, &real, sizeof(real));
		break;
	case DATA:
		change_element(m, field);
		break;
	default:
		rearrange(m, field);
	}
}

/* Names are the most common fields, but numbers lead further. */
static void change_something(struct mutation *m)
{
	static const enum kind likely[] = { SIZE,    SIZE,	SIZE,	      INTEGER,	 INTEGER,
					    INTEGER, DATA,	DATA,	      DATA,	 REAL,
					    OP_TYPE, DIMENSION, ELEMENT_TYPE, ATTRIBUTE, OPAQUE };
	fields *all = &m->tree.all;

	change(m, any_of_kind(m, all, pick(&m->dice, likely)) ?:
			  all->items[roll(&m->dice, all->count)]);
}

static void graft(struct mutation *m, struct tree *other)
{
	static const enum kind kinds[] = { ATTRIBUTE, ATTRIBUTE, ATTRIBUTE, NODE, TYPE, WORD };
	struct field *shoot = any_of_kind(m, &other->all, pick(&m->dice, kinds));
	struct field *stock = shoot ? any_of_kind(m, &m->tree.all, shoot->parent->kind) : NULL;

	if (stock)
		bz_vec_push(&m->arena, &stock->children, shoot);
}

static struct field *port_name(struct mutation *m, struct field *graph, enum kind side)
{
	struct field *port = graph ? any_of_kind(m, &graph->children, side) : NULL;

	return port ? any_of_kind(m, &port->children, VALUE_NAME) : NULL;
}

/* Feeds an output to an input of the @other model. */
static void chain(struct mutation *m, struct tree *other)
{
	struct field *first = any_of_kind(m, &m->tree.root.children, GRAPH);
	struct field *second = any_of_kind(m, &other->root.children, GRAPH);
	struct field *output = port_name(m, first, OUTPUT), *input = port_name(m, second, INPUT);
	char suffix = (char)('A' + roll(&m->dice, 26));
	struct bz_span joint;

	if (!output || !input)
		return;
	joint = input->bytes;
	remove_field(input->parent);
	remove_field(output->parent);
	bz_vec_each(field, &other->all) {
		struct bz_span *name = &(*field)->bytes;

		if ((*field)->kind != VALUE_NAME || !name->size)
			continue;
		*name = same_bytes(*name, joint) ?
				output->bytes :
				span_of(bz_format(&m->arena, "%.*s%c", (int)name->size,
						  (const char *)name->data, suffix));
	}
	bz_vec_each(field, &second->children)
		bz_vec_push(&m->arena, &first->children, *field);
}

static void mutate(void *context)
{
	struct mutation *m = context;
	struct tree other = { 0 };

	read_tree(&m->arena, &m->tree, m->file);
	if (m->other.size && !roll(&m->dice, 3)) {
		read_tree(&m->arena, &other, m->other);
		(roll(&m->dice, 2) ? chain : graft)(m, &other);
	} else {
		do
			change_something(m);
		while (!roll(&m->dice, 3));
	}
	bz_vec_each(field, &m->tree.all)
		if ((*field)->kind == DATA)
			refit(m, *field);
	write_message(&m->result, &m->tree.root);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
				 size_t other_size, uint8_t *out, size_t room, unsigned int seed)
{
	struct mutation m = { .dice = { (uint64_t)seed << 32 },
			      .file = { data, size },
			      .other = { other, other_size },
			      .result.arena = &m.arena };

	size = went_well(bz_try(mutate, &m)) ? deliver(&m.result, out, room) : 0;
	bz_arena_release(&m.arena);
	return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	size_t changed =
		seed % 8 ? LLVMFuzzerCustomCrossOver(data, size, NULL, 0, data, room, seed) : 0;

	return changed ?: LLVMFuzzerMutate(data, size, room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	exercise_model((struct bz_span){ data, size });
	return 0;
}
