// SPDX-License-Identifier: MIT
/* Operators that read images at coordinates which come from data. Resize is in resize.c. */
#include <math.h>

#include "compiler/compose/index.h"
#include "compiler/compose/loop.h"
#include "compiler/compose/sample.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/resize.h"
#include "compiler/onnx/window.h"

static const struct bz_filter linear = { .kind = BZ_FILTER_LINEAR };

enum outside {
	ZEROS,
	BORDER,
	REFLECTION,
};

/*
 * Reflects the float coordinate @x into an axis of @size, about its corner elements or its edges.
 */
static struct bz_value *bring_inside(struct bz_builder *b, struct bz_value *x,
				     const struct bz_expr *size, enum outside mode, bool corners)
{
	if (mode == REFLECTION) {
		const struct bz_expr *span =
			bz_expr_max(bz_expr_offset(size, -corners), bz_expr_int(size->pool, 1));
		struct bz_value *period = bz_size_as(b, bz_expr_scale(span, 2), x->dtype);
		double margin = corners ? 0 : 0.5;

		x = bz_build_unary(b, BZ_OP_ABS, bz_add_number(b, x, margin));
		x = bz_sub(b, x,
			   bz_mul(b, bz_build_unary(b, BZ_OP_FLOOR, bz_div(b, x, period)), period));
		x = bz_sub_number(b, bz_min(b, x, bz_sub(b, period, x)), margin);
	}
	return mode == ZEROS ? x : bz_compose_clamp_to_axis(b, x, size);
}

static struct bz_value *lower_grid_sample(struct bz_onnx_call *call)
{
	static const enum bz_filter_kind kinds[] = { BZ_FILTER_LINEAR, BZ_FILTER_LINEAR,
						     BZ_FILTER_NEAREST, BZ_FILTER_CUBIC,
						     BZ_FILTER_CUBIC };
	struct bz_filter filter = {
		kinds[bz_onnx_choice(call, "mode",
				     (const char *[]){ "linear", "bilinear", "nearest", "cubic",
						       "bicubic", NULL })],
		.sharpness = -0.75,
	};
	enum outside mode = bz_onnx_choice(
		call, "padding_mode", (const char *[]){ "zeros", "border", "reflection", NULL });
	bool corners = bz_onnx_int(call, "align_corners", 0);
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *grid = bz_onnx_input(call, 1, x->shape.rank);
	int last = x->shape.rank - 1;
	struct bz_taps taps[BRAZE_MAX_RANK] = { 0 };

	if (last < BZ_FIRST_SPATIAL)
		bz_raise(BRAZE_ERROR_MODEL, "the input has no spatial axes");
	bz_onnx_require(call, grid->shape.dims[0], BZ_EQUAL, x->shape.dims[0]);
	bz_onnx_require(call, grid->shape.dims[last], BZ_EQUAL, bz_onnx_number(call, last - 1));
	for (int axis = BZ_FIRST_SPATIAL; axis <= last; axis++) {
		const struct bz_expr *size = x->shape.dims[axis];
		struct bz_value *at =
			bz_add_number(b, bz_compose_pick(b, grid, last, last - axis), 1);
		struct bz_taps *own = &taps[axis - BZ_FIRST_SPATIAL];

		at = bz_mul(b, at, bz_size_as(b, bz_expr_offset(size, -corners), at->dtype));
		at = bz_mul_number(b, bz_sub_number(b, at, !corners), 0.5);
		/* A cubic's taps are brought inside one by one, below. */
		if (filter.kind != BZ_FILTER_CUBIC)
			at = bring_inside(b, at, size, mode, corners);
		if (filter.kind == BZ_FILTER_NEAREST)
			at = bz_build_unary(b, BZ_OP_ROUND, at);
		*own = bz_compose_taps(b, &filter, at);
		if (filter.kind == BZ_FILTER_CUBIC) {
			at = bring_inside(b, bz_build_cast(b, own->indices, at->dtype), size, mode,
					  corners);
			own->indices = bz_build_cast(b, at, BRAZE_INT64);
		}
	}
	if (filter.kind != BZ_FILTER_NEAREST && !bz_dtype_is(x->dtype, BZ_CLASS_FLOAT))
		x = bz_build_cast(b, x, grid->dtype);
	return bz_compose_sample(b, BZ_OP_ADD, x, NULL, taps);
}

