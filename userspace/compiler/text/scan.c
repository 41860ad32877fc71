// SPDX-License-Identifier: MIT
#include "compiler/text/scan.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "compiler/text/syntax.h"

#define MAX_NESTING 128
#define MAX_NUMBER_BYTES 64
#define MAX_SHOWN_BYTES 24

char bz_scan_peek(struct bz_scanner *s)
{
	while (s->at < s->end && (*s->at == ' ' || *s->at == '\t' || *s->at == '\r'))
		s->at++;
	if (s->at < s->end && *s->at == '#')
		while (s->at < s->end && *s->at != '\n')
			s->at++;
	return s->at < s->end ? *s->at : '\n';
}

_Noreturn void bz_scan_fail(struct bz_scanner *s, const char *what)
{
	int length = 0;

	if (bz_scan_peek(s) == '\n')
		bz_raise(BRAZE_ERROR_MODEL, "expected %s before the end of the line", what);
	while (length < MAX_SHOWN_BYTES && length < s->end - s->at && s->at[length] >= ' ' &&
	       s->at[length] <= '~')
		length++;
	bz_raise(BRAZE_ERROR_MODEL, "expected %s at '%.*s'", what, length, s->at);
}

bool bz_scan_accept(struct bz_scanner *s, const char *token)
{
	size_t length = strlen(token), left;

	bz_scan_peek(s);
	left = s->end - s->at;
	if (left < length || memcmp(s->at, token, length) != 0)
		return false;
	if (left > length && bz_is_word_character(*token) && bz_is_word_character(s->at[length]))
		return false;
	s->at += length;
	return true;
}

void bz_scan_expect(struct bz_scanner *s, const char *token)
{
	if (!bz_scan_accept(s, token))
		bz_scan_fail(s, bz_format(s->graph->arena, "'%s'", token));
}

bool bz_scan_next_line(struct bz_scanner *s)
{
	while (bz_scan_accept(s, "\n"))
		s->line++;
	return s->at < s->end;
}

bool bz_scan_list(struct bz_scanner *s, size_t index)
{
	if (!index)
		bz_scan_expect(s, "[");
	if (bz_scan_accept(s, "]"))
		return false;
	if (index && !bz_scan_accept(s, ","))
		bz_scan_fail(s, "',' or ']'");
	return true;
}

/* Reads an escape, after its backslash. */
static char scan_escape(struct bz_scanner *s)
{
	char digits[] = "0x00", byte = 0;

	if (s->at < s->end && (*s->at == '"' || *s->at == '\\'))
		return *s->at++;
	if (s->end - s->at >= 3 && *s->at == 'x') {
		memcpy(digits + 2, s->at + 1, 2);
		if (bz_element_parse(digits, BRAZE_UINT8, &byte) && byte) {
			s->at += 3;
			return byte;
		}
	}
	bz_scan_fail(s, "an escape: \\\", \\\\, or \\x01 to \\xff");
}

const char *bz_scan_name(struct bz_scanner *s)
{
	struct bz_text name = { .arena = s->graph->arena };

	if (!bz_scan_accept(s, "\"")) {
		const char *start = s->at;

		while (s->at < s->end && bz_is_word_character(*s->at))
			s->at++;
		if (s->at == start)
			bz_scan_fail(s, "a name");
		return bz_strndup(name.arena, start, s->at - start);
	}
	while (s->at < s->end && *s->at != '"' && *s->at != '\n' && *s->at) {
		char c = *s->at++;

		if (c == '\\')
			c = scan_escape(s);
		bz_text_append(&name, &c, 1);
	}
	bz_scan_expect(s, "\"");
	return bz_check_name(bz_text_string(&name));
}

/* Reads the digits that come next, as a number of this sign. */
static int64_t scan_digits(struct bz_scanner *s, int sign)
{
	int64_t value = 0;

	if (!bz_is_digit(bz_scan_peek(s)))
		bz_scan_fail(s, "a number");
	while (s->at < s->end && bz_is_digit(*s->at))
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, sign * (*s->at++ - '0'), &value))
			bz_raise(BRAZE_ERROR_MODEL, "a number has more than 64 bits");
	return value;
}

