// SPDX-License-Identifier: MIT
/* Sliding windows and pooling. The convolutions of window.h are in convolution.c. */
#include "compiler/compose/window.h"

#include "base/error.h"

static const union bz_scalar zero;

const struct bz_expr *bz_slide_span(const struct bz_slide *slide)
{
	return bz_expr_offset(bz_expr_scale(bz_expr_offset(slide->taps, -1), slide->dilation), 1);
}

static const struct bz_expr *padded_size(const struct bz_slide *slide, const struct bz_expr *size)
{
	return bz_expr_add(bz_expr_add(size, slide->before), slide->after);
}

const struct bz_expr *bz_slide_count(const struct bz_slide *slide, const struct bz_expr *size)
{
	const struct bz_expr *room = bz_expr_sub(padded_size(slide, size), bz_slide_span(slide));

	return bz_expr_offset(bz_expr_floor_div(room, bz_expr_int(size->pool, slide->stride)), 1);
}

const struct bz_expr *bz_slide_reach(const struct bz_slide *slide, const struct bz_expr *count)
{
	return bz_expr_add(bz_expr_scale(bz_expr_offset(count, -1), slide->stride),
			   bz_slide_span(slide));
}

const struct bz_expr *bz_slide_source(const struct bz_slide *slide, const struct bz_expr *count)
{
	return bz_expr_sub(bz_slide_reach(slide, count), bz_expr_add(slide->before, slide->after));
}

void bz_slide_round_up(struct bz_slide *slide)
{
	const struct bz_expr *most = bz_expr_offset(bz_slide_span(slide), -1);

	slide->after = bz_expr_min(bz_expr_offset(slide->after, slide->stride - 1), most);
}

static int first_spatial(const struct bz_value *x, int count)
{
	if (x->shape.rank < count)
		bz_raise(BRAZE_ERROR_MODEL, "the windows need %d axes, but the tensor has %d",
			 count, x->shape.rank);
	return x->shape.rank - count;
}

struct bz_value *bz_compose_windows_at(struct bz_builder *b, struct bz_value *x, int first,
				       const struct bz_windows *windows, union bz_scalar fill)
{
	int axes[BRAZE_MAX_RANK] = { 0 }, end = first + windows->rank;
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = { 0 };

	for (int axis = 0; axis < end; axis++) {
		const struct bz_slide *slide = axis < first ? NULL : &windows->slides[axis - first];

		bz_shape_append(&shape, slide ? slide->taps : x->shape.dims[axis]);
		axes[axis] = axis;
		steps[axis] = slide ? slide->dilation : 1;
	}
	for (int axis = first; axis < x->shape.rank; axis++) {
		const struct bz_slide *slide = axis < end ? &windows->slides[axis - first] : NULL;
		const struct bz_expr *size = x->shape.dims[axis];

		bz_shape_append(&shape, slide ? bz_slide_count(slide, size) : size);
		axes[shape.rank - 1] = axis;
		steps[shape.rank - 1] = slide ? slide->stride : 1;
		if (slide)
			x = bz_compose_pad_axis(b, x, axis, slide->before, padded_size(slide, size),
						fill);
	}
	return bz_build_window(b, x, &shape, axes, steps);
}

struct bz_value *bz_compose_windows(struct bz_builder *b, struct bz_value *x,
				    const struct bz_windows *windows, union bz_scalar fill)
{
	return bz_compose_windows_at(b, x, first_spatial(x, windows->rank), windows, fill);
}

static struct bz_value *resize_last(struct bz_builder *b, struct bz_value *x,
				    const struct bz_expr *size)
{
	return bz_compose_pad_axis(b, x, x->shape.rank - 1, bz_expr_int(size->pool, 0), size, zero);
}

/* Puts @step - 1 zeros after each element of the last axis. */
static struct bz_value *dilate(struct bz_builder *b, struct bz_value *x, int64_t step)
{
	int last = x->shape.rank - 1;

	x = bz_compose_split_axis(b, x, last, x->shape.dims[last],
				  bz_expr_int(&b->graph->exprs, 1));
	x = resize_last(b, x, bz_expr_int(&b->graph->exprs, step));
	return bz_compose_merge_axes(b, x, last, 2);
}

/* […, rows, n] gives […, n + rows - 1]: the sum of the rows, each moved on by its number. */
static struct bz_value *sum_skewed(struct bz_builder *b, struct bz_value *x)
{
	int axis = x->shape.rank - 2;
	const struct bz_expr *rows = x->shape.dims[axis];
	const struct bz_expr *length =
		bz_expr_offset(bz_expr_add(x->shape.dims[axis + 1], rows), -1);

	if (bz_expr_is(rows, 1))
		return bz_compose_merge_axes(b, x, axis, 2);
	/* Rows that are read one element shorter than they were written each start one later. */
	length = bz_expr_max(length, bz_expr_int(rows->pool, 0));
	x = bz_compose_merge_axes(b, resize_last(b, x, bz_expr_offset(length, 1)), axis, 2);
	x = bz_compose_split_axis(b, resize_last(b, x, bz_expr_mul(rows, length)), axis, rows,
				  length);
	return bz_build_reduce(b, BZ_OP_ADD, x, 1u << axis);
}

/*
 * […, taps, windows] gives […, n], with tap t of window w added at t + w * @stride. With t written
 * as j * @stride + r that is phase r of position w + j, so each phase is a skewed sum.
 */
static struct bz_value *overlap(struct bz_builder *b, struct bz_value *x, int64_t stride)
{
	const struct bz_expr *phases = bz_expr_int(&b->graph->exprs, stride);
	int axis = x->shape.rank - 2;
	const struct bz_expr *rows = bz_expr_ceil_div(x->shape.dims[axis], phases);

