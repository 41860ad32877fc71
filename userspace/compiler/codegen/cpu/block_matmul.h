/* SPDX-License-Identifier: MIT */
/*
 * A block of rows times one panel of a block-quantised matrix.
 *
 * The fields, the scales and the zeros are each packed into panels of the same columns, as the
 * right operand of a plain matmul would be. The fields keep their width. An int32 lane holds four
 * consecutive bytes of one column, which is called a word here.
 */
#ifndef BZ_COMPILER_CODEGEN_CPU_BLOCK_MATMUL_H
#define BZ_COMPILER_CODEGEN_CPU_BLOCK_MATMUL_H

#include "compiler/codegen/cpu/matmul.h"
#include "compiler/ir/block_contract.h"

struct bz_block_matmul {
	struct bz_matmul m; /* It has the rows, the tile and the epilogue, and must come first. */
	struct bz_matmul fields, scales, zeros;
	struct bz_block_layout layout;

	/* The rows from `first_row` on are at `rounded` in scratch memory, counted in int32s. */
	bz_kir_ref rounded, first_row;
};

static inline bool bz_has_one_zero(const struct bz_block_matmul *b)
{
	return b->zeros.b->kind == BZ_FORMULA_LITERAL;
}

static inline int bz_words_per_group(const struct bz_block_matmul *b)
{
	return (int)b->layout.group * b->layout.bits / 32;
}

/* Opens the loop over the groups of K, and returns its counter. */
bz_kir_ref bz_begin_groups(struct bz_block_matmul *b);

/* These load vector @column of the current panel, the last two as float32. */
bz_kir_ref bz_load_word(struct bz_block_matmul *b, bz_kir_ref group, bz_kir_ref word, int column);
bz_kir_ref bz_load_scale(struct bz_block_matmul *b, bz_kir_ref group, int column);
bz_kir_ref bz_load_zero(struct bz_block_matmul *b, bz_kir_ref group, int column);

/* Prefetches the weights that are some way past @group. */
void bz_prefetch_group(struct bz_block_matmul *b, bz_kir_ref group);

/* Adds @x times @scale to the vector of sums at @offset in scratch memory. */
void bz_add_to_sums(struct bz_kir *k, bz_kir_ref offset, bz_kir_ref x, bz_kir_ref scale);

#endif
