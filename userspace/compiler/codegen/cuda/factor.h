/* SPDX-License-Identifier: MIT */
/*
 * A or B of a matmul as a matrix, whatever axes, windows, padding or quantisation lie behind it.
 * Each call binds all axes anew, so it leaves the nest as it found it.
 */
#ifndef BZ_COMPILER_CODEGEN_CUDA_FACTOR_H
#define BZ_COMPILER_CODEGEN_CUDA_FACTOR_H

#include "compiler/codegen/cuda/forms.h"
#include "compiler/codegen/cuda/threads.h"

/* A spans the rows, and B the columns. */
enum bz_side {
	BZ_ROWS,
	BZ_COLUMNS,
	BZ_SIDES
};

/* An element's coordinates are its row or column, and its step of K. */
enum bz_direction {
	BZ_ACROSS,
	BZ_ALONG_K,
	BZ_DIRECTIONS
};

struct bz_factor {
	struct bz_nest *nest;
	enum bz_side side;
	struct bz_numbering axes[BZ_DIRECTIONS], batches;
	bz_kir_ref batch;		/* It is a point of `batches`. */
	bz_kir_ref ends[BZ_DIRECTIONS]; /* They are the axes' extents, unless a schedule stops
					   short. */
};

/* Returns the axes of @body's matmul that share B, or else those that number its batches. */
struct bz_numbering bz_matmul_outer_axes(const struct bz_body *body, bool batches);

/* Makes one of @nest's factors, in the point @batch of its batches. */
struct bz_factor bz_factor_new(struct bz_nest *nest, enum bz_side side, bz_kir_ref batch);

/* Returns the narrowest type that a tensor core could take the factor in, less any scales. */
enum braze_dtype bz_factor_type(const struct bz_body *body, enum bz_side side);

/* Returns the factor's formula in that type, or NULL if it is block-quantised. */
const struct bz_formula *bz_factor_formula(const struct bz_body *body, enum bz_side side);

/* Returns the direction in which the factor is dense in memory, or else BZ_ALONG_K. */
enum bz_direction bz_factor_grain(const struct bz_factor *f);

/* Returns how many elements in @direction, in at most 16 bytes, are always inside or outside. */
int bz_factor_lanes(const struct bz_factor *f, enum bz_direction direction);

/* Binds the axes to the element @at, with @lanes in @direction. Returns the scope to go back to. */
struct bz_scope bz_factor_bind(const struct bz_factor *f, const bz_kir_ref at[BZ_DIRECTIONS],
			       enum bz_direction direction, int lanes);

/* The elements are the values times the scale, which is one scalar or NULL. */
struct bz_scaled {
	bz_kir_ref values, scale;
};

/* Returns the bound elements of @nest's factor in the type of the sums, from step @step of K on. */
struct bz_scaled bz_factor_elements(struct bz_nest *nest, enum bz_side side, bz_kir_ref step);

/* Returns just the scale of one element of a block-quantised factor. */
bz_kir_ref bz_factor_scale(const struct bz_factor *f, bz_kir_ref column, bz_kir_ref step);

static inline bz_kir_ref bz_apply_scale(struct bz_kir *k, struct bz_scaled x)
{
	return x.scale ? bz_kir_binary(k, BZ_OP_MUL, x.values, x.scale) : x.values;
}

/*
 * Lets the check make up the matmul's operands. Returns BZ_FORM_EXACT if their sums are then exact
 * for small integers, and zero otherwise.
 */
uint32_t bz_offer_factors(struct bz_forms *forms, const struct bz_body *body);

/* Takes the @sums at a @row and from a @column on through the epilogue, to memory. */
void bz_store_sums(const struct bz_factor *a, bz_kir_ref row, bz_kir_ref column, bz_kir_ref sums);

#endif
