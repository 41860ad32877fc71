/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_JSON_H
#define BZ_BASE_JSON_H

#include "base/text.h"

/* Adds @string, which is UTF-8, as a JSON string. */
void bz_text_json(struct bz_text *text, const char *string);

#endif
