/* SPDX-License-Identifier: MIT */
/* A block-quantised matrix times rows that are rounded to int8. */
#ifndef BZ_COMPILER_CODEGEN_CPU_BLOCK_INT8_H
#define BZ_COMPILER_CODEGEN_CPU_BLOCK_INT8_H

#include "compiler/codegen/cpu/block_matmul.h"

/* Sets the tile that suits the microkernel. */
void bz_choose_int8_tile(struct bz_matmul *m);

/* Returns how many int32s a rounded row takes. */
int64_t bz_rounded_row_length(const struct bz_block_matmul *b);

/* Rounds the rows from `first_row` to @end, and leaves them at `rounded`. */
void bz_round_rows(struct bz_block_matmul *b, bz_kir_ref end);

bz_microkernel_fn bz_int8_microkernel;

/* Adds the only row times each of the @panels to its sums, in one loop over K. */
void bz_int8_row_times_panels(struct bz_block_matmul *panels, size_t count);

#endif
