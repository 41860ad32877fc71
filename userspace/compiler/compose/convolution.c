// SPDX-License-Identifier: MIT
/* Convolutions, as implicit GEMMs over a view of the windows. */
#include "compiler/compose/window.h"

#include <inttypes.h>

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/compose/quantised.h"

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

static struct bz_value *add_bias(struct bz_builder *b, struct bz_value *y, struct bz_value *bias,
				 int axis)
{
	if (!bias)
		return y;
	return bz_build_binary(
		b, BZ_OP_ADD, y,
		bz_compose_broadcast_at(b, bz_compose_widen(b, bias), &y->shape, axis));
}

/* [batch, windows…, taps…, channels] */
static struct bz_value *taps_of(struct bz_builder *b, struct bz_value *x,
				const struct bz_windows *windows)
{
	int rank = windows->rank, axes[BRAZE_MAX_RANK] = { 0 };

	x = bz_compose_move_axis(b, x, CHANNELS, rank + 1);
	x = bz_compose_windows_at(b, x, 1, windows, (union bz_scalar){ 0 });
	for (int i = 1; i <= rank; i++) {
		axes[i] = rank + i;
		axes[rank + i] = i;
	}
	axes[2 * rank + 1] = 2 * rank + 1;
	return bz_compose_transpose(b, x, axes);
}

/*
 * These take the taps with their channels as [groups, inputs], and the weights as [groups,
 * outputs, inputs, taps…]. They give [batch, windows…, groups, outputs].
 */
static struct bz_value *dense(struct bz_builder *b, struct bz_value *taps, struct bz_value *weights,
			      int rank)
{
	bool are_bytes = taps->dtype == BRAZE_UINT8 && weights->dtype == BRAZE_INT8;

	taps = bz_compose_move_axis(b, taps, 2 * rank + 1, 0);
	weights =
		bz_compose_move_axis(b, bz_compose_move_axis(b, weights, 2, rank + 2), 1, rank + 2);
	taps = bz_compose_merge_axes(b, taps, rank + 2, rank + 1);
	weights = bz_compose_merge_axes(b, weights, 1, rank + 1);
	taps = (are_bytes ? bz_build_byte_product : bz_build_contract)(b, taps, weights);
	return bz_compose_move_axis(b, taps, 0, rank + 1);
}

/* A depthwise convolution is a reduction, because a matmul would have few columns or only one. */
static struct bz_value *depthwise(struct bz_builder *b, struct bz_value *taps,
				  struct bz_value *weights, int rank)
{
	weights = bz_compose_merge_axes(b, weights, 1, 2);
	weights =
		bz_compose_move_axis(b, bz_compose_move_axis(b, weights, 0, rank + 1), 0, rank + 1);
	return bz_build_reduce(b, BZ_OP_ADD, bz_compose_binary(b, BZ_OP_MUL, taps, weights),
			       ((1u << rank) - 1) << (rank + 1));
}

/* With the channels last, a matmul reads the windows in place, and no im2col buffer is written. */
struct bz_value *bz_compose_convolution(struct bz_builder *b, struct bz_value *x,
					const struct bz_convolution *c)
{
	struct bz_windows windows = checked_windows(x, c);
	const struct bz_expr *inputs = c->weights->shape.dims[1];
	struct bz_value *weights =
		in_groups(b, bz_compose_widen(b, c->weights), 0, c->groups, per_group(c));
	struct bz_value *y = taps_of(b, bz_compose_widen(b, x), &windows);
	int channels = windows.rank + 1;

	y = in_groups(b, y, y->shape.rank - 1, c->groups, inputs);
	y = (bz_expr_is(inputs, 1) && c->groups > 1 ? depthwise : dense)(b, y, weights,
									 windows.rank);
	y = add_bias(b, bz_compose_merge_axes(b, y, channels, 2), c->bias, channels);
	return bz_compose_move_axis(b, bz_compose_cast(b, y, x->dtype), channels, CHANNELS);
}

/*
 * Returns the taps of the bytes @x, with their channels as [groups, @padded_inputs]. The padding of
 * the spatial axes and of the channels both hold @zero, so that they add nothing to a sum.
 */
