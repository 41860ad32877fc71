/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_NEST_SORT_H
#define BZ_CODEGEN_NEST_SORT_H

#include "compiler/codegen/nest/nest.h"

/* With the outer axes bound, stores the positions along @axis in the order of @line's values. */
void bz_sort_line(struct bz_nest *nest, const struct bz_store *line, const struct bz_axis *axis);

#endif
