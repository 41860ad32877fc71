// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/compiler/tools.h"
#include "cli/report.h"

/* Of a kernel's source nodes; --json has them all. */
#define MOST_NODES 6

enum {
	NAME,
	KIND,
	BYTES,
	OPERATIONS,
	SOURCE,
	COLUMNS
};

typedef const char *row[COLUMNS];

static void print_port(struct cli *cli, const char *role, const struct braze_port *port)
{
	cli_print(stdout, "%-6s  %s: %s%s", role, port->name, cli_port_type(&cli->arena, port),
		  port->optional ? ", optional" :
		  port->written	 ? ", written in place" :
		  port->kept	 ? ", kept by a state" :
				   "");
}

/* It is a number, if --dim gives all the sizes in it. */
static const char *amount_at(struct cli *cli, const struct braze_amount *amount)
{
	int64_t number = braze_amount_at(amount, cli->dims.items, cli->dims.count);

	return number < 0 ? braze_amount_text(amount) : bz_format(&cli->arena, "%" PRId64, number);
}

static void fill_row(struct cli *cli, const struct braze_kernel *kernel, row cells)
{
	struct bz_arena *arena = &cli->arena;

	cells[NAME] = kernel->name;
	cells[KIND] = bz_format(arena, "%s%s", kernel->kind, kernel->once ? ", once" : "");
	cells[BYTES] = amount_at(cli, kernel->bytes);
	cells[OPERATIONS] = amount_at(cli, kernel->operations);
	cells[SOURCE] = kernel->node_count ?
				report_list(arena, kernel->nodes, kernel->node_count, MOST_NODES) :
				report_list(arena, kernel->ops, kernel->op_count, MOST_NODES);
}

static void print_kernels(struct cli *cli, const struct braze_report *report)
{
	static const row heading = { "Kernel", "Kind", "Bytes", "Operations", "Nodes" };
	size_t count = report->kernel_count + 1;
	row *rows = bz_new_array(&cli->arena, row, count);
	int widths[COLUMNS] = { 0 };

	memcpy(rows[0], heading, sizeof(heading));
	for (size_t i = 1; i < count; i++)
		fill_row(cli, report->kernels[i - 1], rows[i]);
	for (size_t i = 0; i < count; i++)
		for (int column = 0; column < COLUMNS; column++)
			widths[column] = BZ_MAX(widths[column], (int)strlen(rows[i][column]));
	putchar('\n');
	for (size_t i = 0; i < count; i++)
		cli_print(stdout, "%-*s  %-*s  %*s  %*s  %s", widths[NAME], rows[i][NAME],
			  widths[KIND], rows[i][KIND], widths[BYTES], rows[i][BYTES],
			  widths[OPERATIONS], rows[i][OPERATIONS], rows[i][SOURCE]);
}

static void print_refusals(const struct braze_report *report)
{
	const char *heading = "\nNot fused:\n";

	for (size_t i = 0; i < report->decision_count; i++) {
		const struct braze_decision *decision = report->decisions[i];

		if (decision->fused)
			continue;
		fputs(heading, stdout);
		heading = "";
		cli_print(stdout, "  %s into %s: %s", decision->producer, decision->consumer,
			  decision->reason);
	}
}

static void print_summary(struct cli *cli, const struct braze_model *model)
{
	const struct braze_report *report = report_of(model);

	cli_print(stdout, "%zu nodes in, %zu kernels out, for %s", report->nodes,
		  report->kernel_count, braze_model_device(model));
	for (size_t i = 0; i < braze_model_input_count(model); i++)
		print_port(cli, "input", braze_model_input(model, i));
	for (size_t i = 0; i < braze_model_output_count(model); i++)
		print_port(cli, "output", braze_model_output(model, i));
	print_kernels(cli, report);
	print_refusals(report);
}

static void print_text(const struct braze_model *model, const char *what)
{
	char *text;

	bz_raise_if(braze_model_explain(model, what, &text));
	printf("%s%s", text, *text && text[strlen(text) - 1] != '\n' ? "\n" : "");
	free(text);
}

void cli_explain(struct cli *cli)
{
	const struct braze_model *model;

	if (cli->emit && !strcmp(cli->emit, "cuda") && !cli->options.device)
		cli->options.device = bz_tool_oldest_gpu_target(&cli->arena);
	cli->options.flags |= BRAZE_COMPILE_ONLY;
	model = cli_load_model(cli);
	if (cli->emit || cli->json)
		print_text(model, cli->emit ?: "json");
	else if (cli->dot)
		report_print_dot(&cli->arena, report_of(model));
	else
		print_summary(cli, model);
}
