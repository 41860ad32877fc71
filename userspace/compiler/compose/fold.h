/* SPDX-License-Identifier: MIT */
/* Works out, while compiling, the nodes that read only constants and symbolic sizes. */
#ifndef BZ_COMPOSE_FOLD_H
#define BZ_COMPOSE_FOLD_H

#include "compiler/ir/builder.h"

/*
 * Builds the constant, splat or `sizes` that equals @node's result, or returns NULL. Folding never
 * reads a large constant and never makes one out of a broadcast. A node that cannot be evaluated,
 * such as a gather out of range, is left to fail in the run that needs it.
 */
struct bz_value *bz_fold(struct bz_builder *b, const struct bz_node *node);

/*
 * Applies an elementwise @op to sizes, where bools are 0 and 1. Returns NULL if the result is no
 * expression.
 */
const struct bz_expr *bz_fold_size_operation(enum bz_op op, const struct bz_expr *x,
					     const struct bz_expr *y, const struct bz_expr *z);

/* Replaces @check of the size @x by a guard, and returns @x. Returns NULL if it must fail. */
const struct bz_expr *bz_fold_size_check(struct bz_builder *b, const struct bz_node *check,
					 const struct bz_expr *x);

/* The part of bz_fold() for a small @node that reads `sizes`, and whose operands are known. */
struct bz_value *bz_fold_sizes(struct bz_builder *b, const struct bz_node *node);

#endif
