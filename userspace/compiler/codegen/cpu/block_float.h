/* SPDX-License-Identifier: MIT */
/* A block-quantised matrix times float32 rows. */
#ifndef BZ_COMPILER_CODEGEN_CPU_BLOCK_FLOAT_H
#define BZ_COMPILER_CODEGEN_CPU_BLOCK_FLOAT_H

#include "compiler/codegen/cpu/block_matmul.h"

/* Dequantises the current panel into scratch memory, and makes that the plain tile's panel. */
void bz_dequantise_panel(struct bz_block_matmul *b, bz_kir_ref number);

/* This takes one row only, and dequantises in registers. */
bz_microkernel_fn bz_float_row_microkernel;

#endif
