// SPDX-License-Identifier: MIT
#include "base/json.h"

void bz_text_json(struct bz_text *text, const char *string)
{
	bz_text_append(text, "\"", 1);
	for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
		if (*c < ' ' || *c == '"' || *c == '\\')
			bz_text_printf(text, "\\u%04x", *c);
		else
			bz_text_append(text, c, 1);
	}
	bz_text_append(text, "\"", 1);
}
