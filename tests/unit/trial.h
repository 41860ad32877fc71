/* SPDX-License-Identifier: MIT */
/* One graph with its inputs, and the checks that what is made of it gives the evaluator's results.
 */
#ifndef BZ_TESTS_TRIAL_H
#define BZ_TESTS_TRIAL_H

#include "error_bound.h"
#include "random_graph.h"

struct trial {
	struct bz_arena *arena;
	struct random_case random;
	struct bz_text text;
	struct bounded *expected[RANDOM_RUNS];
	struct bz_tensor *final_inputs[RANDOM_RUNS];
	const char *stage;

	size_t outputs;
	double coverage; /* summed over the outputs: the share of elements with a finite bound */
};

/* Prints the graph and works out what is expected. This and the checks raise. */
void trial_begin(struct trial *t, struct random_case random);

/* Twice, and each time from text, as when a stored program is compiled again. */
void check_passes(struct trial *t);

void check_model(struct trial *t, const char *device, const char *fusion);

#endif
