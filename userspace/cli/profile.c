// SPDX-License-Identifier: MIT
#include "cli/profile.h"

#include <stdlib.h>

#include "api/model.h"
#include "cli/report.h"
#include "firmware-stubs/validate.h"

#define MOST_NODES 3

/* A model without control flow is one stage. */
struct stage {
	struct bz_runner *runner;
	struct bz_span commands;
	int64_t *durations;
};

static struct stage start_timing(struct bz_arena *arena, struct bz_runner *runner,
				 const struct bz_executable *executable)
{
	struct stage stage = { runner, .commands = executable->tables[BZ_TABLE_RUN] };

	stage.durations =
		bz_new_array(arena, int64_t, stage.commands.size / sizeof(struct braze_cmd_header));
	bz_runner_time(runner, stage.durations);
	return stage;
}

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

static int longest_first(const void *a, const void *b)
{
	double x = ((const struct profile_entry *)a)->seconds,
	       y = ((const struct profile_entry *)b)->seconds;

	return (x < y) - (x > y);
}

profile_entries profile_runs(struct bz_arena *arena, struct braze_model *model, size_t count,
			     void (*run)(void *context), void *context)
{
	BZ_VEC(struct stage) stages = { 0 };
	profile_entries entries = { 0 };
	struct json_object *kernels;
	size_t at = 0;
	char *report;

	if (model->site.node.path)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "--profile times kernels in this process; use --device cpu or cuda");
	bz_raise_if(braze_model_explain(model, "json", &report));
	bz_arena_defer(arena, free, report);
	kernels = report_array(report_parse(arena, report), "kernels");

	bz_vec_push(arena, &stages, start_timing(arena, model->runner, model->executable));
	for (size_t i = 0; i < model->executable->stage_count; i++)
		bz_vec_push(arena, &stages,
			    start_timing(arena, bz_runner_stage(model->runner, i),
					 &model->executable->stages[i]));
	for (size_t i = 0; i < count; i++)
		run(context);

	bz_vec_each(stage, &stages) {
		bz_runner_time(stage->runner, NULL);
		for (size_t offset = 0, i = 0; offset < stage->commands.size; i++) {
			const struct braze_cmd_header *command =
				bz_command_at(stage->commands, offset);
			struct profile_entry entry = { "copy", "",
						       .seconds = (double)stage->durations[i] *
								  1e-9 / (double)count };

			offset += command->length;
			if (command->opcode != BRAZE_CMD_COPY) {
				struct json_object *kernel = next_kernel(kernels, &at);

				entry.name = report_string(kernel, "name");
				entry.nodes = report_list(arena, kernel, "nodes", MOST_NODES);
				if (!model->executable->stage_count) {
					entry.bytes = report_string(kernel, "bytes");
					entry.operations = report_string(kernel, "operations");
				}
			}
			bz_vec_push(arena, &entries, entry);
		}
	}
	if (entries.count)
		qsort(entries.items, entries.count, sizeof(*entries.items), longest_first);
	return entries;
}

double profile_seconds(const profile_entries *entries)
{
	double seconds = 0;

	bz_vec_each(entry, entries)
		seconds += entry->seconds;
	return seconds;
}
