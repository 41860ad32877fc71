// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli/cli.h"

static void free_model(void *model)
{
	braze_model_free(model);
}

void cli_keep_model(struct cli *cli, struct braze_model *model)
{
	bz_arena_defer(&cli->arena, free_model, model);
}

static bool has_size(const struct braze_model *model, const char *name)
{
	for (size_t i = 0; i < braze_model_input_count(model); i++) {
		const struct braze_port *port = braze_model_input(model, i);

		for (int axis = 0; axis < port->rank; axis++)
			if (port->dims[axis].name && !strcmp(port->dims[axis].name, name))
				return true;
	}
	return false;
}

struct braze_model *cli_load_model(struct cli *cli)
{
	struct braze_model *model;

	bz_raise_if(braze_model_load(cli->model_path, &cli->options, &model));
	cli_keep_model(cli, model);
	bz_vec_each(dim, &cli->dims)
		if (!has_size(model, dim->name))
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "--dim: no input has a size called %s; `braze explain` lists them",
				 dim->name);
	return model;
}
