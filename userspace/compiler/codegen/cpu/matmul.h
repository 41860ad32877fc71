/* SPDX-License-Identifier: MIT */
/*
 * A block of rows times one panel of columns.
 *
 * The right operand is packed: a panel holds, for each step of the inner axis, its columns side by
 * side. The left operand is read where it lies, one element at a time into all lanes. A tile of a
 * few rows keeps its sums in registers for a block of K, and adds them up in scratch memory,
 * where a loop finishes them with the epilogue. Unrolling that too would triple the compile time.
 */
#ifndef BZ_CODEGEN_CPU_MATMUL_H
#define BZ_CODEGEN_CPU_MATMUL_H

#include "compiler/codegen/nest/numbering.h"

#define BZ_MAX_TILE_ROWS 8 /* each may need an address register */

struct bz_matmul {
	struct bz_nest nest;
	struct bz_kir *k;
	const struct bz_formula *left, *right;
	const struct bz_axis *columns;
	struct bz_numbering rows, depth;
	const struct bz_expr *row_count; /* blocks begin at whole tiles from a multiple of it */
	const struct bz_expr *steps;	 /* along the inner axes */
	const struct bz_expr *panel_count, *panel_elements;
	struct bz_kir_type vector;
	int tile_rows, tile_vectors, tile_columns;
	bool takes_bytes;   /* four to a step, in each int32 of the vector */
	bool small_weights; /* and they are, so that the target has a shorter way */
	bool prefetches;    /* the panel after the current one */

	/* A block of K is this much of axis `depth.axes[blocked_axis]`, or all of K if that is
	 * zero. */
	int64_t block_extent;
	size_t blocked_axis;

	/*
	 * A schedule may bring a matrix of its own for the left operand, in scratch memory with
	 * rows of `steps` elements. The sums of all rows are then left from `result` on, with no
	 * epilogue.
	 */
	bz_kir_ref own_left, result;

	/* Of the current panel */
	int64_t panel_buffer;
	bz_kir_ref panel, first_column, end_column;
	bz_kir_ref sums;	      /* where the tile, or its current row, is in scratch memory */
	bz_kir_ref ahead, ahead_step; /* where the current tile prefetches */
};

/* Adds to the kernel @k, or for NULL begins one. */
void bz_matmul_init(struct bz_matmul *m, const struct bz_body *body, const struct bz_target *target,
		    struct bz_kir *k);

/* Makes K this many @steps, and the rows a multiple of the tile's, for an `own_left`. */
void bz_matmul_reshape(struct bz_matmul *m, int64_t rows, int64_t steps);

/* Whether the right operand is the same in every run, and so can be packed once. */
bool bz_matmul_has_fixed_weights(const struct bz_matmul *m);

/* Turns to the columns of panel @number, which lies at @offset in @buffer. */
void bz_matmul_enter_panel(struct bz_matmul *m, bz_kir_ref number, int64_t buffer,
			   bz_kir_ref offset);

/* Whether the operand @f is plain memory, with neighbours along the inner axis side by side. */
bool bz_matmul_is_dense(const struct bz_matmul *m, const struct bz_formula *f);

/* Whether the right operand is constant bytes that are all within BZ_SMALL_WEIGHT. It reads them.
 */
bool bz_matmul_has_small_weights(const struct bz_matmul *m);

/* The operand @f at @step. Its other axes are bound. */
bz_kir_ref bz_matmul_operand(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref step);

/* Zeroes whole vectors. */
void bz_matmul_clear(struct bz_matmul *m, int64_t buffer, bz_kir_ref offset, bz_kir_ref elements);

/* For these, all axes but the rows, the columns and the inner ones are bound. */
void bz_matmul_pack(struct bz_matmul *m);
void bz_matmul_multiply(struct bz_matmul *m, bz_kir_ref start, bz_kir_ref end);

/* Multiplies the only row of A by the current panel and those after it, @panels in all. */
void bz_matmul_multiply_row(struct bz_matmul *m, int panels);

/* Returns where in scratch memory the current row has its sum for the column that is bound. */
bz_kir_ref bz_matmul_sum_offset(struct bz_matmul *m);

/* Takes the current row's sums through the epilogue. All axes but the columns and K are bound. */
void bz_matmul_finish_row(struct bz_matmul *m);

#endif
