/* SPDX-License-Identifier: MIT */
/* Products with block-quantised matrices, and what they mean in other primitives. */
#ifndef BZ_COMPILER_COMPOSE_BLOCK_MATMUL_H
#define BZ_COMPILER_COMPOSE_BLOCK_MATMUL_H

#include "compiler/compose/compose.h"

struct bz_block_matrix {
	struct bz_value *bytes; /* Its shape is [columns, blocks, bytes]. */
	int bits;
	struct bz_value *scales, *zeros; /* Each has a row for each column. */
};

/*
 * Multiplies @x by the first rows of @matrix, as many as @x has elements in a row. @op is either
 * block contraction.
 */
struct bz_value *bz_compose_block_matmul(struct bz_builder *b, enum bz_op op, struct bz_value *x,
					 const struct bz_block_matrix *matrix);

/* Returns the result of the block contraction @node as a reduction, which any target can run. */
struct bz_value *bz_expand_block_contract(struct bz_builder *b, const struct bz_node *node);

/* Returns the result of the block_contract_int8 @node as a block_contract of the rounded x. */
struct bz_value *bz_round_before_block_contract(struct bz_builder *b, const struct bz_node *node);

/* Returns the gradient of its float @operand. The rounding of x counts as the identity. */
struct bz_value *bz_block_contract_derivative(struct bz_builder *b, const struct bz_node *node,
					      size_t operand, struct bz_value *gradient);

#endif
