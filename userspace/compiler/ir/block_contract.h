/* SPDX-License-Identifier: MIT */
/*
 * The operands and sizes of a product with a block-quantised matrix.
 *
 * block_contract_int8 rounds x in groups. With `peak` the largest magnitude in a group, or
 * BZ_LEAST_PEAK if that is more, an element becomes round(x * (127 / peak)) * (peak / 127), all in
 * float32. A group that is not finite becomes NaN.
 */
#ifndef BZ_COMPILER_IR_BLOCK_CONTRACT_H
#define BZ_COMPILER_IR_BLOCK_CONTRACT_H

#include "compiler/ir/graph.h"

enum {
	BZ_BLOCK_X,
	BZ_BLOCK_FIELDS,
	BZ_BLOCK_SCALES,
	BZ_BLOCK_ZEROS,
	BZ_BLOCK_OPERANDS,
};

/* A group is this many elements if they divide a block, and otherwise the whole block. */
#define BZ_GROUP_ELEMENTS 32

/* With a smaller peak, 127 / peak could overflow. */
#define BZ_LEAST_PEAK 0x1p-120f

struct bz_block_layout {
	int64_t blocks;
	int64_t block, group; /* These count elements. */
	int bits;
};

/* Returns false unless the sizes along K are positive constants that fit each other. */
bool bz_find_block_layout(const struct bz_node *node, struct bz_block_layout *layout);

/* The same, for a node that has been verified. */
struct bz_block_layout bz_block_layout_of(const struct bz_node *node);

#endif