	x = bz_compose_pad_axis(b, x, axis, bz_expr_int(rows->pool, 0), bz_expr_mul(rows, phases),
				zero);
	x = bz_compose_move_axis(b, bz_compose_split_axis(b, x, axis, rows, phases), axis,
				 axis + 1);
	return bz_compose_merge_axes(b, bz_compose_transpose_matrix(b, sum_skewed(b, x)), axis, 2);
}

/* Applies the adjoint of a window with these @axes and @steps over a tensor of @shape. */
static struct bz_value *unwindow(struct bz_builder *b, struct bz_value *y, const int *axes,
				 const int64_t *steps, const struct bz_shape *shape)
{
	int rank = y->shape.rank;
	uint32_t waiting = (1u << rank) - 1;

	/* Finished axes collect at the end, behind those that are still waiting. */
	for (int axis = 0; axis < shape->rank; axis++) {
		bool begun = false;

		for (int i = 0; i < rank; i++) {
			int last = y->shape.rank - 1;

			if (axes[i] != axis)
				continue;
			y = bz_compose_move_axis(
				b, y, __builtin_popcount(waiting & ((1u << i) - 1)), last);
			waiting &= ~(1u << i);
			if (begun)
				y = overlap(b, y, steps[i]);
			else if (steps[i] > 1)
				y = dilate(b, y, steps[i]);
			begun = true;
		}
		y = resize_last(b, y, shape->dims[axis]);
	}
	return y;
}

struct bz_value *bz_compose_unwindow(struct bz_builder *b, struct bz_value *y,
				     const struct bz_node *window)
{
	return unwindow(b, y, window->attributes.axes, window->attributes.steps,
			&bz_operand(window, 0)->shape);
}

struct bz_value *bz_compose_overlap_add(struct bz_builder *b, struct bz_value *taps,
					const struct bz_windows *windows,
					const struct bz_expr *const *sizes)
{
	int first = first_spatial(taps, 2 * windows->rank), axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape padded = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	struct bz_value *sum;

	for (int i = 0; i < first; i++) {
		bz_shape_append(&padded, taps->shape.dims[i]);
		axes[i] = i;
		steps[i] = 1;
	}
	for (int i = 0, axis = first; i < windows->rank; i++, axis++) {
		bz_shape_append(&padded, padded_size(&windows->slides[i], sizes[i]));
		axes[axis] = axes[axis + windows->rank] = axis;
		steps[axis] = windows->slides[i].dilation;
		steps[axis + windows->rank] = windows->slides[i].stride;
	}
	sum = unwindow(b, taps, axes, steps, &padded);
	for (int i = 0; i < windows->rank; i++)
		sum = bz_compose_pad_axis(b, sum, first + i,
					  bz_expr_scale(windows->slides[i].before, -1), sizes[i],
					  zero);
	return sum;
}

static uint32_t tap_axes(const struct bz_value *x, const struct bz_windows *windows)
{
	return ((1u << windows->rank) - 1) << first_spatial(x, windows->rank);
}

struct bz_value *bz_compose_pool(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				 const struct bz_windows *windows)
{
	union bz_scalar identity = bz_scalar_identity(combiner, x->dtype);

	return bz_build_reduce(b, combiner, bz_compose_windows(b, x, windows, identity),
			       tap_axes(x, windows));
}

struct bz_value *bz_compose_average_pool(struct bz_builder *b, struct bz_value *x,
					 const struct bz_windows *windows,
					 const struct bz_windows *counted)
{
	struct bz_value *sum = bz_compose_pool(b, BZ_OP_ADD, bz_compose_widen(b, x), windows);
	int first = first_spatial(x, windows->rank);
	struct bz_windows rest = *windows;
	struct bz_shape shape = { 0 };
	struct bz_value *counts;

	for (int i = 0; i < windows->rank; i++) {
		const struct bz_slide *slide = &counted->slides[i];

		bz_shape_append(&shape, padded_size(slide, x->shape.dims[first + i]));
		rest.slides[i].before = bz_expr_sub(rest.slides[i].before, slide->before);
		rest.slides[i].after = bz_expr_sub(rest.slides[i].after, slide->after);
	}
	counts = bz_compose_splat(b, sum->dtype, &shape, bz_scalar_identity(BZ_OP_MUL, sum->dtype));
	counts = bz_compose_pool(b, BZ_OP_ADD, counts, &rest);
	return bz_compose_cast(b, bz_compose_binary(b, BZ_OP_DIV, sum, counts), x->dtype);
}

struct bz_value *bz_compose_max_pool_labels(struct bz_builder *b, struct bz_value *x,
					    struct bz_value *labels,
					    const struct bz_windows *windows)
{
	union bz_scalar none = bz_scalar_identity(BZ_OP_MIN, BRAZE_INT64);
	struct bz_value *taps =
		bz_compose_windows(b, x, windows, bz_scalar_identity(BZ_OP_MAX, x->dtype));
	uint32_t axes = tap_axes(x, windows);
	struct bz_value *top =
		bz_compose_spread(b, bz_build_reduce(b, BZ_OP_MAX, taps, axes), &taps->shape, axes);
	struct bz_value *wins =
		bz_build_binary(b, BZ_OP_OR, bz_build_binary(b, BZ_OP_EQ, taps, top),
				bz_build_binary(b, BZ_OP_NE, taps, taps));

	labels = bz_build_select(b, wins, bz_compose_windows(b, labels, windows, none),
				 bz_compose_splat(b, BRAZE_INT64, &taps->shape, none));
	return bz_build_reduce(b, BZ_OP_MIN, labels, axes);
}
