/* SPDX-License-Identifier: MIT */
/* Several axes flattened into one index. Every schedule that needs this uses these calls. */
#ifndef BZ_COMPILER_CODEGEN_NEST_NUMBERING_H
#define BZ_COMPILER_CODEGEN_NEST_NUMBERING_H

#include "compiler/codegen/nest/nest.h"

/*
 * Splits @number into a coordinate for each of the @extents, of which the first varies fastest.
 * The last coordinate is not bounded. The divisions are done in @dtype, and the results are int64.
 */
void bz_unflatten(struct bz_kir *k, bz_kir_ref number, enum braze_dtype dtype,
		  const struct bz_expr *const *extents, size_t count, bz_kir_ref *coordinates);

/* A numbering of the points of some axes. All zero has no axes, and so one point. */
struct bz_numbering {
	const struct bz_axis *axes[BZ_MAX_AXES]; /* The first varies fastest. */
	size_t count;
	int steps[BZ_MAX_AXES]; /* An axis has a point every so many elements; zero is one. */
};

/* Numbers those of @loop's axes that are in @axes, in the loop's order. */
struct bz_numbering bz_number_axes(const struct bz_loop *loop, bz_axes axes);

/* Adds @axis as the fastest one, with a point every @step elements. */
void bz_numbering_add(struct bz_numbering *numbering, const struct bz_axis *axis, int step);

/* Returns the number of points. */
const struct bz_expr *bz_numbering_extent(struct bz_exprs *exprs,
					  const struct bz_numbering *numbering);

/* Stores each axis's counter at point @number in @counters. */
void bz_numbering_point(const struct bz_nest *nest, const struct bz_numbering *numbering,
			bz_kir_ref number, bz_kir_ref *counters);

/* Binds the axes to point @number, and masks lanes beyond them. Returns the scope to go back to. */
struct bz_scope bz_nest_bind_number(struct bz_nest *nest, const struct bz_numbering *numbering,
				    bz_kir_ref number);

#endif
