/* SPDX-License-Identifier: MIT */
/*
 * How far correct code may stray from the evaluator, element by element.
 *
 * Generated code may contract a multiplication into an addition, reorder a sum or product, divide
 * by a reciprocal, and approximate a transcendental function within a few ulp. A forward error
 * analysis carries just those liberties through the graph, so no tolerance is chosen by hand.
 */
#ifndef BZ_TESTS_ERROR_BOUND_H
#define BZ_TESTS_ERROR_BOUND_H

#include "compiler/eval/eval.h"

/*
 * A radius of zero asks for the very same value, down to the sign of a zero. An infinite one, as
 * after a comparison that rounding could tip, allows anything. Integers have only these two.
 */
struct bounded {
	struct bz_tensor tensor; /* as the evaluator has it */
	const double *radii;
};

/* Returns the graph's outputs. */
struct bounded *evaluate_bounded(struct bz_arena *arena, struct bz_graph *graph,
				 struct bz_bindings *bindings, const struct bz_tensor *inputs);

/* Whether element number @index of @elements is within the bound. */
bool bounded_admits(const struct bounded *expected, const void *elements, size_t index);

#endif
