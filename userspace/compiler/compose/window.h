/* SPDX-License-Identifier: MIT */
/* Sliding windows, and what is made of them. Tensors are [batch, channels, spatial axes…]. */
#ifndef BZ_COMPOSE_WINDOW_H
#define BZ_COMPOSE_WINDOW_H

#include "compiler/compose/compose.h"

#define BZ_MAX_SPATIAL 4

/* It says how a window slides along one axis. Padding may be negative. */
struct bz_slide {
	const struct bz_expr *taps, *before, *after;
	int64_t stride, dilation;
};

/* The windows slide over the last @rank axes of a tensor. */
struct bz_windows {
	int rank;
	struct bz_slide slides[BZ_MAX_SPATIAL];
};

/* Returns the dilated size of the kernel: from its first tap to past its last. */
const struct bz_expr *bz_slide_span(const struct bz_slide *slide);

/* Returns how many windows fit an axis of @size and its padding. */
const struct bz_expr *bz_slide_count(const struct bz_slide *slide, const struct bz_expr *size);

/* These return the length that @count windows cover, with the padding and without it. */
const struct bz_expr *bz_slide_reach(const struct bz_slide *slide, const struct bz_expr *count);
const struct bz_expr *bz_slide_source(const struct bz_slide *slide, const struct bz_expr *count);

/* Pads the end so that a last, partial window counts too, unless it would start in padding. */
void bz_slide_round_up(struct bz_slide *slide);

/*
 * This is im2col as a view: [leading…, spatial…] becomes [leading…, taps…, windows…]. Padding reads
 * as @fill.
 */
struct bz_value *bz_compose_windows(struct bz_builder *b, struct bz_value *x,
				    const struct bz_windows *windows, union bz_scalar fill);

/* As bz_compose_windows(), over the axes from @first on. The axes after those stay last. */
struct bz_value *bz_compose_windows_at(struct bz_builder *b, struct bz_value *x, int first,
				       const struct bz_windows *windows, union bz_scalar fill);

/*
 * This is col2im, the adjoint of bz_compose_windows(). It adds up the taps where they came from, in
 * axes of @sizes.
 */
struct bz_value *bz_compose_overlap_add(struct bz_builder *b, struct bz_value *taps,
					const struct bz_windows *windows,
					const struct bz_expr *const *sizes);

/* Applies the adjoint of the `window` node @window to @y, which has the shape of its result. */
struct bz_value *bz_compose_unwindow(struct bz_builder *b, struct bz_value *y,
				     const struct bz_node *window);

/* Folds each window with one of reduce's combiners. Padding takes no part. */
struct bz_value *bz_compose_pool(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				 const struct bz_windows *windows);

/* The padding of @counted counts as zeros, and any further padding does not count. */
struct bz_value *bz_compose_average_pool(struct bz_builder *b, struct bz_value *x,
					 const struct bz_windows *windows,
					 const struct bz_windows *counted);

/*
 * Returns the least of the int64 @labels, which have the shape of @x, at each window's maxima or
 * NaNs.
 */
struct bz_value *bz_compose_max_pool_labels(struct bz_builder *b, struct bz_value *x,
					    struct bz_value *labels,
					    const struct bz_windows *windows);

struct bz_convolution {
	struct bz_windows windows; /* The kernel's size is that of the weights. */
	int64_t groups;
	struct bz_value *weights;
	struct bz_value *bias; /* It has one element for each output channel, or is NULL. */
};

/* The weights are [outputs, inputs / groups, taps…]. */
struct bz_value *bz_compose_convolution(struct bz_builder *b, struct bz_value *x,
					const struct bz_convolution *c);

/*
 * Returns the exact int32 convolution of bytes, each less its zero point, which may be NULL. @zero
 * is a scalar, and is what the padding holds. @weight_zero is a scalar, or has one per output
 * channel.
 */
struct bz_value *bz_compose_integer_convolution(struct bz_builder *b, struct bz_value *x,
						struct bz_value *zero,
						const struct bz_convolution *c,
						struct bz_value *weight_zero);

/*
 * This is the adjoint of a convolution, so the weights are [inputs, outputs / groups, taps…] and
 * padding is cut off the result. Negative padding extends it.
 */
struct bz_value *bz_compose_transposed_convolution(struct bz_builder *b, struct bz_value *x,
						   const struct bz_convolution *c);

#endif
