// SPDX-License-Identifier: MIT
#include "api/compiler/tools.h"
#include "cli/cli.h"

void cli_operators(struct cli *cli)
{
	fputs(bz_tool_list_operators(&cli->arena), stdout);
}
