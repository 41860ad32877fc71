/* SPDX-License-Identifier: MIT */
/*
 * Counter-based random numbers: an element depends only on the seed and on its position, so it is
 * the same on every device and however it is fused. @seed is an integer of rank 0.
 */
#ifndef BZ_COMPOSE_RANDOM_H
#define BZ_COMPOSE_RANDOM_H

#include "compiler/compose/compose.h"

/* Returns uint64s. */
struct bz_value *bz_compose_random_bits(struct bz_builder *b, struct bz_value *seed,
					const struct bz_shape *shape);

/* Returns uniform floats in [0, 1). */
struct bz_value *bz_compose_uniform(struct bz_builder *b, struct bz_value *seed,
				    enum braze_dtype dtype, const struct bz_shape *shape);

/* Returns normal floats with mean 0 and variance 1. */
struct bz_value *bz_compose_normal(struct bz_builder *b, struct bz_value *seed,
				   enum braze_dtype dtype, const struct bz_shape *shape);

#endif