static struct bz_value *byte_taps(struct bz_builder *b, struct bz_value *x, struct bz_value *zero,
				  const struct bz_convolution *c,
				  const struct bz_expr *padded_inputs)
{
	struct bz_windows windows = checked_windows(x, c);
	const struct bz_expr *none = bz_expr_int(&b->graph->exprs, 0), *starts[BRAZE_MAX_RANK];
	int channels = windows.rank + 1;
	struct bz_shape shape;

	x = bz_compose_move_axis(b, x, CHANNELS, channels);
	x = in_groups(b, x, channels, c->groups, c->weights->shape.dims[1]);
	shape = x->shape;
	shape.dims[channels + 1] = padded_inputs;
	for (int i = 0; i < BRAZE_MAX_RANK; i++)
		starts[i] = none;
	for (int i = 0; i < windows.rank; i++) {
		struct bz_slide *slide = &windows.slides[i];

		starts[1 + i] = slide->before;
		shape.dims[1 + i] =
			bz_expr_add(shape.dims[1 + i], bz_expr_add(slide->before, slide->after));
		slide->before = slide->after = none;
	}
	zero = zero ? bz_compose_cast(b, zero, x->dtype) :
		      bz_zeros(b, x->dtype, &(struct bz_shape){ 0 });
	x = bz_compose_merge_axes(b, bz_build_pad(b, x, zero, &shape, starts), channels, 2);
	x = taps_of(b, bz_compose_move_axis(b, x, channels, CHANNELS), &windows);
	return in_groups(b, x, x->shape.rank - 1, c->groups, padded_inputs);
}

/* Returns a scalar as it is, and one for each output channel as [groups, outputs]. */
static struct bz_value *by_group(struct bz_builder *b, struct bz_value *zero,
				 const struct bz_convolution *c)
{
	return zero->shape.rank ? in_groups(b, zero, 0, c->groups, per_group(c)) : zero;
}

static struct bz_value *depthwise_bytes(struct bz_builder *b, const struct bz_quantised *x,
					const struct bz_quantised *w,
					const struct bz_convolution *c)
{
	struct bz_value *taps = byte_taps(b, x->value, x->zero, c, w->value->shape.dims[1]);
	struct bz_value *weights = bz_compose_centre(
		b, w->value,
		w->zero ? bz_compose_broadcast_at(b, w->zero, &w->value->shape, 0) : NULL,
		BRAZE_INT32);

	taps = bz_compose_centre(b, taps, x->zero, BRAZE_INT32);
	return depthwise(b, taps, in_groups(b, weights, 0, c->groups, per_group(c)),
			 c->windows.rank);
}

/*
 * As in bz_compose_integer_matmul(), the zero points come off after the product. The channels are
 * padded to whole steps of K, because padding K itself would write the windows out.
 */
static struct bz_value *dense_bytes(struct bz_builder *b, const struct bz_quantised *x,
				    const struct bz_quantised *w, const struct bz_convolution *c)
{
	struct bz_quantised left = bz_compose_as_bytes(b, x, BRAZE_UINT8);
	struct bz_quantised right = bz_compose_as_bytes(b, w, BRAZE_INT8);
	const struct bz_expr *step = bz_expr_int(&b->graph->exprs, BZ_INT8_PER_STEP);
	const struct bz_expr *inputs =
		bz_expr_mul(bz_expr_ceil_div(w->value->shape.dims[1], step), step);
	struct bz_value *taps = byte_taps(b, left.value, left.zero, c, inputs);
	struct bz_value *weights = in_groups(b, right.value, 0, c->groups, per_group(c));
	struct bz_value *columns = NULL, *rows = NULL, *sums;
	int rank = c->windows.rank;
	uint32_t tap_axes = (1u << rank) - 1;

	if (left.zero)
		columns = bz_build_reduce(b, BZ_OP_ADD, bz_build_cast(b, weights, BRAZE_INT32),
					  1u << 2 | tap_axes << 3);
	if (right.zero)
		rows = bz_build_reduce(b, BZ_OP_ADD,
				       bz_compose_centre(b, taps, left.zero, BRAZE_INT32),
				       tap_axes << (rank + 1) | 1u << (2 * rank + 2));
	weights = bz_compose_pad_axis(b, weights, 2, bz_expr_int(step->pool, 0), inputs,
				      (union bz_scalar){ 0 });
	sums = dense(b, taps, weights, rank);
	if (columns)
		sums = bz_sub(b, sums, bz_mul(b, left.zero, columns));
	if (!rows)
		return sums;
	rows = bz_compose_unsqueeze(b, rows, rank + 2);
	return bz_sub(b, sums, bz_mul(b, by_group(b, right.zero, c), rows));
}

