/* SPDX-License-Identifier: MIT */
/* Several axes walked as one, by a single number. */
#ifndef BZ_CODEGEN_NEST_NUMBERING_H
#define BZ_CODEGEN_NEST_NUMBERING_H

#include "compiler/codegen/nest/nest.h"

struct bz_numbering {
	const struct bz_axis *axes[BZ_MAX_AXES]; /* the fastest first */
	size_t count;
};

/* Those of @loop's axes that are in @axes, in the loop's order. */
struct bz_numbering bz_number_axes(const struct bz_loop *loop, bz_axes axes);

const struct bz_expr *bz_numbering_extent(struct bz_exprs *exprs,
					  const struct bz_numbering *numbering);

/* Binds the axes to point @number. Returns the scope to go back to. */
struct bz_scope bz_nest_bind_number(struct bz_nest *nest, const struct bz_numbering *numbering,
				    bz_kir_ref number);

#endif
