// SPDX-License-Identifier: MIT
/* A box for each kernel, listing what it fuses, and an arrow for each trip through memory. */
#include "cli/report.h"

#define MOST_LINES 12

static const char *quoted(struct bz_arena *arena, const char *string)
{
	struct bz_text text = { .arena = arena };

	/* Graphviz decodes HTML's entities even in a plain label. */
	for (; *string; string++)
		if (*string == '&')
			bz_text_printf(&text, "&amp;");
		else
			bz_text_printf(&text, *string == '"' || *string == '\\' ? "\\%c" : "%c",
				       *string);
	return bz_text_string(&text);
}

/* The source model's nodes, or for a graph that names none, the primitives. */
static const char *label_of(struct bz_arena *arena, struct json_object *kernel)
{
	struct json_object *lines = report_array(kernel, "nodes");
	struct bz_text label = { .arena = arena };

	if (!json_object_array_length(lines))
		lines = report_array(kernel, "ops");
	bz_text_printf(&label, "%s (%s)\\n", quoted(arena, report_string(kernel, "name")),
		       quoted(arena, report_string(kernel, "kind")));
	for (size_t i = 0; i < BZ_MIN(json_object_array_length(lines), MOST_LINES); i++)
		bz_text_printf(
			&label, "%s\\l",
			quoted(arena,
			       json_object_get_string(json_object_array_get_idx(lines, i)) ?: "?"));
	if (json_object_array_length(lines) > MOST_LINES)
		bz_text_printf(&label, "and %zu more\\l",
			       json_object_array_length(lines) - MOST_LINES);
	return bz_text_string(&label);
}

void report_print_dot(struct bz_arena *arena, struct json_object *report)
{
	struct json_object *kernels = report_array(report, "kernels");

	puts("digraph braze {\n  node [shape=box, style=rounded];");
	for (size_t i = 0; i < json_object_array_length(kernels); i++) {
		struct json_object *kernel = json_object_array_get_idx(kernels, i);
		struct json_object *reads = report_array(kernel, "reads");

		cli_print(stdout, "  k%zu [label=\"%s\"];", i, label_of(arena, kernel));
		for (size_t j = 0; j < json_object_array_length(reads); j++)
			printf("  k%d -> k%zu;\n",
			       json_object_get_int(json_object_array_get_idx(reads, j)), i);
	}
	puts("}");
}
