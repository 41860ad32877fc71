/* SPDX-License-Identifier: MIT */
/* Random graphs of every primitive and element type, each with several sets of inputs. */
#ifndef BZ_TESTS_RANDOM_GRAPH_H
#define BZ_TESTS_RANDOM_GRAPH_H

#include "compiler/eval/eval.h"

#define RANDOM_RUNS 3

/* Its sizes pass the graph's guards, and no index is out of range. */
struct random_run {
	struct bz_bindings bindings;
	struct bz_tensor *inputs;
};

struct random_case {
	struct bz_graph *graph;
	struct random_run runs[RANDOM_RUNS];
	bool exact; /* it rounds nothing, and may have writes and blocks */
};

struct random_case random_case(struct bz_arena *arena, uint64_t seed);
struct random_case random_program(struct bz_arena *arena, uint64_t seed);

#endif
