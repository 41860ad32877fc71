/* SPDX-License-Identifier: MIT */
/* Arithmetic on narrow integers. Weights are widened only inside the kernels that read them. */
#ifndef BZ_COMPOSE_QUANTISED_H
#define BZ_COMPOSE_QUANTISED_H

#include "compiler/compose/compose.h"

/* The first @count fields of @bits bits along the last axis of @bytes, lowest first. */
struct bz_value *bz_compose_unpack(struct bz_builder *b, struct bz_value *bytes, int bits,
				   const struct bz_expr *count);

/* @x - @zero, in @dtype. They broadcast, and @zero may be NULL. */
struct bz_value *bz_compose_centre(struct bz_builder *b, struct bz_value *x, struct bz_value *zero,
				   enum braze_dtype dtype);

/* (@x - @zero) * @scale, in the type of @scale. They broadcast, and @zero may be NULL. */
struct bz_value *bz_compose_dequantise(struct bz_builder *b, struct bz_value *x,
				       struct bz_value *scale, struct bz_value *zero);

/* round(@x / @scale) + @zero, saturated to @dtype. */
struct bz_value *bz_compose_quantise(struct bz_builder *b, struct bz_value *x,
				     struct bz_value *scale, struct bz_value *zero,
				     enum braze_dtype dtype);

struct bz_quantised {
	struct bz_value *value, *scale, *zero;
};

/* To uint8, with the scale and zero point that cover the range of the float32 @x. */
struct bz_quantised bz_compose_quantise_to_fit(struct bz_builder *b, struct bz_value *x);

/* The same differences, of bytes of @dtype and an int32 zero point. That is NULL for 0. */
struct bz_quantised bz_compose_as_bytes(struct bz_builder *b, const struct bz_quantised *q,
					enum braze_dtype dtype);

/* The exact int32 product of two 8-bit matrices, each less its zero point. Scales play no part. */
struct bz_value *bz_compose_integer_matmul(struct bz_builder *b, const struct bz_quantised *x,
					   const struct bz_quantised *y);

/* That product, times both scales. */
struct bz_value *bz_compose_quantised_matmul(struct bz_builder *b, const struct bz_quantised *x,
					     const struct bz_quantised *y);

#endif
