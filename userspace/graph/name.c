// SPDX-License-Identifier: MIT
#include "graph/name.h"

void bz_print_quoted(struct bz_text *text, const char *string)
{
	bz_text_printf(text, "\"");
	for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
		if (*c < ' ' || *c == 0x7f)
			bz_text_printf(text, "\\x%02x", *c);
		else
			bz_text_printf(text, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	}
	bz_text_printf(text, "\"");
}

void bz_print_name(struct bz_text *text, const char *name)
{
	bool bare = *name && !bz_is_digit(*name);

	for (const char *c = name; *c; c++)
		bare &= bz_is_word_character(*c);
	if (bare)
		bz_text_printf(text, "%s", name);
	else
		bz_print_quoted(text, name);
}
