/* SPDX-License-Identifier: MIT */
/* Text, or any bytes, built up in an arena. Start with `struct bz_text text = { .arena = … }`. */
#ifndef BZ_BASE_TEXT_H
#define BZ_BASE_TEXT_H

#include <stdarg.h>

#include "base/arena.h"

struct bz_text {
	struct bz_arena *arena;
	char *data;
	size_t length, capacity;
};

void bz_text_append(struct bz_text *text, const void *data, size_t size);
void bz_text_printf(struct bz_text *text, const char *format, ...) BZ_PRINTF(2, 3);
void bz_text_vprintf(struct bz_text *text, const char *format, va_list arguments) BZ_PRINTF(2, 0);

/* The text so far, terminated; "" if there is none. */
const char *bz_text_string(const struct bz_text *text);

const char *bz_format(struct bz_arena *arena, const char *format, ...) BZ_PRINTF(2, 3);

#endif
