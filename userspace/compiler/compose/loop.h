/* SPDX-License-Identifier: MIT */
/* Loops whose carried values keep their shapes. */
#ifndef BZ_COMPOSE_LOOP_H
#define BZ_COMPOSE_LOOP_H

#include "compiler/compose/compose.h"

struct bz_loop_draft {
	struct bz_builder body; /* It builds one trip. */
	struct bz_value *trip;	/* This is the trip's number. */

	/* The values that a trip starts from. Replace each with what it leaves for the next. */
	struct bz_value **carried;
	struct bz_value *again; /* If this bool is false the loop ends early. It may be NULL. */

	struct bz_builder *outside;
	struct bz_value **operands;
	size_t count;
};

struct bz_loop_draft bz_loop_begin(struct bz_builder *b, const struct bz_expr *trips,
				   struct bz_value *const *first, size_t count);

/* Returns the loop's results: the last carried values, then each of the @rows stacked. */
struct bz_value *bz_loop_end(struct bz_loop_draft *loop, struct bz_value *const *rows,
			     size_t row_count);

#endif
