/* SPDX-License-Identifier: MIT */
#ifndef BZ_COMPOSE_FOURIER_H
#define BZ_COMPOSE_FOURIER_H

#include "compiler/compose/compose.h"

struct bz_transform {
	/* The signal is cut or padded to `inputs` points, and the first `outputs` bins result. */
	const struct bz_expr *length, *inputs, *outputs;
	bool inverse;
};

/*
 * The DFT: @x, of […, points, 1 or 2], becomes […, outputs, 2]. The last axis holds the parts of
 * complex numbers. The result is float32 or float64, and at least as wide as @x.
 */
struct bz_value *bz_compose_dft(struct bz_builder *b, struct bz_value *x, struct bz_transform t);

/* Returns 2π k / @period for each k below @count, in float64. */
struct bz_value *bz_compose_turns(struct bz_builder *b, const struct bz_expr *count,
				  const struct bz_expr *period);

#endif
