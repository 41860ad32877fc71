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

/* The report counts a cache's bytes by its capacity, which has a name of its own. */
static const char *capacity_of(struct cli *cli, const char *name)
{
	return bz_format(&cli->arena, "%s.room", name);
}

static bool has_size(struct cli *cli, const struct braze_model *model, const char *name)
{
	for (size_t i = 0; i < braze_model_input_count(model); i++) {
		const struct braze_port *port = braze_model_input(model, i);

		for (int axis = 0; axis < port->rank; axis++) {
			const char *own = port->dims[axis].name;

			if (own && (!strcmp(own, name) ||
				    (port->kept && !strcmp(capacity_of(cli, own), name))))
				return true;
		}
	}
	return false;
}

struct braze_model *cli_load_model(struct cli *cli)
{
	struct braze_model *model;

	bz_raise_if(braze_model_load(cli->model_path, &cli->options, &model));
	cli_keep_model(cli, model);
	bz_vec_each(dim, &cli->dims)
		if (!has_size(cli, model, dim->name))
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "--dim: no input has a size called %s; `braze explain` lists them",
				 dim->name);
	/* A capacity that is not given is the cache's length. Of two values, the first counts. */
	for (size_t i = cli->dims.count; i-- > 0;) {
		struct braze_dim capacity = { cli->dims.items[i].size,
					      capacity_of(cli, cli->dims.items[i].name) };

		bz_vec_push(&cli->arena, &cli->dims, capacity);
	}
	return model;
}
