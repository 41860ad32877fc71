/* SPDX-License-Identifier: MIT */
/*
 * A tile of a factor in shared memory, on its way to the tensor cores. It is copied by cp.async
 * where it lies in aligned runs of 16 bytes, and is computed by the threads otherwise. Whatever is
 * beyond the factor's ends is zero. A block-quantised factor is there without its scales.
 */
#ifndef BZ_COMPILER_CODEGEN_CUDA_SHARED_TILE_H
#define BZ_COMPILER_CODEGEN_CUDA_SHARED_TILE_H

#include "compiler/codegen/cuda/factor.h"
#include "compiler/codegen/cuda/instructions.h"

struct bz_shared_tile {
	struct bz_factor factor;
	enum braze_dtype dtype;
	int sizes[BZ_DIRECTIONS];
	enum bz_direction inner; /* Neighbours in this direction are neighbours in shared memory. */
	int pitch;		 /* It and the rest count elements. */
	int64_t stage_elements;
	bz_kir_ref start;
};

/* Reserves shared memory for so many @stages of a tile of @across by @depth elements. */
struct bz_shared_tile bz_shared_tile_new(struct bz_factor factor, int across, int depth,
					 int stages);

/* Begins to fill @stage with the factor from the element (@across, @depth) on. */
void bz_shared_tile_fill(const struct bz_shared_tile *t, bz_kir_ref stage, bz_kir_ref across,
			 bz_kir_ref depth);

/* Returns a warp's fragments of the 16 rows or columns from @across on, at @depth in the tile. */
bz_kir_ref bz_shared_tile_fragments(const struct bz_shared_tile *t, bz_kir_ref stage,
				    bz_kir_ref across, int depth);

/* Calls @take with this thread's share of @stage, as vectors of four uint32s. */
void bz_shared_tile_scan(const struct bz_shared_tile *t, bz_kir_ref stage,
			 void (*take)(bz_kir_ref words, void *context), void *context);

/* A loop in which each step uses one stage, while the copies to the others are in flight. */
struct bz_pipeline {
	int stages;
	void (*fill)(void *context, bz_kir_ref step, bz_kir_ref stage);
	void (*use)(void *context, bz_kir_ref step, bz_kir_ref stage);
	void *context;
};

/* Runs so many @steps. Afterwards shared memory is free for any use. */
void bz_run_pipeline_steps(struct bz_kir *k, const struct bz_pipeline *pipeline, bz_kir_ref steps);

/* A block's sums pass through shared memory, so that the epilogue takes whole vectors. */
struct bz_result_tile {
	const struct bz_factor *a;
	int rows, columns;
	bz_kir_ref first_row, first_column;
};

/* Puts a warp's @sums at (@row, @column) of the tile. */
void bz_result_tile_put(const struct bz_result_tile *t, bz_kir_ref row, bz_kir_ref column,
			bz_kir_ref sums);

/* Takes all that was put, and is inside the matrix, through the epilogue. */
void bz_result_tile_store(const struct bz_result_tile *t);

#endif
