// SPDX-License-Identifier: MIT
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/vec.h"

/* Adds @size bytes and a terminator, and returns where they go. */
static char *extend(struct bz_text *text, size_t size)
{
	text->data = bz_vec_reserve(text->arena, text->data, &text->capacity,
				    text->length + size + 1, 1);
	text->length += size;
	text->data[text->length] = '\0';
	return text->data + text->length - size;
}

void bz_text_append(struct bz_text *text, const void *data, size_t size)
{
	if (size)
		memcpy(extend(text, size), data, size);
}

void bz_text_vprintf(struct bz_text *text, const char *format, va_list arguments)
{
	char brief[128];
	va_list first;
	int length;

	va_copy(first, arguments);
	length = vsnprintf(brief, sizeof(brief), format, first);
	va_end(first);
	if (length < 0)
		bz_raise_error(bz_error_no_memory());
	if ((size_t)length < sizeof(brief))
		bz_text_append(text, brief, (size_t)length);
	else
		(void)vsnprintf(extend(text, (size_t)length), (size_t)length + 1, format,
				arguments);
}

void bz_text_printf(struct bz_text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	bz_text_vprintf(text, format, arguments);
	va_end(arguments);
}

const char *bz_text_string(const struct bz_text *text)
{
	return text->data ? text->data : "";
}

const char *bz_format(struct bz_arena *arena, const char *format, ...)
{
	struct bz_text text = { .arena = arena };
	va_list arguments;

	va_start(arguments, format);
	bz_text_vprintf(&text, format, arguments);
	va_end(arguments);
	return bz_text_string(&text);
}