struct bz_value *bz_compose_integer_convolution(struct bz_builder *b, struct bz_value *x,
						struct bz_value *zero,
						const struct bz_convolution *c,
						struct bz_value *weight_zero)
{
	struct bz_quantised left = { x, .zero = zero }, right = { c->weights, .zero = weight_zero };
	int channels = checked_windows(x, c).rank + 1;
	bool is_depthwise = bz_expr_is(c->weights->shape.dims[1], 1) && c->groups > 1;
	struct bz_value *y = (is_depthwise ? depthwise_bytes : dense_bytes)(b, &left, &right, c);

	y = add_bias(b, bz_compose_merge_axes(b, y, channels, 2), c->bias, channels);
	return bz_compose_move_axis(b, y, channels, CHANNELS);
}

/* A matmul gives every tap's contribution, and col2im adds up those that overlap. */
static struct bz_value *transposed_by_col2im(struct bz_builder *b, struct bz_value *x,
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
	return bz_compose_overlap_add(b, bz_compose_reshape(b, y, &taps), &windows, sizes);
}

/*
 * The sub-pixel form of a transposed convolution. With stride s, output q * s + r takes only the
 * taps j * s + r, so each phase r is a plain convolution. Phases with equally many taps share one.
 */
struct phases {
	int64_t first, count, taps;
};

struct subpixel {
	struct bz_value *x, *weights; /* The latter are [groups, inputs, outputs, taps…]. */
	struct bz_windows windows;
	int64_t groups, taps[BZ_MAX_SPATIAL];
	struct phases chosen[BZ_MAX_SPATIAL];
};

static int64_t most_taps(const struct subpixel *s, int i)
{
	return (s->taps[i] - 1) / s->windows.slides[i].stride + 1;
}

/* Returns the chosen phases' weights, flipped, as [groups * phases… * outputs, inputs, taps…]. */
static struct bz_value *weights_of_phases(struct bz_builder *b, const struct subpixel *s)
{
	struct bz_shape shape = s->weights->shape;
	int rank = s->windows.rank, axes[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 1 };
	struct bz_exprs *pool = &b->graph->exprs;
	struct bz_value *w = s->weights;

	shape.dims[rank + 1] = w->shape.dims[2];
	shape.dims[rank + 2] = w->shape.dims[1];
	axes[rank + 1] = 2;
	axes[rank + 2] = 1;
	steps[rank + 1] = steps[rank + 2] = 1;
	shape.rank = 2 * rank + 3;
	for (int i = 0; i < rank; i++) {
		const struct phases *own = &s->chosen[i];

		w = bz_compose_narrow(b, w, 3 + i, bz_expr_int(pool, own->first),
				      bz_expr_int(pool, s->taps[i] - own->first));
		shape.dims[1 + i] = bz_expr_int(pool, own->count);
		shape.dims[rank + 3 + i] = bz_expr_int(pool, own->taps);
		axes[1 + i] = axes[rank + 3 + i] = 3 + i;
		steps[1 + i] = 1;
		steps[rank + 3 + i] = s->windows.slides[i].stride;
	}
	w = bz_build_window(b, w, &shape, axes, steps);
	w = bz_compose_reverse(b, w, ((1u << rank) - 1) << (rank + 3));
	return bz_compose_merge_axes(b, w, 0, rank + 2);
}

