/* SPDX-License-Identifier: MIT */
/* Seams: the positions along an axis at which a concat or a pad passes from one part to the next.
 */
#ifndef BZ_COMPILER_CODEGEN_NEST_SEAM_H
#define BZ_COMPILER_CODEGEN_NEST_SEAM_H

#include "compiler/codegen/nest/nest.h"

struct bz_interval {
	const struct bz_axis *axis;
	const struct bz_expr *start, *end;
};

/* Returns where along @axis the seams let @load be read. That is all of it if there are none. */
struct bz_interval bz_interval_of(const struct bz_formula *load, const struct bz_axis *axis);

/* Gives each test of a seam the value that it has all through @interval, in the current scope. */
void bz_nest_assume_within(struct bz_nest *nest, struct bz_interval interval);

#endif
