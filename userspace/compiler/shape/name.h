/* SPDX-License-Identifier: MIT */
/* How names are spelt, in size expressions and in the text form. */
#ifndef BZ_SHAPE_NAME_H
#define BZ_SHAPE_NAME_H

#include "base/text.h"

static inline bool bz_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool bz_is_word_character(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || bz_is_digit(c);
}

/* Returns @name, or raises unless it is printable. */
const char *bz_check_name(const char *name);

/* Prints a name in double quotes, with \" and \\ as escapes. */
void bz_print_quoted(struct bz_text *text, const char *string);

/* Prints an identifier as it is, and any other name in quotes. */
void bz_print_name(struct bz_text *text, const char *name);

#endif
