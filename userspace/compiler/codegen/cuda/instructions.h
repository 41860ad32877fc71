/* SPDX-License-Identifier: MIT */
/* The tensor cores' instructions, which are the same from sm_80 on. */
#ifndef BZ_COMPILER_CODEGEN_CUDA_INSTRUCTIONS_H
#define BZ_COMPILER_CODEGEN_CUDA_INSTRUCTIONS_H

#include "compiler/codegen/kir.h"

/* Every instruction has this many rows and columns. */
#define BZ_MMA_M 16
#define BZ_MMA_N 8

/* One shape of mma.sync: a warp adds A[m, k] × B[k, n] to C[m, n]. */
struct bz_mma_instruction {
	enum braze_dtype a, b, c;
	int m, n, k;
	const char *function; /* in the prelude */
};

extern const struct bz_mma_instruction bz_mma_instructions[];

/* Returns NULL if no instruction multiplies those types. */
const struct bz_mma_instruction *bz_find_mma(enum braze_dtype a, enum braze_dtype b);

/*
 * Returns @c plus the product of @a and one @half of @b, which has the fragments of twice BZ_MMA_N
 * columns. A lane's four sums are two neighbours in its row, and the two that are 8 rows below.
 */
bz_kir_ref bz_mma(struct bz_kir *k, const struct bz_mma_instruction *mma, bz_kir_ref a,
		  bz_kir_ref b, int half, bz_kir_ref c);

/* These return where a lane's first sum lies in C. */
bz_kir_ref bz_mma_row(struct bz_kir *k);
bz_kir_ref bz_mma_column(struct bz_kir *k);

/* Returns the two of a lane's @sums that are in its upper row for @half zero, or else its lower. */
bz_kir_ref bz_mma_pair(struct bz_kir *k, bz_kir_ref sums, int half);

void bz_commit_copies(struct bz_kir *k);

/* Waits for all groups of copies but the latest @pending, and then for the block's threads. */
void bz_await_copies(struct bz_kir *k, int pending);

#endif
