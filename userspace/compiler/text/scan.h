/* SPDX-License-Identifier: MIT */
/*
 * The words, numbers and expressions of the text form. Each call skips blanks and a comment, but
 * never the end of a line, and raises if it does not find what it reads.
 */
#ifndef BZ_TEXT_SCAN_H
#define BZ_TEXT_SCAN_H

#include "compiler/ir/graph.h"

struct bz_scanner {
	struct bz_graph *graph;
	const char *at, *end;
	size_t line;
};

/* Raises "expected @what", and shows what is there instead. */
_Noreturn void bz_scan_fail(struct bz_scanner *s, const char *what);

/* Returns the next character, or a newline at the end of the text. */
char bz_scan_peek(struct bz_scanner *s);

/* Takes @token, which is punctuation or a whole word, if it is next. */
bool bz_scan_accept(struct bz_scanner *s, const char *token);
void bz_scan_expect(struct bz_scanner *s, const char *token);

/* Skips empty lines, and returns whether any text is left. */
bool bz_scan_next_line(struct bz_scanner *s);

/* Drives a loop over a list in brackets: returns whether it has an item number @index. */
bool bz_scan_list(struct bz_scanner *s, size_t index);

/* Reads a word, or any text in quotes. */
const char *bz_scan_name(struct bz_scanner *s);

enum bz_op bz_scan_op(struct bz_scanner *s);
int64_t bz_scan_integer(struct bz_scanner *s, int64_t low, int64_t high);
void bz_scan_element(struct bz_scanner *s, enum braze_dtype dtype, void *element);

/* Reads a size. It may name a new symbolic dimension only if @declares is set. */
const struct bz_expr *bz_scan_expr(struct bz_scanner *s, bool declares);

#endif
