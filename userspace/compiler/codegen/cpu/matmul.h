/* SPDX-License-Identifier: MIT */
/*
 * The CPU's matmul microkernel: a block of rows of A times one panel of B.
 *
 * B is packed: a panel holds its columns side by side for each step of K. A is read where it lies,
 * and each element is broadcast to all lanes. A register tile of a few rows keeps its sums in
 * registers for a block of K, and adds them up in scratch memory. A loop then applies the epilogue
 * there, because unrolling that too would triple the compile time.
 */
#ifndef BZ_CODEGEN_CPU_MATMUL_H
#define BZ_CODEGEN_CPU_MATMUL_H

#include "compiler/codegen/nest/numbering.h"

#define BZ_MAX_TILE_ROWS 8 /* Each may need an address register. */
#define BZ_MAX_TILE_VECTORS 4

struct bz_matmul;

/* Adds the products of @rows rows, from @first on, to the sums at @sums in scratch memory. */
typedef void bz_microkernel_fn(struct bz_matmul *m, bz_kir_ref first, int rows, bz_kir_ref sums);

struct bz_matmul {
	struct bz_nest nest;
	struct bz_kir *k;
	const struct bz_formula *a, *b;
	const struct bz_axis *columns;
	struct bz_numbering rows, k_axes;
	const struct bz_expr *row_count; /* Blocks of rows begin at whole tiles. */
	const struct bz_expr *steps;	 /* K takes this many steps. */
	const struct bz_expr *panel_count, *panel_elements;
	struct bz_kir_type vector;
	struct bz_kir_type packed; /* A panel holds these, and they are widened to `vector`. */
	int tile_rows, tile_vectors, tile_columns;
	int per_step; /* A step takes so many elements of K. Several are packed into one int32. */
	bool is_int8;
	bool small_weights; /* All weights are within ±64, so vpmaddubsw cannot saturate. */
	bool widens;	    /* The target multiplies these bytes as int16s. */
	bool takes_pairs;   /* Both operands have been widened, so a step takes two int16s. */
	bool prefetches;    /* The tiles prefetch the next panel. */

	/* A block of K is this much of `k_axes.axes[blocked_axis]`. Zero means all of K. */
	int64_t block_extent;
	size_t blocked_axis;

	/*
	 * A schedule may supply its own A in scratch memory, with rows of `steps` elements. The
	 * sums of all rows are then left from `result` on, with no epilogue.
	 */
	bz_kir_ref scratch_a, result;

	/* A schedule may also bring the innermost loop, if its operands are no plain matrices. */
	bz_microkernel_fn *microkernel;
	bool exact_rows; /* It does not use bz_matmul_row(). */
	bool sets_sums;	 /* The microkernel overwrites the sums, so they need no clearing. */

	/* These describe the current panel. */
	int64_t panel_buffer;
	bz_kir_ref panel, first_column, end_column;
	bz_kir_ref sums; /* The tile's sums, or its current row's, are here in scratch memory. */
	bz_kir_ref last_row;	      /* This is NULL unless the tile may reach past it. */
	bz_kir_ref ahead, ahead_step; /* The current tile prefetches from here. */
};

/* Adds to the kernel @k, or begins a new one if that is NULL. */
void bz_matmul_init(struct bz_matmul *m, const struct bz_body *body, const struct bz_target *target,
		    struct bz_kir *k);

/* Overrides the tile that bz_matmul_init() has chosen. */
void bz_matmul_set_tile(struct bz_matmul *m, int rows, int vectors);

/* Gives a matmul with a `scratch_a` this many @steps of K, and @rows in whole tiles. */
void bz_matmul_reshape(struct bz_matmul *m, int64_t rows, int64_t steps);

/* Returns whether B is the same in every run, and so can be prepacked. */
bool bz_matmul_has_fixed_weights(const struct bz_matmul *m);

/*
 * Makes the matmul use the target's bfloat16 instruction, if it may. Otherwise, if B is fixed
 * 16-bit floats that are only widened, makes its panels hold those as they are.
 */
void bz_matmul_take_halves(struct bz_matmul *m);

/* Returns the type of A's elements in a word. */
static inline enum braze_dtype bz_matmul_factor(const struct bz_matmul *m)
{
	return m->is_int8 ? BRAZE_UINT8 : BRAZE_BFLOAT16;
}

/* Makes panel @number, which lies at @offset in @buffer, the current one. */
void bz_matmul_enter_panel(struct bz_matmul *m, bz_kir_ref number, int64_t buffer,
			   bz_kir_ref offset);

/* Returns which formulas B depends on, itself included. */
const bool *bz_matmul_feeds_b(const struct bz_matmul *m);

/* Returns whether K has one axis, along which B loads faster than along the columns. */
bool bz_matmul_b_runs_along_k(const struct bz_matmul *m);

/* Returns whether B is constant int8 within BZ_SMALL_WEIGHT. This reads all of B. */
bool bz_matmul_has_small_weights(const struct bz_matmul *m);

/* Returns the operand @f at @step of K. Its other axes must be bound. */
bz_kir_ref bz_matmul_operand(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref step);

/* Returns the elements @x along K as whole steps. */
bz_kir_ref bz_matmul_as_steps(struct bz_matmul *m, bz_kir_ref x);

/* Returns row @number of the tile that begins at @first. */
bz_kir_ref bz_matmul_row(const struct bz_matmul *m, bz_kir_ref first, int number);

/* Returns @sum plus the products of one step. */
bz_kir_ref bz_matmul_accumulate(const struct bz_matmul *m, bz_kir_ref a, bz_kir_ref b,
				bz_kir_ref sum);

/* Zeroes whole vectors, of sums or of a panel. */
void bz_matmul_clear(struct bz_matmul *m, int64_t buffer, bz_kir_ref offset, bz_kir_ref elements);

/* For these two, all axes but the rows, the columns and K must be bound. */
void bz_matmul_pack(struct bz_matmul *m);
void bz_matmul_multiply(struct bz_matmul *m, bz_kir_ref start, bz_kir_ref end);

/* Multiplies the only row of A by the current panel and those after it, @panels in all. */
void bz_matmul_multiply_row(struct bz_matmul *m, int panels);

/* Returns where in scratch memory the current row has its sum for the column that is bound. */
bz_kir_ref bz_matmul_sum_offset(struct bz_matmul *m);

/* Takes the current row's sums through the epilogue. All axes but the columns and K are bound. */
void bz_matmul_finish_row(struct bz_matmul *m);

#endif
