// SPDX-License-Identifier: MIT
/* Text graphs, changed a word or a line at a time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/vec.h"
#include "compiler/ir/ops.h"
#include "compiler/shape/name.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

enum kind {
	OTHER,
	NEWLINE,
	NUMBER, /* or the name of a size */
	LABEL,
	DTYPE,
	OPERATION
};

struct token {
	enum kind kind;
	const char *text;
};

typedef BZ_VEC(struct token) tokens;

struct mutation {
	struct bz_arena arena;
	struct dice dice;
	struct bz_span file, other;
	struct bz_text result;
};

static enum bz_op op_named(const char *word)
{
	int op = 0;

	while (op < BZ_OP_COUNT && strcmp(word, bz_ops[op].name) != 0)
		op++;
	return op;
}

static enum kind kind_of(const char *word)
{
	if (*word == '\n')
		return NEWLINE;
	if (*word == '%')
		return LABEL;
	if (bz_is_digit(*word) || !strcmp(word, "n") || !strcmp(word, "m"))
		return NUMBER;
	for (int dtype = 0; dtype < BZ_DTYPE_COUNT; dtype++)
		if (!strcmp(word, bz_dtypes[dtype].name))
			return DTYPE;
	return op_named(word) < BZ_OP_COUNT ? OPERATION : OTHER;
}

static tokens split(struct bz_arena *arena, struct bz_span file)
{
	const char *at = bz_strndup(arena, file.data, file.size);
	tokens list = { 0 };

	for (size_t length; *at; at += length) {
		const char *word;

		length = 1;
		while ((*at == '%' || bz_is_word_character(*at)) &&
		       bz_is_word_character(at[length]))
			length++;
		word = bz_strndup(arena, at, length);
		bz_vec_push(arena, &list, (struct token){ kind_of(word), word });
	}
	return list;
}

/* Past the first line, which has the version. NULL if there is none. */
static struct token *any_of_kind(struct mutation *m, const tokens *list, enum kind kind)
{
	struct token *chosen = NULL;
	bool in_body = false;
	size_t seen = 0;

	bz_vec_each(token, list) {
		in_body |= token->kind == NEWLINE;
		if (in_body && token->kind == kind && !roll(&m->dice, ++seen))
			chosen = token;
	}
	return chosen;
}

static const char *other_size(struct mutation *m, const char *old)
{
	static const char *const forms[] = {
		"n",
		"m",
		"n*m",
		"(n - 1)",
		"(n + m)",
		"min(n, m)",
		"max(n, 3)",
		"floor_div(n, 2)",
		"floor_div(n*m, n)",
	};

	if (!roll(&m->dice, 5))
		return pick(&m->dice, forms);
	return bz_format(&m->arena, "%" PRId64 "%s", odd_integer(&m->dice, strtoll(old, NULL, 10)),
			 roll(&m->dice, 8) ? "" : "*n");
}

static const char *other_operation(struct mutation *m, enum bz_op old)
{
	enum bz_op op;

	do
		op = roll(&m->dice, BZ_OP_COUNT);
	while ((bz_ops[op].kind != bz_ops[old].kind ||
		bz_ops[op].operands != bz_ops[old].operands) &&
	       roll(&m->dice, 200));
	return bz_ops[op].name;
}

/* Sizes and types mostly change along with their equals, or the operands would not agree. */
static void change_word(struct mutation *m, tokens *list, enum kind kind)
{
	struct token *chosen = any_of_kind(m, list, kind);
	bool everywhere = (kind == NUMBER || kind == DTYPE) && roll(&m->dice, 2);
	const char *old = chosen ? chosen->text : "", *word;

	if (!*old)
		return;
	if (kind == NUMBER)
		word = other_size(m, old);
	else if (kind == DTYPE)
		word = bz_dtypes[roll(&m->dice, BZ_DTYPE_COUNT)].name;
	else if (kind == OPERATION)
		word = other_operation(m, op_named(old));
	else
		word = any_of_kind(m, list, kind)->text;
	chosen->text = word;
	for (size_t i = 1; everywhere && i < list->count; i++) {
		const char *before = list->items[i - 1].text;
		bool is_version = i > 1 && !strcmp(list->items[i - 2].text, "graph");

		if (!strcmp(list->items[i].text, old) && !is_version && *before != '=')
			list->items[i].text = word;
	}
}

/* Takes away the line after a random newline, or with @keep only copies it. */
static const char *take_line(struct mutation *m, tokens *list, bool keep)
{
	struct token *token = any_of_kind(m, list, NEWLINE);
	struct bz_text line = { .arena = &m->arena };

	if (!token)
		return "";
	for (token++; token < list->items + list->count && token->kind != NEWLINE; token++) {
		bz_text_printf(&line, "%s", token->text);
		token->text = keep ? token->text : "";
	}
	return bz_text_string(&line);
}

static void put_line(struct mutation *m, tokens *list, const char *line)
{
	struct token *newline = any_of_kind(m, list, NEWLINE);

	if (newline)
		newline->text = bz_format(&m->arena, "%s%s\n", newline->text, line);
}

static void add_output(struct mutation *m, tokens *list)
{
	const struct token *label = any_of_kind(m, list, LABEL);

	if (label)
		bz_vec_push(
			&m->arena, list,
			(struct token){ OTHER, bz_format(&m->arena, "\noutput o%d = %s\n",
							 (int)roll(&m->dice, 99), label->text) });
}

static void change_something(struct mutation *m, tokens *list, tokens *other)
{
	static const enum kind kinds[] = { NUMBER, NUMBER, NUMBER, LABEL, DTYPE, OPERATION };

	switch (roll(&m->dice, 16)) {
	case 0:
		take_line(m, list, false);
		break;
	case 1:
		put_line(m, list, take_line(m, list, false));
		break;
	case 2:
		put_line(m, list, take_line(m, other, true));
		break;
	case 3:
		add_output(m, list);
		break;
	default:
		change_word(m, list, pick(&m->dice, kinds));
	}
}

static void mutate(void *context)
{
	struct mutation *m = context;
	tokens list = split(&m->arena, m->file), other = split(&m->arena, m->other);

	do
		change_something(m, &list, &other);
	while (!roll(&m->dice, 4));
	bz_vec_each(token, &list)
		bz_text_append(&m->result, token->text, strlen(token->text));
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
		seed % 4 ? LLVMFuzzerCustomCrossOver(data, size, NULL, 0, data, room, seed) : 0;

	return changed ?: LLVMFuzzerMutate(data, size, room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	exercise_model((struct bz_span){ data, size });
	return 0;
}
