/* SPDX-License-Identifier: MIT */
/* The time that a model's runs spend in each of its kernels. */
#ifndef BZ_CLI_PROFILE_H
#define BZ_CLI_PROFILE_H

#include "cli/report.h"

struct profile_entry {
	const char *name, *nodes;
	double seconds; /* in one run */
	/* They are NULL in a stage, which may run any number of times. */
	const struct braze_amount *bytes, *operations;
};

typedef BZ_VEC(struct profile_entry) profile_entries;

/* The profile goes with @arena. Raises. */
struct braze_profile *profile_begin(struct bz_arena *arena, struct braze_model *model);

/* Calls @run, which is to run @model once, @count times. The longest kernel comes first. */
profile_entries profile_runs(struct bz_arena *arena, struct braze_model *model, size_t count,
			     void (*run)(void *context), void *context);

double profile_seconds(const profile_entries *entries);

#endif
