// SPDX-License-Identifier: MIT
#include "cli/stages.h"

#include <stdlib.h>

#include "firmware-stubs/validate.h"
#include "runtime/model/model.h"

/* The report lists the kernels in the order of their commands, among those that run only once. */
static struct json_object *next_kernel(struct json_object *kernels, size_t *at)
{
	struct json_object *kernel;

	do
		kernel = json_object_array_get_idx(kernels, (*at)++);
	while (json_object_get_boolean(json_object_object_get(kernel, "once")));
	if (!kernel)
		bz_raise(BRAZE_ERROR_MODEL, "the program's report lacks a kernel");
	return kernel;
}

static struct cli_stage stage_of(struct bz_arena *arena, struct bz_runner *runner,
				 const struct bz_executable *executable,
				 struct json_object *kernels, size_t *at)
{
	struct bz_span commands = executable->tables[BZ_TABLE_RUN];
	struct cli_stage stage = { .runner = runner };

	for (size_t offset = 0; offset < commands.size;) {
		const struct braze_cmd_header *command = bz_command_at(commands, offset);

		offset += command->length;
		bz_vec_push(arena, &stage.kernels,
			    command->opcode == BRAZE_CMD_COPY ? NULL : next_kernel(kernels, at));
	}
	return stage;
}

cli_stages cli_stages_of(struct bz_arena *arena, struct braze_model *model)
{
	const struct bz_executable *whole = model->own.executable;
	struct json_object *kernels;
	cli_stages stages = { 0 };
	size_t at = 0;
	char *report;

	bz_raise_if(braze_model_explain(model, "json", &report));
	bz_arena_defer(arena, free, report);
	kernels = report_array(report_parse(arena, report), "kernels");
	if (!bz_has_host_program(whole))
		bz_vec_push(arena, &stages,
			    stage_of(arena, model->own.runner, whole, kernels, &at));
	for (size_t i = 0; bz_has_host_program(whole) && i < whole->stage_count; i++)
		bz_vec_push(arena, &stages,
			    stage_of(arena, model->own.stages[i], &whole->stages[i], kernels, &at));
	return stages;
}
