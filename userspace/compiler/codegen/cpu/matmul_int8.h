/* SPDX-License-Identifier: MIT */
/*
 * The int8 matmul of many rows. A task copies its block of A into scratch memory once (im2col, for
 * a convolution), and multiplies it by several panels.
 *
 * Without VNNI, the only product that cannot saturate is that of 16-bit pairs. The copy of A and
 * each panel of B are then widened to int16, so that the tile does nothing but multiply and add.
 */
#ifndef BZ_CODEGEN_CPU_MATMUL_INT8_H
#define BZ_CODEGEN_CPU_MATMUL_INT8_H

#include "compiler/codegen/cpu/matmul.h"

/* Writes the whole of the kernel that @m has begun. */
void bz_int8_matmul(struct bz_matmul *m);

/* Returns the first or the second @pair of int8s in each lane of @words, as a vector of int16s. */
bz_kir_ref bz_widen_pair(struct bz_kir *k, bz_kir_ref words, int pair);

/* Returns a vector of int16s as one of half as many int32s. */
bz_kir_ref bz_pairs_as_words(struct bz_kir *k, bz_kir_ref pairs);

#endif
