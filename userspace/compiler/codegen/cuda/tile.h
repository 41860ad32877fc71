/* SPDX-License-Identifier: MIT */
/*
 * A block tile of a matmul. The block's threads stage a K tile of A and of B in shared memory, and
 * each accumulates a small thread tile in registers.
 */
#ifndef BZ_CODEGEN_CUDA_TILE_H
#define BZ_CODEGEN_CUDA_TILE_H

#include "compiler/codegen/cuda/factor.h"

#define BZ_TILE 64
#define BZ_TILE_K 16
#define BZ_THREAD_TILE 4
#define BZ_THREADS_PER_ROW (BZ_TILE / BZ_THREAD_TILE)

/* This pitch keeps a thread's elements aligned, and a K tile's rows in different banks. */
#define BZ_TILE_PITCH (BZ_TILE + BZ_THREAD_TILE)

struct bz_tile {
	struct bz_nest *nest;
	struct bz_numbering k_axes;
	const struct bz_expr *steps;
	int stride; /* K is read in whole strides of so many steps, so the last may pass its end. */
	const struct bz_axis *axes[BZ_SIDES]; /* a lone row has no axis */
	bz_kir_ref corner[BZ_SIDES];
	bz_kir_ref ends[BZ_SIDES];    /* of the matrix; NULL if no tile passes it */
	bz_kir_ref k_tiles[BZ_SIDES]; /* in scratch memory, by step and then by row or column */
	bz_kir_ref thread_corner[BZ_SIDES]; /* The thread tile starts here in the block tile. */
	bz_kir_ref sums[BZ_THREAD_TILE];    /* variables, by row */
};

/* Begins a tile of @nest's matmul. The caller sets the corner and the K tiles. */
struct bz_tile bz_tile_new(struct bz_nest *nest, const struct bz_axis *rows);

/* Reserves shared memory for @steps of K of one operand. */
bz_kir_ref bz_tile_reserve(const struct bz_tile *t, int steps);

/* Makes new sums, of zero. */
void bz_tile_clear(struct bz_tile *t);

/* Calls @take with each element of this thread's share of the K tile at @start, and its place. */
void bz_tile_read(struct bz_tile *t, enum bz_side side, bz_kir_ref start,
		  void (*take)(struct bz_kir *k, bz_kir_ref element, bz_kir_ref place,
			       void *context),
		  void *context);

/* Stores that share in shared memory. */
void bz_tile_stage(struct bz_tile *t, enum bz_side side, bz_kir_ref start);

/* Multiplies the two K tiles and adds that to the sums, between two barriers. */
void bz_tile_multiply(struct bz_tile *t);

/* Stages and multiplies all of K. */
void bz_tile_multiply_all(struct bz_tile *t);

/* Binds the axes and the sums to @row of the thread tile, which must be inside the matrix. */
struct bz_scope bz_tile_bind(struct bz_tile *t, int row);

/* These return where @row of the thread tile begins on @side, and whether it is in the matrix. */
bz_kir_ref bz_tile_position(const struct bz_tile *t, enum bz_side side, int row);
bz_kir_ref bz_tile_holds(const struct bz_tile *t, int row);

/* Takes the sums through the epilogue, to memory. */
void bz_tile_store(struct bz_tile *t);

#endif