static struct bz_value *lower_affine_grid(struct bz_onnx_call *call)
{
	struct bz_shape sizes = bz_onnx_shape(call, bz_onnx_sizes(call, "size", 1)), space = { 0 };
	struct bz_value *theta = bz_onnx_input(call, 0, 3), *parts[BRAZE_MAX_RANK], *points;
	bool corners = bz_onnx_int(call, "align_corners", 0);
	struct bz_builder *b = call->builder;

	bz_shape_append(&space, theta->shape.dims[0]);
	for (int i = BZ_FIRST_SPATIAL; i < sizes.rank; i++)
		bz_shape_append(&space, sizes.dims[i]);
	if (space.rank < 2)
		bz_raise(BRAZE_ERROR_MODEL, "size has no spatial axis");
	for (int axis = 1; axis < space.rank; axis++) {
		const struct bz_expr *span = bz_expr_max(bz_expr_offset(space.dims[axis], -corners),
							 bz_onnx_number(call, 1));
		struct bz_value *at =
			bz_build_cast(b, bz_build_iota(b, &space, axis), theta->dtype);

		at = bz_add_number(b, bz_mul_number(b, at, 2), !corners);
		parts[space.rank - 1 - axis] =
			bz_sub_number(b, bz_div(b, at, bz_size_as(b, span, theta->dtype)), 1);
	}
	parts[space.rank - 1] = bz_compose_like(b, parts[0], 1);
	points = bz_compose_stack(b, parts, space.rank, space.rank);
	return bz_build_contract(b, points, bz_compose_transpose_matrix(b, theta));
}

/* It holds RoiAlign's samples along one axis, as [regions, bins, samples]. */
struct bins {
	struct bz_value *at;
	struct bz_value *near;	/* The sample is within one element of the image. */
	struct bz_value *count; /* [regions, 1, 1] */
};

/* Unless the node has a sampling ratio, there is only one of the @regions. */
static struct bins place_samples(struct bz_onnx_call *call, struct bz_builder *b,
				 struct bz_value *regions, int axis, const char *name)
{
	bool centred = call->opset >= 16 &&
		       !bz_onnx_choice(call, "coordinate_transformation_mode",
				       (const char *[]){ "half_pixel", "output_half_pixel", NULL });
	struct bz_value *boxes = bz_mul_number(b, regions, bz_onnx_float(call, "spatial_scale", 1));
	int64_t count = bz_onnx_count(call, name, 1),
		ratio = bz_onnx_int(call, "sampling_ratio", 0);
	const struct bz_expr *size = call->inputs[0]->shape.dims[axis], *most;
	struct bz_value *start, *width, *samples;
	struct bins bins;

	/* A box is left, top, right, bottom. */
	boxes = bz_compose_unsqueeze(
		b, bz_compose_unsqueeze(b, bz_sub_number(b, boxes, centred * 0.5), 1), 1);
	start = bz_compose_pick(b, boxes, 3, 3 - axis);
	width = bz_sub(b, bz_compose_pick(b, boxes, 3, 5 - axis), start);
	width = bz_div_number(b, centred ? width : bz_max_number(b, width, 1), (double)count);
	bins.count = ratio > 0 ? bz_compose_like(b, width, (double)ratio) :
				 bz_build_unary(b, BZ_OP_CEIL, width);
	most = ratio > 0 ? bz_onnx_size(call, bz_onnx_number(call, ratio)) :
			   bz_build_size(
				   b, bz_max_number(b, bz_build_reduce(b, BZ_OP_MAX, bins.count, 7),
						    0));

	samples = bz_count_up(b, most, width->dtype);
	bins.at = bz_compose_unsqueeze(b, bz_count_up(b, bz_onnx_number(call, count), width->dtype),
				       1);
	bins.at = bz_add(b, bins.at, bz_div(b, bz_add_number(b, samples, 0.5), bins.count));
	bins.at = bz_add(b, start, bz_mul(b, bins.at, width));
	bins.near = bz_le(b, bins.at, bz_size_as(b, size, width->dtype));
	bins.near = bz_and(b, bins.near, bz_le_number(b, bz_build_unary(b, BZ_OP_NEG, bins.at), 1));
	bins.at = bz_compose_clamp_to_axis(b, bins.at, size);
	return bins;
}

