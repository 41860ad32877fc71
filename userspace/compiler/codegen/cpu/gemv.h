/* SPDX-License-Identifier: MIT */
/*
 * GEMV: one row of A times B, which is read where it lies. Packing B would take several times as
 * long as the multiplication itself.
 */
#ifndef BZ_COMPILER_CODEGEN_CPU_GEMV_H
#define BZ_COMPILER_CODEGEN_CPU_GEMV_H

#include "compiler/codegen/cpu/matmul.h"

bool bz_gemv_suits(const struct bz_matmul *m);

/* Returns how many columns bz_gemv() takes at a time. */
int bz_gemv_columns(const struct bz_matmul *m);

/* Computes and stores the columns from @first on. All axes but the columns and K are bound. */
void bz_gemv(struct bz_matmul *m, bz_kir_ref first);

#endif