/* Returns [batch, positions…, groups, chosen phases…, outputs]. */
static struct bz_value *convolve_phases(struct bz_builder *b, const struct subpixel *s)
{
	struct bz_convolution c = { s->windows, s->groups, .weights = weights_of_phases(b, s) };
	struct bz_exprs *pool = &b->graph->exprs;
	struct bz_shape shape;
	struct bz_value *y;

	for (int i = 0; i < c.windows.rank; i++)
		c.windows.slides[i] =
			(struct bz_slide){ NULL, bz_expr_int(pool, s->chosen[i].taps - 1),
					   bz_expr_int(pool, most_taps(s, i) - 1), 1, 1 };
	y = bz_compose_move_axis(b, bz_compose_convolution(b, s->x, &c), CHANNELS,
				 c.windows.rank + 1);
	shape = y->shape;
	shape.dims[shape.rank - 1] = bz_expr_int(pool, s->groups);
	for (int i = 0; i < c.windows.rank; i++)
		bz_shape_append(&shape, bz_expr_int(pool, s->chosen[i].count));
	bz_shape_append(&shape, s->weights->shape.dims[2]);
	return bz_build_reshape(b, y, &shape);
}

/* Joins all phases of the axes from @i on. The first few of an axis may have one more tap. */
static struct bz_value *join_phases(struct bz_builder *b, struct subpixel *s, int i)
{
	struct bz_value *parts[2];
	int64_t stride, longer;

	if (i == s->windows.rank)
		return convolve_phases(b, s);
	stride = s->windows.slides[i].stride;
	longer = (s->taps[i] - 1) % stride + 1;
	s->chosen[i] = (struct phases){ 0, longer, most_taps(s, i) };
	parts[0] = join_phases(b, s, i + 1);
	if (longer == stride)
		return parts[0];
	s->chosen[i] = (struct phases){ longer, stride - longer, most_taps(s, i) - 1 };
	parts[1] = join_phases(b, s, i + 1);
	return bz_build_concat(b, parts, 2, s->windows.rank + 2 + i);
}

/* Returns [batch, spatial…, channels]. */
static struct bz_value *transposed_by_phases(struct bz_builder *b, struct subpixel *s)
{
	int rank = s->windows.rank, axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_value *y = join_phases(b, s, 0);

	for (int i = 0; i < rank; i++) {
		axes[1 + 2 * i] = 1 + i;
		axes[2 + 2 * i] = rank + 2 + i;
	}
	axes[2 * rank + 1] = rank + 1;
	axes[2 * rank + 2] = 2 * rank + 2;
	y = bz_compose_transpose(b, y, axes);
	for (int i = 0; i <= rank; i++)
		y = bz_compose_merge_axes(b, y, 1 + i, 2);
	for (int i = 0; i < rank; i++) {
		const struct bz_slide *slide = &s->windows.slides[i];

		y = bz_compose_pad_axis(b, y, 1 + i, bz_expr_scale(slide->before, -1),
					bz_slide_source(slide, s->x->shape.dims[FIRST_SPATIAL + i]),
					(union bz_scalar){ 0 });
	}
	return y;
}

struct bz_value *bz_compose_transposed_convolution(struct bz_builder *b, struct bz_value *x,
						   const struct bz_convolution *c)
{
	struct subpixel s = { bz_compose_widen(b, x), .windows = checked_windows(x, c),
			      .groups = c->groups };
	int channels = s.windows.rank + 1;
	struct bz_value *y;

	for (int i = 0; i < s.windows.rank; i++) {
		const struct bz_slide *slide = &s.windows.slides[i];

		if (slide->dilation != 1 || !bz_expr_constant(slide->taps, &s.taps[i]) ||
		    s.taps[i] < slide->stride)
			return bz_compose_cast(
				b, add_bias(b, transposed_by_col2im(b, x, c), c->bias, CHANNELS),
				x->dtype);
	}
	s.weights = in_groups(b, bz_compose_widen(b, c->weights), 0, c->groups, per_group(c));
	y = add_bias(b, transposed_by_phases(b, &s), c->bias, channels);
	return bz_compose_move_axis(b, bz_compose_cast(b, y, x->dtype), channels, CHANNELS);
}