/* Makes room for the other axis: [regions, row bins, row samples, column bins, column samples]. */
static struct bz_value *crossed(struct bz_builder *b, struct bz_value *x, bool is_column)
{
	int axis = is_column ? 1 : 3;

	return bz_compose_unsqueeze(b, bz_compose_unsqueeze(b, x, axis), axis);
}

static struct bz_value *cross(struct bz_builder *b, enum bz_op op, struct bz_value *rows,
			      struct bz_value *columns)
{
	rows = crossed(b, rows, false);
	return bz_compose_unsqueeze(b, bz_compose_binary(b, op, rows, crossed(b, columns, true)),
				    1);
}

static struct bz_value *align_regions(struct bz_onnx_call *call, struct bz_builder *b,
				      struct bz_value *regions, struct bz_value *images)
{
	bool averages = !bz_onnx_choice(call, "mode", (const char *[]){ "avg", "max", NULL });
	enum bz_op combiner = averages ? BZ_OP_ADD : BZ_OP_MAX;
	struct bz_value *x = call->inputs[0], *counts;
	struct bins rows = place_samples(call, b, regions, 2, "output_height");
	struct bins columns = place_samples(call, b, regions, 3, "output_width");
	struct bz_value *at[] = { crossed(b, rows.at, false), crossed(b, columns.at, true) };
	struct bz_shape points = bz_shape_broadcast(&at[0]->shape, &at[1]->shape);
	const uint32_t sample_axes = 1u << 3 | 1u << 5;
	struct bz_taps taps[2];

	for (int i = 0; i < 2; i++) {
		taps[i] = bz_compose_taps(b, &linear, bz_compose_broadcast(b, at[i], &points));
		taps[i].repeats_edges = true;
	}
	x = bz_compose_sample(b, combiner, x, bz_compose_forward_indices(b, images), taps);
	x = bz_where(b, cross(b, BZ_OP_AND, rows.near, columns.near), x, 0);
	x = bz_build_reduce(b, combiner, x, sample_axes);
	counts = bz_compose_unsqueeze(b, bz_max_number(b, rows.count, 0), 1);
	counts = bz_mul(b, counts, bz_compose_unsqueeze(b, columns.count, 1));
	return bz_where(b, bz_lt(b, bz_compose_like(b, counts, 0), counts),
			averages ? bz_div(b, x, counts) : x, 0);
}

typedef struct bz_value *region_pooler(struct bz_onnx_call *call, struct bz_builder *b,
				       struct bz_value *regions, struct bz_value *images);

/* Gives each region a trip of its own, so that none pays for the size of the largest. */
static struct bz_value *pool_one_by_one(struct bz_onnx_call *call, region_pooler *pool,
					struct bz_value *regions, struct bz_value *images)
{
	struct bz_loop_draft loop = bz_loop_begin(call->builder, regions->shape.dims[0], NULL, 0);
	struct bz_builder *b = &loop.body;
	struct bz_value *trip = bz_compose_unsqueeze(b, loop.trip, 0), *row;

	row = pool(call, b, bz_compose_take(b, regions, trip, 0),
		   bz_compose_take(b, images, trip, 0));
	row = bz_compose_pick(b, row, 0, 0);
	return bz_loop_end(&loop, &row, 1);
}

static struct bz_value *lower_roi_align(struct bz_onnx_call *call)
{
	struct bz_value *regions = bz_onnx_input(call, 1, 2), *images = bz_onnx_input(call, 2, 1);

	bz_onnx_input(call, 0, 4);
	bz_onnx_require(call, images->shape.dims[0], BZ_EQUAL, regions->shape.dims[0]);
	if (bz_onnx_int(call, "sampling_ratio", 0) > 0)
		return align_regions(call, call->builder, regions, images);
	return pool_one_by_one(call, align_regions, regions, images);
}

/* Returns column @index of MaxRoiPool's regions as [regions, 1], with halves rounded away from 0.
 */
