/* SPDX-License-Identifier: MIT */
/* The derivative of each primitive, in reverse mode. */
#ifndef BZ_COMPOSE_DERIVATIVE_H
#define BZ_COMPOSE_DERIVATIVE_H

#include "compiler/ir/builder.h"

/* Returns whether @node gives floats, and bz_derivative() knows it. */
bool bz_is_differentiable(const struct bz_node *node);

/*
 * Returns the vector-Jacobian product of @node for its float operand number @operand, or NULL for
 * zero. @varies tells for each operand whether its gradient is wanted.
 */
struct bz_value *bz_derivative(struct bz_builder *b, const struct bz_node *node, size_t operand,
			       struct bz_value *gradient, const bool *varies);

#endif
