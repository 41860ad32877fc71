/* SPDX-License-Identifier: MIT */
/*
 * Finds the transposed accesses of a loop group: loads that are contiguous along another axis than
 * its stores.
 */
#ifndef BZ_COMPILER_CODEGEN_NEST_TRANSPOSED_H
#define BZ_COMPILER_CODEGEN_NEST_TRANSPOSED_H

#include "compiler/codegen/formula.h"

/* A GPU's shared memory holds this many small tiles of the widest type. */
#define BZ_MAX_TRANSPOSED 4

enum {
	BZ_WRITTEN,
	BZ_READ,
	BZ_TRANSPOSE_SIDES
};

struct bz_transposed_access {
	const struct bz_axis
		*axes[BZ_TRANSPOSE_SIDES]; /* Each side is contiguous along its axis. */
	const struct bz_formula *loads[BZ_MAX_TRANSPOSED];
	int count;
};

/* The result has no loads unless both axes are likely to be @shortest or longer. */
struct bz_transposed_access bz_find_transposed_access(const struct bz_body *body, int shortest);

#endif
