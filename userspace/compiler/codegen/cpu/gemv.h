/* SPDX-License-Identifier: MIT */
/* A matmul of one row or a few, which reads B once where it lies, and packs nothing. */
#ifndef BZ_COMPILER_CODEGEN_CPU_GEMV_H
#define BZ_COMPILER_CODEGEN_CPU_GEMV_H

#include "compiler/codegen/cpu/matmul.h"

/* Rows that share their B. */
struct bz_gemv_rows {
	const struct bz_numbering *numbering; /* It may have the batches' axes too. */
	bz_kir_ref first;
	int count; /* This is at most BZ_MAX_TILE_ROWS. */
};

bool bz_gemv_suits(const struct bz_matmul *m);

/* Returns the fewest columns that keep the registers busy. */
int bz_gemv_columns(const struct bz_matmul *m);

/* Computes and stores @columns of @rows from @first on. That is a multiple of bz_gemv_columns(). */
void bz_gemv(struct bz_matmul *m, struct bz_gemv_rows rows, bz_kir_ref first, int columns);

#endif
