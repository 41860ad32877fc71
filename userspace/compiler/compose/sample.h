/* SPDX-License-Identifier: MIT */
/* Reading between the elements of a tensor. Coordinates are floats, with element i at i. */
#ifndef BZ_COMPOSE_SAMPLE_H
#define BZ_COMPOSE_SAMPLE_H

#include "compiler/compose/compose.h"

enum bz_filter_kind {
	BZ_FILTER_NEAREST, /* takes the element at the floor: round the coordinates first */
	BZ_FILTER_LINEAR,
	BZ_FILTER_CUBIC,
};

struct bz_filter {
	enum bz_filter_kind kind;
	double sharpness; /* the cubic's parameter, as -0.75 */

	/*
	 * For antialiasing, the filter is widened by this ratio, which is at least 1. Otherwise
	 * both are NULL.
	 */
	const struct bz_expr *wide, *narrow;
};

/* Both have the shape of the coordinates, and then an axis of taps. */
struct bz_taps {
	struct bz_value *indices; /* They are int64, and not always within the tensor. */
	struct bz_value *weights; /* This is NULL for a single tap. */
	bool repeats_edges; /* bz_compose_sample() reads the nearest edge for a tap outside. */
};

struct bz_taps bz_compose_taps(struct bz_builder *b, const struct bz_filter *filter,
			       struct bz_value *coordinates);

/* Clamps the int64 or float @x to an axis of @size. */
struct bz_value *bz_compose_clamp_to_axis(struct bz_builder *b, struct bz_value *x,
					  const struct bz_expr *size);

/* Replaces @axis of @x with the sums of @taps, whose coordinates have one axis. */
struct bz_value *bz_compose_resample(struct bz_builder *b, struct bz_value *x, int axis,
				     struct bz_taps taps);

/*
 * Samples @x, which is [images, channels, spatial…], with one of @taps for each spatial axis. Their
 * coordinates are [n, points…], and the result is [n, channels, points…]. @images says which image
 * each of the n reads; for NULL, its own. Outside an image are zeros. @combiner folds the taps.
 */
struct bz_value *bz_compose_sample(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				   struct bz_value *images, const struct bz_taps *taps);

#endif
