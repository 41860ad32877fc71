// SPDX-License-Identifier: MIT
/*
 * The picture of `braze explain --dot`: an oval for each port, a box for each kernel with what it
 * fuses and costs, and an arrow for each trip through memory. Boxes of more operations are redder.
 */
#include <string.h>

#include "base/map.h"
#include "cli/report.h"
#include "cli/terminal.h"

#define MOST_LINES 12
#define MOST_COLUMNS 48
#define DEEPEST_SATURATION 0.6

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

static const char *clipped(struct bz_arena *arena, const char *string)
{
	return quoted(arena, terminal_head(arena, string, MOST_COLUMNS));
}

/* It lists the source model's nodes, or for a graph that names none, the primitives. */
static const char *label_of(struct cli *cli, const struct braze_kernel *kernel)
{
	struct bz_arena *arena = &cli->arena;
	const char *const *lines = kernel->node_count ? kernel->nodes : kernel->ops;
	size_t count = kernel->node_count ?: kernel->op_count;
	struct bz_text label = { .arena = arena };

	bz_text_printf(&label, "%s (%s)\\n", quoted(arena, kernel->name),
		       quoted(arena, kernel->kind));
	for (size_t i = 0; i < BZ_MIN(count, MOST_LINES); i++)
		bz_text_printf(&label, "%s\\l", quoted(arena, lines[i]));
	if (count > MOST_LINES)
		bz_text_printf(&label, "and %zu more\\l", count - MOST_LINES);
	bz_text_printf(&label, "%s\\n%s bytes\\n%s operations\\n",
		       clipped(arena, report_result(cli, kernel)),
		       clipped(arena, report_amount_text(cli, kernel->bytes)),
		       clipped(arena, report_amount_text(cli, kernel->operations)));
	return bz_text_string(&label);
}

static void print_kernels(struct cli *cli, const struct braze_report *report)
{
	int64_t most = 1;

	for (size_t i = 0; i < report->kernel_count; i++)
		most = BZ_MAX(most, report_amount(cli, report->kernels[i]->operations));
	for (size_t i = 0; i < report->kernel_count; i++) {
		const struct braze_kernel *kernel = report->kernels[i];
		int64_t operations = BZ_MAX(report_amount(cli, kernel->operations), 0);

		if (report->stages)
			printf("  subgraph cluster_%zu { label=<stage %zu>;", kernel->stage,
			       kernel->stage);
		cli_print(stdout, "  k%zu [label=\"%s\", fillcolor=\"0 %.2f 1\"];%s", i,
			  label_of(cli, kernel),
			  DEEPEST_SATURATION * (double)operations / (double)most,
			  report->stages ? " }" : "");
		for (size_t j = 0; j < kernel->read_count; j++)
			printf("  k%zu -> k%zu;\n", kernel->reads[j], i);
	}
}

/* Returns the identifiers that it has given the ports, by their names. */
static struct bz_map print_ports(struct bz_arena *arena, const struct braze_model *model, char role,
				 const struct braze_port *(*port_at)(const struct braze_model *,
								     size_t))
{
	const struct braze_port *port;
	struct bz_map identifiers = { 0 };

	for (size_t i = 0; (port = port_at(model, i)); i++) {
		const char *identifier = bz_format(arena, "%c%zu", role, i);

		*bz_map_slot(arena, &identifiers, port->name, strlen(port->name)) =
			(void *)identifier;
		cli_print(stdout, "  %s [label=\"%s\\n%s\", shape=oval];", identifier,
			  quoted(arena, port->name), clipped(arena, cli_port_type(arena, port)));
	}
	return identifiers;
}

/* The inputs that braze adds for a cache's length are no ports, and get no arrow. */
static void print_arrow(const struct bz_map *ports, const char *name, size_t kernel, bool is_input)
{
	const char *port = bz_map_get(ports, name, strlen(name));

	if (port && is_input)
		printf("  %s -> k%zu;\n", port, kernel);
	else if (port)
		printf("  k%zu -> %s;\n", kernel, port);
}

void report_print_dot(struct cli *cli, const struct braze_model *model)
{
	const struct braze_report *report = report_of(model);
	struct bz_arena *arena = &cli->arena;
	struct bz_map inputs, outputs;

	puts("digraph braze {\n  node [shape=box, style=filled, fillcolor=lightblue];");
	print_kernels(cli, report);
	inputs = print_ports(arena, model, 'i', braze_model_input);
	outputs = print_ports(arena, model, 'o', braze_model_output);
	for (size_t i = 0; i < report->kernel_count; i++) {
		const struct braze_kernel *kernel = report->kernels[i];

		for (size_t j = 0; j < kernel->input_count; j++)
			print_arrow(&inputs, kernel->inputs[j], i, true);
		for (size_t j = 0; j < kernel->output_count; j++)
			print_arrow(&outputs, kernel->outputs[j], i, false);
	}
	puts("}");
}
