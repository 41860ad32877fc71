// SPDX-License-Identifier: MIT
#include "compiler/shape/name.h"

#include "base/error.h"
#include "base/printable.h"

const char *bz_check_name(const char *name)
{
	if (!bz_is_printable(name))
		bz_raise(BRAZE_ERROR_MODEL, "the name \"%s\" is not printable UTF-8", name);
	return name;
}

void bz_print_quoted(struct bz_text *text, const char *string)
{
	bz_text_printf(text, "\"");
	for (const char *c = string; *c; c++) {
		if (*c == '"' || *c == '\\')
			bz_text_append(text, "\\", 1);
		bz_text_append(text, c, 1);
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
