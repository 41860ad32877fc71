/* SPDX-License-Identifier: MIT */
/* Loads and stores of vectors whose lanes lie at any distance from each other. */
#ifndef BZ_CODEGEN_NEST_MEMORY_H
#define BZ_CODEGEN_NEST_MEMORY_H

#include "compiler/codegen/kir.h"

/* The most lanes in any vector. */
#define BZ_MAX_LANES 256

/* Lane i is element @offset + i * @stride of @buffer. */
struct bz_place {
	int64_t buffer;
	int lanes;
	bz_kir_ref offset; /* a scalar, or with a part of its own in each lane */
	bz_kir_ref stride;
	bz_kir_ref guard;   /* a scalar or vector condition, or NULL */
	bz_kir_ref mask;    /* the lanes in use, or NULL for all */
	bz_kir_ref streams; /* whether a store should pass by the caches, or NULL for never */
	bool may_broadcast; /* The stride is 0 or 1, and only the run tells which. */
};

/* May return a scalar, if every lane would be the same. */
bz_kir_ref bz_lower_load(struct bz_kir *k, enum braze_dtype dtype, struct bz_place place);

/* Takes no guard. */
void bz_lower_store(struct bz_kir *k, struct bz_place place, bz_kir_ref value);

/* Of @lanes vectors of as many lanes, a power of two. */
void bz_transpose_square(struct bz_kir *k, bz_kir_ref *vectors, int lanes);

static inline bool bz_stride_is_zero_or_one(const struct bz_expr *stride)
{
	return bz_expr_range(stride).low == 0 && bz_expr_range(stride).high == 1;
}

/* What a register of @lanes costs to move at @stride, in plain loads. */
double bz_stride_cost(const struct bz_expr *stride, int lanes);

#endif
