// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/cli.h"
#include "firmware-stubs/cuda/target.h"

void cli_compile(struct cli *cli)
{
	const char *first = cli->targets.count ? cli->targets.items[0] : NULL;

	/* Loading compiles for the device, so let that be one of the targets. */
	if (first && !strcmp(first, "cuda"))
		first = bz_format(&cli->arena, "cuda:sm_%d", BZ_CUDA_OLDEST_SM);
	if (first && first[0] != '/' && !cli->options.device)
		cli->options.device = first;
	cli->options.flags |= BRAZE_COMPILE_ONLY;
	bz_raise_if(braze_model_save(cli_load_model(cli), cli->output, cli->targets.items,
				     cli->targets.count));
}
