/* SPDX-License-Identifier: MIT */
/*
 * Gathers a graph's constants into a program's segments. Large ones stay in the graph's mappings.
 * The rest go to a pool, segment 0, where they are aligned, close together and outlive the graph.
 */
#ifndef BZ_ASSEMBLE_CONSTANTS_H
#define BZ_ASSEMBLE_CONSTANTS_H

#include "compiler/ir/graph.h"
#include "runtime/program/program.h"

struct bz_location {
	size_t segment, offset;
};

/* Start with `{ .graph = … }`. */
struct bz_constants {
	struct bz_graph *graph;
	struct bz_map placed;
	BZ_VEC(struct bz_span) mapped; /* segments 1 and up */
	BZ_VEC(struct bz_span) pooled;
	size_t pool_size;
};

/* The same bytes always get the same place. Raises. */
struct bz_location bz_constants_place(struct bz_constants *constants, const void *data,
				      size_t size);

/* Fills the pool, in @arena, and gives @program its segments. Raises. */
void bz_constants_seal(const struct bz_constants *constants, struct bz_arena *arena,
		       struct bz_program *program);

#endif
