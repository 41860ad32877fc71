/* SPDX-License-Identifier: MIT */
/*
 * Text that can go anywhere: UTF-8 without control characters, line breaks, or marks that change
 * the direction of what follows. Every name in a model is such text, and so is every error message.
 */
#ifndef BZ_BASE_PRINTABLE_H
#define BZ_BASE_PRINTABLE_H

#include "base/util.h"

/* How many bytes at the start of @text are printable. */
size_t bz_printable_length(const char *text);

static inline bool bz_is_printable(const char *text)
{
	return !text[bz_printable_length(text)];
}

/* Consumes @text, from malloc(), and returns it with other bytes as \xNN. NULL without memory. */
char *bz_make_printable(char *text);

#endif
