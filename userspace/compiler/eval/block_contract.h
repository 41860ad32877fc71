/* SPDX-License-Identifier: MIT */
/* Evaluates a product with a block-quantised matrix. */
#ifndef BZ_COMPILER_EVAL_BLOCK_CONTRACT_H
#define BZ_COMPILER_EVAL_BLOCK_CONTRACT_H

#include "base/tensor.h"
#include "compiler/ir/graph.h"

void bz_evaluate_block_contract(struct bz_arena *arena, const struct bz_node *node,
				const struct bz_tensor *operands, float *result);

#endif