static struct bz_value *region_edge(struct bz_onnx_call *call, struct bz_builder *b,
				    struct bz_value *regions, int index)
{
	struct bz_value *x = bz_mul_number(b, bz_compose_pick(b, regions, 1, index),
					   bz_onnx_float(call, "spatial_scale", 1));
	struct bz_value *whole = bz_build_unary(
		b, BZ_OP_FLOOR, bz_add_number(b, bz_build_unary(b, BZ_OP_ABS, x), 0.5));

	x = bz_build_select(b, bz_lt_number(b, x, 0), bz_build_unary(b, BZ_OP_NEG, whole), whole);
	return bz_compose_unsqueeze(b, x, 1);
}

/* It holds the positions that MaxRoiPool's bins cover along one axis. */
struct cover {
	struct bz_value *at;	 /* [regions, bins, positions]; a short bin repeats its last. */
	struct bz_value *exists; /* [regions, bins] */
};

static struct cover cover_axis(struct bz_onnx_call *call, struct bz_builder *b,
			       struct bz_value *regions, int axis, const struct bz_expr *count)
{
	const struct bz_expr *fences = bz_expr_offset(call->inputs[0]->shape.dims[axis], 1), *most;
	struct bz_value *start = region_edge(call, b, regions, 4 - axis), *width, *ends[2], *at;

	width = bz_add_number(b, bz_sub(b, region_edge(call, b, regions, 6 - axis), start), 1);
	width = bz_div(b, bz_max_number(b, width, 1), bz_size_as(b, count, start->dtype));
	for (int i = 0; i < 2; i++) {
		at = bz_mul(b, bz_add_number(b, bz_count_up(b, count, start->dtype), i), width);
		at = bz_add(b, bz_build_unary(b, i ? BZ_OP_CEIL : BZ_OP_FLOOR, at), start);
		ends[i] = bz_compose_clamp_to_axis(b, bz_build_cast(b, at, BRAZE_INT64), fences);
	}
	width = bz_sub(b, ends[1], ends[0]);
	most = bz_build_size(b, bz_max_number(b, bz_build_reduce(b, BZ_OP_MAX, width, 3), 0));
	at = bz_add(b, bz_compose_unsqueeze(b, ends[0], 2), bz_count_up(b, most, BRAZE_INT64));
	at = bz_min(b, at, bz_compose_unsqueeze(b, bz_sub_number(b, ends[1], 1), 2));
	return (struct cover){ at, bz_lt(b, ends[0], ends[1]) };
}

/* A bin that covers nothing gives zero. */
static struct bz_value *max_pool_regions(struct bz_onnx_call *call, struct bz_builder *b,
					 struct bz_value *regions, struct bz_value *images)
{
	struct bz_shape bins =
		bz_onnx_shape(call, bz_onnx_sizes(call, "pooled_shape", BZ_ONNX_ATTRIBUTE));
	struct bz_value *exists[2], *x;
	struct bz_taps taps[2];

	if (bins.rank != 2)
		bz_raise(BRAZE_ERROR_MODEL, "pooled_shape must be a height and a width");
	for (int i = 0; i < 2; i++) {
		struct cover cover =
			cover_axis(call, b, regions, BZ_FIRST_SPATIAL + i, bins.dims[i]);
		struct bz_value *at = bz_compose_unsqueeze(b, cover.at, 2 - i);

		taps[i] = (struct bz_taps){ bz_compose_repeat(b, at, 2 - i, bins.dims[1 - i]),
					    .repeats_edges = true };
		exists[i] = bz_compose_unsqueeze(b, cover.exists, 2 - i);
	}
	x = bz_compose_sample(b, BZ_OP_MAX, call->inputs[0], bz_compose_forward_indices(b, images),
			      taps);
	return bz_where(b, bz_compose_unsqueeze(b, bz_and(b, exists[0], exists[1]), 1), x, 0);
}

static struct bz_value *lower_max_roi_pool(struct bz_onnx_call *call)
{
	struct bz_value *regions = bz_onnx_input(call, 1, 2);
	struct bz_value *images = bz_compose_pick(call->builder, regions, 1, 0);

