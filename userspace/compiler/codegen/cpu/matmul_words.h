/* SPDX-License-Identifier: MIT */
/*
 * The matmul of many rows whose factors are packed into words: int8 or bfloat16. A thread copies a
 * block of A into scratch memory once (im2col, for a convolution), and multiplies it by panels.
 *
 * Without VNNI, the only product that cannot saturate is that of 16-bit pairs. The copy of A and
 * each panel of B are then widened to int16, so that the tile does nothing but multiply and add.
 */
#ifndef BZ_COMPILER_CODEGEN_CPU_MATMUL_WORDS_H
#define BZ_COMPILER_CODEGEN_CPU_MATMUL_WORDS_H

#include "compiler/codegen/cpu/matmul.h"

/* Writes the whole of the kernel that @m has begun. */
void bz_multiply_words(struct bz_matmul *m);

/* Returns the first or the second @pair of int8s in each lane of @words, as a vector of int16s. */
bz_kir_ref bz_widen_pair(struct bz_kir *k, bz_kir_ref words, int pair);

#endif
