// SPDX-License-Identifier: MIT
#include "cli/report.h"

static void free_json(void *object)
{
	json_object_put(object);
}

struct json_object *report_parse(struct bz_arena *arena, const char *text)
{
	struct json_object *report = json_tokener_parse(text);

	bz_arena_defer(arena, free_json, report);
	return report;
}

const char *report_string(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "?";
}

struct json_object *report_array(struct json_object *object, const char *key)
{
	struct json_object *array = json_object_object_get(object, key);

	if (!json_object_is_type(array, json_type_array))
		bz_raise(BRAZE_ERROR_MODEL, "the program's report has no list of %s", key);
	return array;
}

const char *report_list(struct bz_arena *arena, struct json_object *object, const char *key,
			size_t most)
{
	struct json_object *array = report_array(object, key);
	size_t count = json_object_array_length(array);
	struct bz_text text = { .arena = arena };

	for (size_t i = 0; i < BZ_MIN(count, most); i++)
		bz_text_printf(&text, "%s%s", i ? " " : "",
			       json_object_get_string(json_object_array_get_idx(array, i)) ?: "?");
	if (count > most)
		bz_text_printf(&text, " and %zu more", count - most);
	return bz_text_string(&text);
}
