// SPDX-License-Identifier: MIT
#include "cli/profile.h"

#include <stdlib.h>

#include "cli/stages.h"
#include "runtime/model/model.h"

#define MOST_NODES 3

struct stopwatch {
	struct bz_observer base;
	int64_t *totals; /* by command */
};

static void add_time(struct bz_command_observer *observer, uint32_t command, int64_t start_ns,
		     int64_t end_ns)
{
	((struct stopwatch *)observer)->totals[command] += end_ns - start_ns;
}

static int longest_first(const void *a, const void *b)
{
	double x = ((const struct profile_entry *)a)->seconds,
	       y = ((const struct profile_entry *)b)->seconds;

	return (x < y) - (x > y);
}

static struct profile_entry entry_of(struct bz_arena *arena, const struct braze_model *model,
				     struct json_object *kernel, double seconds)
{
	struct profile_entry entry = { "copy", "", .seconds = seconds };

	if (!kernel)
		return entry;
	entry.name = report_string(kernel, "name");
	entry.nodes = report_list(arena, kernel, "nodes", MOST_NODES);
	if (!model->own.executable->stage_count) {
		entry.bytes = report_string(kernel, "bytes");
		entry.operations = report_string(kernel, "operations");
	}
	return entry;
}

profile_entries profile_runs(struct bz_arena *arena, struct braze_model *model, size_t count,
			     void (*run)(void *context), void *context)
{
	profile_entries entries = { 0 };
	struct stopwatch *stopwatches;
	cli_stages stages;

	if (model->site.device->id.node)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "--profile times kernels in this process; use --device cpu or cuda");
	stages = cli_stages_of(arena, model);
	stopwatches = bz_new_array(arena, struct stopwatch, stages.count);
	for (size_t i = 0; i < stages.count; i++) {
		stopwatches[i].base.commands.ended = add_time;
		stopwatches[i].totals = bz_new_array(arena, int64_t, stages.items[i].kernels.count);
		stages.items[i].runner->observer = &stopwatches[i].base;
	}
	for (size_t i = 0; i < count; i++)
		run(context);

	for (size_t i = 0; i < stages.count; i++) {
		const int64_t *total = stopwatches[i].totals;

		stages.items[i].runner->observer = NULL;
		bz_vec_each(kernel, &stages.items[i].kernels)
			bz_vec_push(arena, &entries,
				    entry_of(arena, model, *kernel,
					     (double)*total++ * 1e-9 / (double)count));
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