	bz_onnx_input(call, 0, 4);
	return pool_one_by_one(call, max_pool_regions, regions,
			       bz_build_cast(call->builder, images, BRAZE_INT64));
}

/* In a deformable convolution, an offset from the data moves each tap. */
static struct bz_value *lower_deform_conv(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *weights = call->inputs[1], *y;
	struct bz_value *offsets = bz_onnx_input(call, 2, x->shape.rank), *mask = call->inputs[4];
	struct bz_windows windows = bz_onnx_read_windows(call, x, weights);
	int64_t sets = bz_onnx_count(call, "offset_group", 1),
		groups = bz_onnx_count(call, "group", 1);
	struct bz_shape points = { 1, { bz_expr_scale(x->shape.dims[0], sets) } }, listed,
			shape = offsets->shape;
	struct bz_taps taps[BZ_MAX_SPATIAL] = { 0 };
	int rank = windows.rank;

	/* The points are [batch * sets, taps…, windows…]. */
	for (int i = 0; i < rank; i++)
		bz_shape_append(&points, windows.slides[i].taps);
	listed = points;
	bz_shape_append(&listed, bz_onnx_number(call, rank));
	for (int i = 0; i < rank; i++) {
		bz_shape_append(&points, shape.dims[BZ_FIRST_SPATIAL + i]);
		bz_shape_append(&listed, shape.dims[BZ_FIRST_SPATIAL + i]);
	}
	offsets = bz_build_reshape(b, offsets, &listed);
	for (int i = 0; i < rank; i++) {
		const struct bz_slide *slide = &windows.slides[i];
		struct bz_value *at =
			bz_mul_number(b, bz_build_iota(b, &points, 1 + i), (double)slide->dilation);

		at = bz_add(b, at,
			    bz_mul_number(b, bz_build_iota(b, &points, 1 + rank + i),
					  (double)slide->stride));
		at = bz_build_cast(b, bz_sub(b, at, bz_compose_size(b, slide->before)),
				   offsets->dtype);
		taps[i] = bz_compose_taps(b, &linear,
					  bz_add(b, at, bz_compose_pick(b, offsets, 1 + rank, i)));
	}
	y = bz_compose_merge_axes(b, bz_onnx_divide_axis(call, x, 1, sets), 0, 2);
	y = bz_compose_sample(b, BZ_OP_ADD, y, NULL, taps);
	if (mask)
		y = bz_mul(b, y, bz_compose_unsqueeze(b, bz_build_reshape(b, mask, &points), 1));

	y = bz_compose_split_axis(b, bz_compose_merge_axes(b, y, BZ_FIRST_SPATIAL + rank, rank), 0,
				  x->shape.dims[0], bz_onnx_number(call, sets));
	y = bz_onnx_divide_axis(call, bz_compose_merge_axes(b, y, 1, 2 + rank), 1, groups);
	shape.dims[1] = weights->shape.dims[0];
	weights = bz_onnx_divide_axis(call, bz_compose_merge_axes(b, weights, 1, 1 + rank), 0,
				      groups);
	y = bz_build_reshape(b, bz_compose_matmul(b, weights, y), &shape);
	return call->inputs[3] ?
		       bz_add(b, y, bz_compose_broadcast_at(b, call->inputs[3], &shape, 1)) :
		       y;
}

const struct bz_onnx_operator bz_onnx_sampling[] = {
	{ "AffineGrid", 2, 2, lower_affine_grid, 0, BZ_ONNX_WIDENED },
	{ "DeformConv", 3, 5, lower_deform_conv, 0, BZ_ONNX_WIDENED },
	{ "GridSample", 2, 2, lower_grid_sample, 0, BZ_ONNX_WIDENED },
	{ "MaxRoiPool", 2, 2, lower_max_roi_pool, 0, BZ_ONNX_WIDENED },
	{ "Resize", 1, 4, bz_onnx_lower_resize, false, BZ_ONNX_WIDENED },
	{ "RoiAlign", 3, 3, lower_roi_align, 0, BZ_ONNX_WIDENED },
	{ "Upsample", 1, 2, bz_onnx_lower_resize, true, BZ_ONNX_WIDENED },
	{ 0 },
};
