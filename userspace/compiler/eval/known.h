/* SPDX-License-Identifier: MIT */
/* Queries for values whose elements are known at compile time. */
#ifndef BZ_EVAL_KNOWN_H
#define BZ_EVAL_KNOWN_H

#include "compiler/eval/eval.h"
#include "compiler/ir/splat.h"

/* The elements of a larger constant are never read while compiling: its pages may be on disk. */
#define BZ_SMALL_ELEMENTS 16384

/*
 * Returns whether every size of @shape is a constant and there are at most @limit elements, in
 * @count.
 */
bool bz_shape_is_within(const struct bz_shape *shape, size_t limit, size_t *count);

/*
 * Returns whether @value is a large constant of 8-bit integers. Its point is to stay that small in
 * memory.
 */
bool bz_is_quantised(const struct bz_value *value);

/* Returns whether @value is a constant, at most reshaped, transposed, sliced and broadcast. */
bool bz_views_constant(const struct bz_value *value);

/* Returns whether @value is a `window`, at most reshaped, transposed and cast. */
bool bz_views_windows(const struct bz_value *value);

/* Returns whether @value is a splat or a small constant, and every bit of it is 0. */
bool bz_is_all_zeros(const struct bz_value *value);

/* Returns whether @value is a small constant, splat or iota; if so it is spelled out in @tensor. */
bool bz_known_tensor(struct bz_arena *arena, const struct bz_value *value,
		     struct bz_tensor *tensor);

/* Returns the @count elements of an int64 @value that is `sizes` or a known tensor, or NULL. */
const struct bz_expr *const *bz_known_sizes(struct bz_graph *graph, const struct bz_value *value,
					    size_t *count);

#endif
