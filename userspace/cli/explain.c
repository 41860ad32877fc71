// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "api/compiler/tools.h"
#include "cli/report.h"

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
		report_print_dot(cli, model);
	else
		report_print_summary(cli, model);
}
