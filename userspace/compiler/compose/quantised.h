/* SPDX-License-Identifier: MIT */
/* Arithmetic on narrow integers. Weights are widened only inside the kernels that read them. */
#ifndef BZ_COMPOSE_QUANTISED_H
#define BZ_COMPOSE_QUANTISED_H

#include "compiler/compose/compose.h"

/* Unpacks the first @count fields of @bits bits along the last axis of @bytes, lowest first. */
struct bz_value *bz_compose_unpack(struct bz_builder *b, struct bz_value *bytes, int bits,
				   const struct bz_expr *count);

/* Returns @x - @zero, in @dtype. They broadcast, and @zero may be NULL. */
struct bz_value *bz_compose_centre(struct bz_builder *b, struct bz_value *x, struct bz_value *zero,
				   enum braze_dtype dtype);

/* Returns (@x - @zero) * @scale, in the type of @scale. They broadcast, and @zero may be NULL. */
struct bz_value *bz_compose_dequantise(struct bz_builder *b, struct bz_value *x,
				       struct bz_value *scale, struct bz_value *zero);

/* Returns round(@x / @scale) + @zero, saturated to @dtype. */
struct bz_value *bz_compose_quantise(struct bz_builder *b, struct bz_value *x,
				     struct bz_value *scale, struct bz_value *zero,
				     enum braze_dtype dtype);

struct bz_quantised {
	struct bz_value *value, *scale, *zero;
};

/* Quantises the float32 @x to uint8, with the scale and zero point that cover its range. */
struct bz_quantised bz_compose_quantise_to_fit(struct bz_builder *b, struct bz_value *x);

/* Converts an operand to bytes of @dtype, and moves its int32 zero point to match. That is NULL for
 * 0. */
struct bz_quantised bz_compose_as_bytes(struct bz_builder *b, const struct bz_quantised *q,
					enum braze_dtype dtype);

/*
 * Returns the exact int32 matmul of two 8-bit matrices, each less its zero point. Scales play no
 * part.
 */
struct bz_value *bz_compose_integer_matmul(struct bz_builder *b, const struct bz_quantised *x,
					   const struct bz_quantised *y);

/* Returns the int8 matmul times both scales. */
struct bz_value *bz_compose_quantised_matmul(struct bz_builder *b, const struct bz_quantised *x,
					     const struct bz_quantised *y);

#endif
