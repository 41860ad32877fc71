/* SPDX-License-Identifier: MIT */
/*
 * A square of a matrix product, for one block of threads. They stage a slab of each operand in
 * shared memory, and each adds up a small square of its own in registers.
 */
#ifndef BZ_CODEGEN_CUDA_TILE_H
#define BZ_CODEGEN_CUDA_TILE_H

#include "compiler/codegen/cuda/threads.h"
#include "compiler/codegen/nest/numbering.h"

#define BZ_TILE 64
#define BZ_TILE_SLAB 16
#define BZ_TILE_OWN 4
#define BZ_TILE_ABREAST (BZ_TILE / BZ_TILE_OWN)

/* Keeps a thread's elements aligned, and a slab's rows in different banks. */
#define BZ_TILE_PITCH (BZ_TILE + BZ_TILE_OWN)

/* The left operand spans the rows, and the right the columns. */
enum bz_side {
	BZ_ROWS,
	BZ_COLUMNS,
	BZ_SIDES
};

struct bz_tile {
	struct bz_nest *nest;
	struct bz_numbering depth;
	const struct bz_expr *steps;
	const struct bz_axis *axes[BZ_SIDES]; /* a lone row has no axis */
	bz_kir_ref corner[BZ_SIDES];
	bz_kir_ref ends[BZ_SIDES];    /* of the matrix; NULL if no tile passes it */
	bz_kir_ref slabs[BZ_SIDES];   /* in scratch memory, by step and then by row or column */
	bz_kir_ref own[BZ_SIDES];     /* where this thread's square lies in the tile */
	bz_kir_ref sums[BZ_TILE_OWN]; /* variables, by row */
};

/* For @nest's product, with its rows along @rows. The caller sets the corner and the slabs. */
struct bz_tile bz_tile_new(struct bz_nest *nest, const struct bz_axis *rows);

/* Reserves room for @steps of one operand. */
bz_kir_ref bz_tile_reserve(const struct bz_tile *t, int steps);

/* Makes new sums, of zero. */
void bz_tile_clear(struct bz_tile *t);

/* Calls @take for this thread's share of an operand's slab from step @start on, and its place. */
void bz_tile_read(struct bz_tile *t, enum bz_side side, bz_kir_ref start,
		  void (*take)(struct bz_kir *k, bz_kir_ref element, bz_kir_ref place,
			       void *context),
		  void *context);

/* Puts that share in the slab. */
void bz_tile_stage(struct bz_tile *t, enum bz_side side, bz_kir_ref start);

/* Adds the product of the two slabs to the sums, between two barriers. */
void bz_tile_multiply(struct bz_tile *t);

/* Both of those, for all of the inner axis. */
void bz_tile_multiply_all(struct bz_tile *t);

/* Binds the axes to @row of this thread's square, which is inside the matrix, with its sums. */
struct bz_scope bz_tile_bind(struct bz_tile *t, int row);

/* Where @row of this thread's square begins on @side, and whether it is inside on both. */
bz_kir_ref bz_tile_position(const struct bz_tile *t, enum bz_side side, int row);
bz_kir_ref bz_tile_holds(const struct bz_tile *t, int row);

/* Takes the sums through the epilogue, to memory. */
void bz_tile_store(struct bz_tile *t);

#endif
