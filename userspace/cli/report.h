/* SPDX-License-Identifier: MIT */
/* Reading the JSON report of a model, which a stored program may have got wrong. */
#ifndef BZ_CLI_REPORT_H
#define BZ_CLI_REPORT_H

#include <json.h>

#include "cli/cli.h"

/* It goes with @arena. */
struct json_object *report_parse(struct bz_arena *arena, const char *text);

/* "?" if it is missing. */
const char *report_string(struct json_object *object, const char *key);

/* Raises if it is missing. */
struct json_object *report_array(struct json_object *object, const char *key);

/* The first @most items of that array, and how many more there are. */
const char *report_list(struct bz_arena *arena, struct json_object *object, const char *key,
			size_t most);

/* The kernels as a Graphviz graph. */
void report_print_dot(struct bz_arena *arena, struct json_object *report);

#endif
