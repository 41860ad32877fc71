// SPDX-License-Identifier: MIT
#include "cli/profile.h"

#include <stdlib.h>

#define MOST_NODES 3

static void free_profile(void *profile)
{
	braze_profile_free(profile);
}

struct braze_profile *profile_begin(struct bz_arena *arena, struct braze_model *model)
{
	struct braze_profile *profile;

	bz_raise_if(braze_profile_begin(model, &profile));
	bz_arena_defer(arena, free_profile, profile);
	return profile;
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
	const struct braze_report *report;
	profile_entries entries = { 0 };
	struct braze_profile *profile;

	if (cli_runs_through_node(model))
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "--profile times kernels in this process; use --device cpu or cuda");
	report = report_of(model);
	profile = profile_begin(arena, model);
	for (size_t i = 0; i < count; i++)
		run(context);
	bz_raise_if(braze_profile_end(profile));

	for (size_t i = 0; i < report->kernel_count; i++) {
		const struct braze_kernel *kernel = report->kernels[i];
		struct profile_entry entry = {
			kernel->name,
			report_list(arena, kernel->nodes, kernel->node_count, MOST_NODES),
			(double)braze_profile_kernel(profile, i)->total_ns * 1e-9 / (double)count,
			report->stages ? NULL : kernel->bytes,
			report->stages ? NULL : kernel->operations
		};

		if (!kernel->once)
			bz_vec_push(arena, &entries, entry);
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
