// SPDX-License-Identifier: MIT
/* Convolutions, as matrix products with windows. */
#include "graph/compose_window.h"

#include <inttypes.h>

#include "base/error.h"

enum {
	BATCH,
	CHANNELS,
	FIRST_SPATIAL,
};

static struct bz_windows checked_windows(const struct bz_value *x, const struct bz_convolution *c)
{
	struct bz_windows windows = c->windows;
	int rank = FIRST_SPATIAL + windows.rank;

	if (x->shape.rank != rank || c->weights->shape.rank != rank)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the input and the weights need %d axes each, but have %d and %d", rank,
			 x->shape.rank, c->weights->shape.rank);
	if (c->groups < 1)
		bz_raise(BRAZE_ERROR_MODEL, "there cannot be %" PRId64 " groups", c->groups);
	for (int i = 0; i < windows.rank; i++)
		windows.slides[i].taps = c->weights->shape.dims[FIRST_SPATIAL + i];
	return windows;
}

/* Makes [groups, n] of @axis, whose size must be @groups * @n. */
static struct bz_value *in_groups(struct bz_builder *b, struct bz_value *x, int axis,
				  int64_t groups, const struct bz_expr *n)
{
	const struct bz_expr *wanted = bz_expr_scale(n, groups);
	int64_t have, want;

	if (bz_expr_constant(x->shape.dims[axis], &have) && bz_expr_constant(wanted, &want) &&
	    have != want)
		bz_raise(BRAZE_ERROR_MODEL,
			 "%" PRId64 " channels are not %" PRId64
			 " times %s, as the groups and weights need",
			 have, groups, bz_expr_string(n));
	return bz_compose_split_axis(b, x, axis, bz_expr_int(n->pool, groups), n);
}

static const struct bz_expr *per_group(const struct bz_convolution *c)
{
	const struct bz_expr *size = c->weights->shape.dims[0];

	return bz_expr_floor_div(size, bz_expr_int(size->pool, c->groups));
}

static struct bz_value *add_bias(struct bz_builder *b, struct bz_value *y, struct bz_value *bias)
{
	if (!bias)
		return y;
	return bz_build_binary(
		b, BZ_OP_ADD, y,
		bz_compose_broadcast_at(b, bz_compose_widen(b, bias), &y->shape, CHANNELS));
}

/* With one input per group a matrix product would be all packing, so this is a sum over taps. */
static struct bz_value *depthwise(struct bz_builder *b, struct bz_value *taps,
				  struct bz_value *weights, int rank)
{
	struct bz_shape space;

	/* Now [batch, groups, 1, taps…, windows…] and [groups, outputs, taps…]. */
	weights = bz_compose_merge_axes(b, weights, 1, 2);
	space = taps->shape;
	space.dims[FIRST_SPATIAL] = weights->shape.dims[1];
	taps = bz_build_binary(b, BZ_OP_MUL, bz_compose_broadcast(b, taps, &space),
			       bz_compose_broadcast_at(b, weights, &space, CHANNELS));
	return bz_build_reduce(b, BZ_OP_ADD, taps, ((1u << rank) - 1) << (FIRST_SPATIAL + 1));
}

struct bz_value *bz_compose_convolution(struct bz_builder *b, struct bz_value *x,
					const struct bz_convolution *c)
{
	struct bz_windows windows = checked_windows(x, c);
	const struct bz_expr *inputs = c->weights->shape.dims[1];
	struct bz_value *weights =
		in_groups(b, bz_compose_widen(b, c->weights), 0, c->groups, per_group(c));
	struct bz_value *taps = in_groups(b, bz_compose_widen(b, x), CHANNELS, c->groups, inputs),
			*y;
	struct bz_shape shape = x->shape;

	taps = bz_compose_windows(b, taps, &windows, (union bz_scalar){ 0 });
	shape.dims[CHANNELS] = c->weights->shape.dims[0];
	for (int i = 0; i < windows.rank; i++)
		shape.dims[FIRST_SPATIAL + i] =
			taps->shape.dims[taps->shape.rank - windows.rank + i];

	if (bz_expr_is(inputs, 1) && c->groups > 1) {
		y = depthwise(b, taps, weights, windows.rank);
	} else {
		/* [groups, outputs, inputs * taps] by [batch, groups, inputs * taps, windows] */
		taps = bz_compose_merge_axes(b, taps, FIRST_SPATIAL, 1 + windows.rank);
		taps = bz_compose_merge_axes(b, taps, FIRST_SPATIAL + 1, windows.rank);
		y = bz_compose_matmul(b, bz_compose_merge_axes(b, weights, 2, 1 + windows.rank),
				      taps);
	}
	/* Before the windows part again, so that this can be the product's epilogue. */
	y = add_bias(b, bz_compose_merge_axes(b, y, CHANNELS, 2), c->bias);
	return bz_compose_reshape(b, bz_compose_cast(b, y, x->dtype), &shape);
}

struct bz_value *bz_compose_transposed_convolution(struct bz_builder *b, struct bz_value *x,
						   const struct bz_convolution *c)
{
	struct bz_windows windows = checked_windows(x, c);
	struct bz_value *weights =
		in_groups(b, bz_compose_widen(b, c->weights), 0, c->groups, per_group(c));
	struct bz_value *y =
		in_groups(b, bz_compose_widen(b, x), CHANNELS, c->groups, per_group(c));
	struct bz_shape taps = { FIRST_SPATIAL,
				 { x->shape.dims[BATCH],
				   bz_expr_scale(c->weights->shape.dims[1], c->groups) } };
	const struct bz_expr *sizes[BZ_MAX_SPATIAL];

	for (int i = 0; i < windows.rank; i++)
		bz_shape_append(&taps, windows.slides[i].taps);
	for (int i = 0; i < windows.rank; i++) {
		const struct bz_expr *count = x->shape.dims[FIRST_SPATIAL + i];

		bz_shape_append(&taps, count);
		sizes[i] = bz_slide_source(&windows.slides[i], count);
	}

	/* [groups, outputs * taps, inputs] by [batch, groups, inputs, windows] */
	weights = bz_compose_transpose_matrix(
		b, bz_compose_merge_axes(b, weights, 2, 1 + windows.rank));
	y = bz_compose_matmul(b, weights,
			      bz_compose_merge_axes(b, y, FIRST_SPATIAL + 1, windows.rank));
	y = bz_compose_overlap_add(b, bz_compose_reshape(b, y, &taps), &windows, sizes);
	return bz_compose_cast(b, add_bias(b, y, c->bias), x->dtype);
}
