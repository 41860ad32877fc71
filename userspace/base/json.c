// SPDX-License-Identifier: MIT
#include "base/json.h"

#include <inttypes.h>
#include <math.h>

static void add_quoted(struct bz_text *text, const char *string)
{
	bz_text_append(text, "\"", 1);
	for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
		if (*c < ' ')
			bz_text_printf(text, "\\u%04x", *c);
		else if (*c == '"' || *c == '\\')
			bz_text_printf(text, "\\%c", *c);
		else
			bz_text_append(text, c, 1);
	}
	bz_text_append(text, "\"", 1);
}

static struct bz_text *begin_value(struct bz_json *json, const char *key)
{
	if (json->needs_comma)
		bz_text_append(&json->text, ", ", 2);
	json->needs_comma = true;
	if (key) {
		add_quoted(&json->text, key);
		bz_text_append(&json->text, ": ", 2);
	}
	return &json->text;
}

void bz_json_open(struct bz_json *json, const char *key, char bracket)
{
	bz_text_append(begin_value(json, key), &bracket, 1);
	json->needs_comma = false;
}

void bz_json_close(struct bz_json *json, char bracket)
{
	bz_text_append(&json->text, &bracket, 1);
	json->needs_comma = true;
}

void bz_json_string(struct bz_json *json, const char *key, const char *string)
{
	add_quoted(begin_value(json, key), string);
}

void bz_json_flag(struct bz_json *json, const char *key, bool flag)
{
	bz_text_printf(begin_value(json, key), "%s", flag ? "true" : "false");
}

void bz_json_integer(struct bz_json *json, const char *key, int64_t number)
{
	bz_text_printf(begin_value(json, key), "%" PRId64, number);
}

void bz_json_real(struct bz_json *json, const char *key, double number)
{
	if (isfinite(number))
		bz_text_printf(begin_value(json, key), "%.15g", number);
	else
		bz_text_printf(begin_value(json, key), "null");
}
