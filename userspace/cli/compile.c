// SPDX-License-Identifier: MIT
#include <string.h>

#include "api/compiler/tools.h"
#include "cli/cli.h"

void cli_compile(struct cli *cli)
{
	const char *first = cli->targets.count ? cli->targets.items[0] : NULL;

	/* Loading compiles for the device, so let that be one of the targets. */
	if (first && !strcmp(first, "cuda"))
		first = bz_tool_oldest_gpu_target(&cli->arena);
	if (first && first[0] != '/' && !cli->options.device)
		cli->options.device = first;
	cli->options.flags |= BRAZE_COMPILE_ONLY;
	bz_raise_if(braze_model_save(cli_load_model(cli), cli->output, cli->targets.items,
				     cli->targets.count));
}
