/* SPDX-License-Identifier: MIT */
/*
 * A plain, slow evaluator of the primitives. It folds constants and is the oracle of the tests,
 * but never runs a user's model. Sums and products of floats accumulate in double.
 */
#ifndef BZ_EVAL_EVAL_H
#define BZ_EVAL_EVAL_H

#include "compiler/ir/bindings.h"

/*
 * Binds the symbols to @inputs, checks the guards and fills in @outputs, whose elements are in
 * @arena or are those of an input or a constant. An input without data takes its default value.
 * The data of an input that the graph writes to is changed.
 */
void bz_graph_evaluate(struct bz_arena *arena, struct bz_graph *graph,
		       const struct bz_tensor *inputs, struct bz_tensor *outputs);

/* Evaluates one primitive, other than an effect or control flow, on its operands' values. */
struct bz_tensor bz_node_evaluate(struct bz_arena *arena, struct bz_bindings *bindings,
				  const struct bz_node *node, const struct bz_tensor *operands);

#endif
