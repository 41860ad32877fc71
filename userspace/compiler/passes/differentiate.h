/* SPDX-License-Identifier: MIT */
#ifndef BZ_PASSES_DIFFERENTIATE_H
#define BZ_PASSES_DIFFERENTIATE_H

#include "compiler/ir/graph.h"

/*
 * Turns an optimised graph into its gradient with respect to the inputs that @names lists. Each
 * float output NAME becomes a further input, grad_NAME, which for a scalar defaults to one. The
 * outputs are grad_NAME for each of @names. Nothing is stored to an input any more. Raises.
 */
void bz_differentiate(struct bz_graph *graph, const char *const *names, size_t count);

#endif
