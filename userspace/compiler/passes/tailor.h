/* SPDX-License-Identifier: MIT */
/* The passes that depend on the target, between the pipeline and fusion. */
#ifndef BZ_PASSES_TAILOR_H
#define BZ_PASSES_TAILOR_H

#include "compiler/ir/graph.h"

/* Of the inner axis, in a product of bytes. Kernel selection pads it to a multiple. */
#define BZ_BYTES_PER_STEP 4

/* All zero changes nothing. */
struct bz_tailoring {
	bool expands_single_rows; /* a matrix product with one row becomes a reduction */
	bool merges_products;	  /* of one value with several weights */
	bool bytes_as_floats;	  /* in matrix products */
	int64_t tasks;	       /* that keep the processor busy: reductions are split towards it */
	int64_t task_elements; /* the fewest that are worth a task */
	int64_t task_columns;  /* that one task reduces side by side */
};

/*
 * Gives @graph a tailored copy of its body, and returns the original. Assigning that to the body
 * again undoes it.
 */
struct bz_block bz_tailor(struct bz_graph *graph, const struct bz_tailoring *tailoring);

#endif
