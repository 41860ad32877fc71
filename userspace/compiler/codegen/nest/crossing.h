/* SPDX-License-Identifier: MIT */
/* The loads of a loop group that lie across the rows that it writes, as in a transpose. */
#ifndef BZ_CODEGEN_NEST_CROSSING_H
#define BZ_CODEGEN_NEST_CROSSING_H

#include "compiler/codegen/formula.h"

/* That many small tiles of the widest type fit in a GPU's shared memory. */
#define BZ_MAX_CROSSED 4

enum {
	BZ_WRITTEN,
	BZ_READ,
	BZ_CROSSING_SIDES
};

struct bz_crossing {
	const struct bz_axis *axes[BZ_CROSSING_SIDES]; /* along which each is dense */
	const struct bz_formula *loads[BZ_MAX_CROSSED];
	int count;
};

/* Has no loads unless both axes are likely to be @shortest or longer. */
struct bz_crossing bz_find_crossing(const struct bz_body *body, int shortest);

#endif
