// SPDX-License-Identifier: MIT
#include "cli/cli.h"

void cli_compile(struct cli *cli)
{
	bz_raise_if(braze_model_save(cli_load_model(cli), cli->output, cli->targets.items,
				     cli->targets.count));
}
