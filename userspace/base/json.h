/* SPDX-License-Identifier: MIT */
/* Writes JSON into an arena. Everything here raises. */
#ifndef BZ_BASE_JSON_H
#define BZ_BASE_JSON_H

#include "base/text.h"

/* Start from `{ .text.arena = … }`. */
struct bz_json {
	struct bz_text text;
	bool needs_comma;
};

/* Each call adds one value. @key names it within an object, and is NULL anywhere else. */

/* @bracket is '{' or '[', and is closed by '}' or ']'. */
void bz_json_open(struct bz_json *json, const char *key, char bracket);
void bz_json_close(struct bz_json *json, char bracket);

/* @string is UTF-8. */
void bz_json_string(struct bz_json *json, const char *key, const char *string);
void bz_json_flag(struct bz_json *json, const char *key, bool flag);
void bz_json_integer(struct bz_json *json, const char *key, int64_t number);

/* A number that is not finite becomes null. */
void bz_json_real(struct bz_json *json, const char *key, double number);

#endif
