/* SPDX-License-Identifier: MIT */
/*
 * Gathers a graph's constants into a program's segments. Large ones stay in the graph's mappings.
 * The rest go to two pools, where they are aligned, close together and outlive the graph. The small
 * ones have a pool to themselves, for they alone tend to differ between the variants of a model.
 */
#ifndef BZ_ASSEMBLE_CONSTANTS_H
#define BZ_ASSEMBLE_CONSTANTS_H

#include "compiler/ir/graph.h"
#include "runtime/program/program.h"

struct bz_location {
	size_t segment, offset;
};

struct bz_constant_pool {
	BZ_VEC(struct bz_span) constants;
	size_t size;
};

/* Start with `{ .graph = … }`. */
struct bz_constants {
	struct bz_graph *graph;
	struct bz_map placed;
	struct bz_constant_pool pools[BZ_POOL_COUNT]; /* These are the first segments. */
	BZ_VEC(struct bz_span) mapped;		      /* These are the others. */
};

/* The same bytes always get the same place. Raises. */
struct bz_location bz_constants_place(struct bz_constants *constants, const void *data,
				      size_t size);

/* Fills the pools, in @arena, and gives @program its segments. Raises. */
void bz_constants_seal(const struct bz_constants *constants, struct bz_arena *arena,
		       struct bz_program *program);

#endif