int64_t bz_scan_integer(struct bz_scanner *s, int64_t low, int64_t high)
{
	int64_t value = scan_digits(s, bz_scan_accept(s, "-") ? -1 : 1);

	if (value < low || value > high)
		bz_raise(BRAZE_ERROR_MODEL, "%" PRId64 " is not between %" PRId64 " and %" PRId64,
			 value, low, high);
	return value;
}

enum bz_op bz_scan_op(struct bz_scanner *s)
{
	for (int op = 0; op < BZ_OP_COUNT; op++)
		if (bz_scan_accept(s, bz_ops[op].name))
			return op;
	bz_scan_fail(s, "an operation");
}

void bz_scan_element(struct bz_scanner *s, enum braze_dtype dtype, void *element)
{
	char word[MAX_NUMBER_BYTES] = "";
	size_t length = 0;

	bz_scan_peek(s);
	for (const char *c = s->at; c < s->end && length + 1 < sizeof(word); c++) {
		if (!bz_is_word_character(*c) && *c != '+' && *c != '-' && *c != '.')
			break;
		word[length++] = *c;
	}
	if (!bz_element_parse(word, dtype, element))
		bz_scan_fail(
			s, bz_format(s->graph->arena, "a value of type %s", bz_dtypes[dtype].name));
	s->at += length;
}

static const struct bz_expr *scan_sum(struct bz_scanner *s, bool declares, int depth);

/* Reads a size function's arguments, after "name(". */
static const struct bz_expr *scan_call(struct bz_scanner *s, const char *name, bool declares,
				       int depth)
{
	const struct bz_expr *left = scan_sum(s, declares, depth), *right;

	bz_scan_expect(s, ",");
	right = scan_sum(s, declares, depth);
	bz_scan_expect(s, ")");
	for (int kind = BZ_ATOM_SYMBOL + 1; kind < BZ_ATOM_KIND_COUNT; kind++)
		if (!strcmp(bz_size_functions[kind].name, name))
			return bz_size_functions[kind].build(left, right);
	bz_raise(BRAZE_ERROR_MODEL, "there is no function %s", name);
}

static const struct bz_expr *scan_named(struct bz_scanner *s, bool declares, int depth)
{
	const char *name = bz_scan_name(s);

	if (bz_scan_accept(s, "("))
		return scan_call(s, name, declares, depth);
	if (!declares && !bz_map_get(&s->graph->symbols, name, strlen(name)))
		bz_raise(BRAZE_ERROR_MODEL, "no input has the size %s", name);
	return bz_graph_symbol(s->graph, name);
}

/* The sign goes into a literal, since the lowest int64 has no opposite. */
static const struct bz_expr *scan_factor(struct bz_scanner *s, int sign, bool declares, int depth)
{
	const struct bz_expr *factor;

	if (bz_is_digit(bz_scan_peek(s)))
		return bz_expr_int(&s->graph->exprs, scan_digits(s, sign));
	if (bz_scan_accept(s, "(")) {
		factor = scan_sum(s, declares, depth);
		bz_scan_expect(s, ")");
	} else {
		factor = scan_named(s, declares, depth);
	}
	return bz_expr_scale(factor, sign);
}

static const struct bz_expr *scan_sum(struct bz_scanner *s, bool declares, int depth)
{
	const struct bz_expr *sum = bz_expr_int(&s->graph->exprs, 0);

	if (++depth > MAX_NESTING)
		bz_raise(BRAZE_ERROR_MODEL, "an expression is nested too deeply");
	do {
		const struct bz_expr *term =
			scan_factor(s, bz_scan_accept(s, "-") ? -1 : 1, declares, depth);

		while (bz_scan_accept(s, "*"))
			term = bz_expr_mul(term, scan_factor(s, 1, declares, depth));
		sum = bz_expr_add(sum, term);
	} while (bz_scan_accept(s, "+") || bz_scan_peek(s) == '-');
	return sum;
}

const struct bz_expr *bz_scan_expr(struct bz_scanner *s, bool declares)
{
	return scan_sum(s, declares, 0);
}
