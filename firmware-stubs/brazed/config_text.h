/* SPDX-License-Identifier: MIT */
/* The text of a configuration file, however an editor saved it, and its values. These raise. */
#ifndef BZ_BRAZED_CONFIG_TEXT_H
#define BZ_BRAZED_CONFIG_TEXT_H

#include "base/arena.h"
#include "base/error.h"

#define bz_config_mistake(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

/* Returns UTF-8 with no byte-order mark, in which lines end in a line feed and spaces are plain. */
char *bz_config_decode(struct bz_arena *arena, struct bz_span file);

char *bz_config_trim(char *text);

/* Errors name the @key. */
uint64_t bz_config_number(const char *key, const char *value, uint64_t most);
uint64_t bz_config_size(const char *key, const char *value);

#endif
