/* SPDX-License-Identifier: MIT */
/* The derivative of each primitive, in reverse mode. */
#ifndef BZ_COMPOSE_DERIVATIVE_H
#define BZ_COMPOSE_DERIVATIVE_H

#include "compiler/ir/builder.h"

/* Whether @node gives floats, and bz_derivative() knows it. */
bool bz_is_differentiable(const struct bz_node *node);

/*
 * What @node passes back to its float operand number @operand, given the gradient of its result.
 * NULL for zero. @varies tells for each operand whether a gradient is wanted of it.
 */
struct bz_value *bz_derivative(struct bz_builder *b, const struct bz_node *node, size_t operand,
			       struct bz_value *gradient, const bool *varies);

#endif
