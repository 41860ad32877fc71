// SPDX-License-Identifier: MIT
#include <json.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "firmware-stubs/cuda/target.h"

static void free_json(void *object)
{
	json_object_put(object);
}

static const char *string_at(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "?";
}

static struct json_object *array_at(struct json_object *object, const char *key)
{
	struct json_object *array = json_object_object_get(object, key);

	if (!json_object_is_type(array, json_type_array))
		bz_raise(BRAZE_ERROR_MODEL, "the program's report has no list of %s", key);
	return array;
}

static const char *joined(struct bz_arena *arena, struct json_object *array)
{
	struct bz_text text = { .arena = arena };

	for (size_t i = 0; i < json_object_array_length(array); i++)
		bz_text_printf(&text, "%s%s", i ? " " : "",
			       json_object_get_string(json_object_array_get_idx(array, i)) ?: "?");
	return bz_text_string(&text);
}

static void print_port(struct cli *cli, const char *role, const struct braze_port *port)
{
	cli_print(stdout, "%-6s  %s: %s%s", role, port->name, cli_port_type(&cli->arena, port),
		  port->optional ? ", optional" : "");
}

static void print_kernels(struct cli *cli, struct json_object *kernels)
{
	puts("\nKernels, in the order of launch:");
	for (size_t i = 0; i < json_object_array_length(kernels); i++) {
		struct json_object *kernel = json_object_array_get_idx(kernels, i);

		cli_print(stdout, "  %s (%s): %s", string_at(kernel, "name"),
			  string_at(kernel, "kind"), joined(&cli->arena, array_at(kernel, "ops")));
	}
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
		cli_print(stdout, "  %s into %s: %s", string_at(decision, "producer"),
			  string_at(decision, "consumer"), string_at(decision, "reason"));
	}
}

static void print_summary(struct cli *cli, const struct braze_model *model, const char *text)
{
	struct json_object *report = json_tokener_parse(text), *kernels, *decisions;

	bz_arena_defer(&cli->arena, free_json, report);
	kernels = array_at(report, "kernels");
	decisions = array_at(report, "decisions");

	cli_print(stdout, "%s nodes in, %zu kernels out, for %s", string_at(report, "nodes"),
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
	else
		print_summary(cli, model, text);
}
