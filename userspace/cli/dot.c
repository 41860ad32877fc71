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

/* It lists the source model's nodes, or for a graph that names none, the primitives. */
static const char *label_of(struct bz_arena *arena, const struct braze_kernel *kernel)
{
	const char *const *lines = kernel->node_count ? kernel->nodes : kernel->ops;
	size_t count = kernel->node_count ?: kernel->op_count;
	struct bz_text label = { .arena = arena };

	bz_text_printf(&label, "%s (%s)\\n", quoted(arena, kernel->name),
		       quoted(arena, kernel->kind));
	for (size_t i = 0; i < BZ_MIN(count, MOST_LINES); i++)
		bz_text_printf(&label, "%s\\l", quoted(arena, lines[i]));
	if (count > MOST_LINES)
		bz_text_printf(&label, "and %zu more\\l", count - MOST_LINES);
	return bz_text_string(&label);
}

void report_print_dot(struct bz_arena *arena, const struct braze_report *report)
{
	puts("digraph braze {\n  node [shape=box, style=rounded];");
	for (size_t i = 0; i < report->kernel_count; i++) {
		const struct braze_kernel *kernel = report->kernels[i];

		cli_print(stdout, "  k%zu [label=\"%s\"];", i, label_of(arena, kernel));
		for (size_t j = 0; j < kernel->read_count; j++)
			printf("  k%zu -> k%zu;\n", kernel->reads[j], i);
	}
	puts("}");
}
