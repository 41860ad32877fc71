// SPDX-License-Identifier: MIT
#include "base/printable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ESCAPE_BYTES 4

static bool is_plain(uint32_t code)
{
	static const struct {
		uint32_t first, last;
	} barred[] = {
		{ 0x2028, 0x202e }, /* line and paragraph breaks, embeddings and overrides */
		{ 0x2066, 0x2069 }, /* isolates */
		{ 0xd800, 0xdfff }, /* surrogates */
		{ 0x110000, UINT32_MAX },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(barred); i++)
		if (code >= barred[i].first && code <= barred[i].last)
			return false;
	return true;
}

/* Of the character that @text begins with, or zero if it is not printable. */
static int character_length(const uint8_t *text)
{
	static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	int length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	uint32_t code = text[0] & (0xff >> length);

	if (text[0] < 0xc0)
		return text[0] >= ' ' && text[0] <= '~';
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= lowest[length] && is_plain(code) ? length : 0;
}

size_t bz_printable_length(const char *text)
{
	size_t at = 0;

	for (int length; (length = character_length((const uint8_t *)text + at));)
		at += length;
	return at;
}

char *bz_make_printable(char *text)
{
	char *result, *end;

	if (bz_is_printable(text))
		return text;
	result = end = calloc(strlen(text) + 1, ESCAPE_BYTES);
	for (const char *at = text; result && *at;) {
		size_t length = bz_printable_length(at);

		end = mempcpy(end, at, length);
		at += length;
		if (*at)
			end += snprintf(end, ESCAPE_BYTES + 1, "\\x%02x", (uint8_t)*at++);
	}
	free(text);
	return result;
}
