// SPDX-License-Identifier: MIT
#include "api/compiler/tools.h"
#include "cli/cli.h"

void cli_opt(struct cli *cli)
{
	fputs(bz_tool_run_passes(&cli->arena, cli->model_path, cli->options.fusion, cli->passes),
	      stdout);
}
