// SPDX-License-Identifier: MIT
#include "base/file.h"
#include "cli/cli.h"
#include "compiler/compiler.h"

struct optimisation {
	struct cli *cli;
	struct bz_source source;
	const char *text;
};

static void optimise(void *context)
{
	struct optimisation *o = context;

	o->text = bz_compile_passes(&o->cli->arena, &o->source, o->cli->passes);
}

void cli_opt(struct cli *cli)
{
	struct optimisation o = { cli, .source = { bz_read_file(&cli->arena, cli->model_path),
						   .path = cli->model_path,
						   .fusion = cli->options.fusion } };

	bz_raise_if(bz_error_wrap(bz_try(optimise, &o), "%s", cli->model_path));
	fputs(o.text, stdout);
}
