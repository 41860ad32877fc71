// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "compiler/eval/eval.h"
#include "compiler/text/scan.h"
#include "firmware-stubs/cuda/target.h"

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
				   "");
}

/* As a number, if --dim gives all the sizes in it. */
static const char *amount_at(struct cli *cli, struct json_object *kernel, const char *key)
{
	const char *amount = report_string(kernel, key);
	struct bz_scanner scanner = { bz_graph_new(&cli->arena), amount,
				      .end = amount + strlen(amount) };
	const struct bz_expr *e = bz_scan_expr(&scanner, true);
	struct bz_bindings sizes = { 0 };

	bz_vec_each(dim, &cli->dims)
		bz_bind(&cli->arena, &sizes,
			bz_expr_atom(bz_graph_symbol(scanner.graph, dim->name)), dim->size);
	return bz_unbound_symbol(&sizes, e) ?
		       amount :
		       bz_format(&cli->arena, "%" PRId64, bz_expr_evaluate(&cli->arena, &sizes, e));
}

static void fill_row(struct cli *cli, struct json_object *kernel, row cells)
{
	struct bz_arena *arena = &cli->arena;
	bool once = json_object_get_boolean(json_object_object_get(kernel, "once"));

	cells[NAME] = report_string(kernel, "name");
	cells[KIND] = bz_format(arena, "%s%s", report_string(kernel, "kind"), once ? ", once" : "");
	cells[BYTES] = amount_at(cli, kernel, "bytes");
	cells[OPERATIONS] = amount_at(cli, kernel, "operations");
	cells[SOURCE] = report_list(arena, kernel, "nodes", MOST_NODES);
	if (!*cells[SOURCE])
		cells[SOURCE] = report_list(arena, kernel, "ops", MOST_NODES);
}

static void print_kernels(struct cli *cli, struct json_object *kernels)
{
	static const row heading = { "Kernel", "Kind", "Bytes", "Operations", "Nodes" };
	size_t count = json_object_array_length(kernels) + 1;
	row *rows = bz_new_array(&cli->arena, row, count);
	int widths[COLUMNS] = { 0 };

	memcpy(rows[0], heading, sizeof(heading));
	for (size_t i = 1; i < count; i++)
		fill_row(cli, json_object_array_get_idx(kernels, i - 1), rows[i]);
	for (size_t i = 0; i < count; i++)
		for (int column = 0; column < COLUMNS; column++)
			widths[column] = BZ_MAX(widths[column], (int)strlen(rows[i][column]));
	putchar('\n');
	for (size_t i = 0; i < count; i++)
		cli_print(stdout, "%-*s  %-*s  %*s  %*s  %s", widths[NAME], rows[i][NAME],
			  widths[KIND], rows[i][KIND], widths[BYTES], rows[i][BYTES],
			  widths[OPERATIONS], rows[i][OPERATIONS], rows[i][SOURCE]);
}

static void print_refusals(struct json_object *decisions)
{
	const char *heading = "\nNot fused:\n";

	for (size_t i = 0; i < json_object_array_length(decisions); i++) {
		struct json_object *decision = json_object_array_get_idx(decisions, i);

		if (json_object_get_boolean(json_object_object_get(decision, "fused")))
			continue;
		fputs(heading, stdout);
		heading = "";
		cli_print(stdout, "  %s into %s: %s", report_string(decision, "producer"),
			  report_string(decision, "consumer"), report_string(decision, "reason"));
	}
}

static void print_summary(struct cli *cli, const struct braze_model *model, const char *text)
{
	struct json_object *report = report_parse(&cli->arena, text);
	struct json_object *kernels = report_array(report, "kernels"),
			   *decisions = report_array(report, "decisions");

	cli_print(stdout, "%s nodes in, %zu kernels out, for %s", report_string(report, "nodes"),
		  json_object_array_length(kernels), braze_model_device(model));
	for (size_t i = 0; i < braze_model_input_count(model); i++)
		print_port(cli, "input", braze_model_input(model, i));
	for (size_t i = 0; i < braze_model_output_count(model); i++)
		print_port(cli, "output", braze_model_output(model, i));
	print_kernels(cli, kernels);
	print_refusals(decisions);
}

void cli_explain(struct cli *cli)
{
	const struct braze_model *model;
	char *text;

	if (cli->emit && !strcmp(cli->emit, "cuda") && !cli->options.device)
		cli->options.device = bz_format(&cli->arena, "cuda:sm_%d", BZ_CUDA_OLDEST_SM);
	cli->options.flags |= BRAZE_COMPILE_ONLY;
	model = cli_load_model(cli);
	bz_raise_if(braze_model_explain(model, cli->emit ?: "json", &text));
	bz_arena_defer(&cli->arena, free, text);
	if (cli->emit || cli->json)
		printf("%s%s", text, *text && text[strlen(text) - 1] != '\n' ? "\n" : "");
	else if (cli->dot)
		report_print_dot(&cli->arena, report_parse(&cli->arena, text));
	else
		print_summary(cli, model, text);
}
