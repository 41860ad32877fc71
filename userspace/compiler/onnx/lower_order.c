// SPDX-License-Identifier: MIT
/* Operators that order elements, or select some by their values. */
#include <math.h>

#include "compiler/compose/index.h"
#include "compiler/compose/loop.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/operators.h"

static struct bz_value *lower_top_k(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *order;
	int axis = bz_onnx_axis(call, -1, x->shape.rank);
	const struct bz_expr *k =
		call->inputs[1] ?
			bz_onnx_only_item(bz_onnx_sizes(call, "K", 1), "K", NULL) :
			bz_onnx_size(call, bz_onnx_number(call, bz_onnx_required_int(call, "k")));

	order = bz_compose_argsort(b, x, axis, bz_onnx_int(call, "largest", 1));
	call->outputs[1] = bz_compose_narrow(b, order, axis, bz_onnx_number(call, 0), k);
	return bz_compose_take_along(b, x, call->outputs[1], axis);
}

/* Returns the coordinates in @shape of the row-major @positions, as one vector for each axis. */
static void unravel(struct bz_builder *b, struct bz_value *positions, const struct bz_shape *shape,
		    struct bz_value **coordinates)
{
	for (int axis = shape->rank - 1; axis >= 0; axis--) {
		struct bz_value *size = bz_compose_size(b, shape->dims[axis]);

		coordinates[axis] =
			axis ? bz_compose_binary(b, BZ_OP_REM, positions, size) : positions;
		positions = bz_div(b, positions, size);
	}
}

static struct bz_value *lower_non_zero(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *mask = bz_compose_cast(b, call->inputs[0], BRAZE_BOOL);
	struct bz_value *found = bz_compose_where_true(b, mask), *coordinates[BRAZE_MAX_RANK];

	if (!mask->shape.rank)
		return bz_zeros(
			b, BRAZE_INT64,
			&(struct bz_shape){ 2, { bz_onnx_number(call, 0), found->shape.dims[0] } });
	unravel(b, found, &mask->shape, coordinates);
	return bz_compose_stack(b, coordinates, mask->shape.rank, 0);
}

/* Without an axis the input is flattened. Returns the axis. */
static int optional_axis(struct bz_onnx_call *call, struct bz_value **x)
{
	if (bz_onnx_attribute(call, "axis", BZ_ONNX_INT))
		return bz_onnx_axis(call, 0, (*x)->shape.rank);
	*x = bz_compose_merge_axes(call->builder, *x, 0, (*x)->shape.rank);
	return 0;
}

static struct bz_value *lower_compress(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	int axis = optional_axis(call, &x);

	return bz_compose_take(
		b, x,
		bz_compose_where_true(b, bz_compose_cast(b, bz_onnx_input(call, 1, 1), BRAZE_BOOL)),
		axis);
}

/* Stable sorts by each column from the last to the first leave the rows in lexical order. */
static struct bz_value *order_rows(struct bz_builder *outside, struct bz_value *rows)
{
	struct bz_value *order = bz_count_up(outside, rows->shape.dims[0], BRAZE_INT64), *keys;
	struct bz_loop_draft loop;

	if (bz_expr_is(rows->shape.dims[1], 1))
		return bz_compose_argsort(outside, bz_compose_pick(outside, rows, 1, 0), 0, false);
	loop = bz_loop_begin(outside, rows->shape.dims[1], &order, 1);
	keys = bz_compose_take(&loop.body, rows, bz_number_sub(&loop.body, -1, loop.trip), 1);
	keys = bz_compose_take(&loop.body, keys, loop.carried[0], 0);
	loop.carried[0] = bz_compose_take(&loop.body, loop.carried[0],
					  bz_compose_argsort(&loop.body, keys, 0, false), 0);
	return bz_loop_end(&loop, NULL, 0);
}

/* Element i of the result is what @values has where @order has i. */
static struct bz_value *undo_order(struct bz_builder *b, struct bz_value *order,
				   struct bz_value *values)
{
	return bz_compose_put_along(b, BZ_OP_COPY, bz_compose_like(b, values, 0), order, values, 0);
}

static struct bz_value *lower_unique(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *rows, *order, *at, *begins, *kinds, *firsts, *counts;
	int axis = optional_axis(call, &x);

	rows = bz_compose_merge_axes(b, bz_compose_move_axis(b, x, axis, 0), 1, x->shape.rank - 1);
	order = order_rows(b, rows);
	rows = bz_compose_take(b, rows, order, 0);
	at = bz_count_up(b, rows->shape.dims[0], BRAZE_INT64);
	begins = bz_build_binary(b, BZ_OP_NE, rows,
				 bz_compose_take(b, rows, bz_sub_number(b, at, 1), 0));
	begins = bz_build_reduce(b, BZ_OP_MAX, begins, 2);
	begins = bz_build_binary(b, BZ_OP_OR, begins, bz_eq_number(b, at, 0));
	firsts = bz_compose_take(b, order, bz_compose_where_true(b, begins), 0);
	kinds = bz_build_scan(b, BZ_OP_ADD, bz_build_cast(b, begins, BRAZE_INT64), 0);
	kinds = undo_order(b, order, bz_sub_number(b, kinds, 1));

	if (!bz_onnx_int(call, "sorted", 1)) {
		order = bz_build_argsort(b, firsts, 0);
		firsts = bz_compose_take(b, firsts, order, 0);
		kinds = bz_compose_take(b, undo_order(b, order, bz_build_iota(b, &order->shape, 0)),
					kinds, 0);
	}
	counts = bz_compose_like(b, firsts, 0);
	call->outputs[1] = firsts;
	call->outputs[2] = kinds;
	call->outputs[3] =
		bz_compose_put_along(b, BZ_OP_ADD, counts, kinds, bz_compose_like(b, kinds, 1), 0);
	return bz_compose_take(b, x, firsts, axis);
}

/* It holds both corners of each candidate's box, as [batch, classes, 2, candidates]. */
struct boxes {
	struct bz_value *low, *high;
};

static struct boxes read_boxes(struct bz_onnx_call *call, struct bz_value *candidates)
{
	struct bz_builder *b = call->builder;
	struct bz_value *boxes = bz_compose_take_tuples(b, bz_onnx_input(call, 0, 3),
							bz_compose_unsqueeze(b, candidates, 3), 1);
	const struct bz_expr *two = bz_onnx_number(call, 2);
	bool centred = bz_onnx_int(call, "center_point_box", 0);
	struct bz_value *p, *q;
	struct boxes corners;

	boxes = bz_compose_transpose_matrix(b, boxes);
	p = bz_compose_narrow(b, boxes, 2, bz_onnx_number(call, 0), two);
	q = bz_compose_narrow(b, boxes, 2, two, two);
	q = centred ? bz_mul_number(b, q, 0.5) : q;
	corners.low = centred ? bz_sub(b, p, q) : bz_min(b, p, q);
	corners.high = centred ? bz_add(b, p, q) : bz_max(b, p, q);
	return corners;
}

static struct bz_value *area(struct bz_builder *b, struct boxes boxes)
{
	struct bz_value *sides = bz_max_number(b, bz_sub(b, boxes.high, boxes.low), 0);

	return bz_mul(b, bz_compose_pick(b, sides, 2, 0), bz_compose_pick(b, sides, 2, 1));
}

/* Returns the IoU of each box with the @chosen boxes, which are [batch, classes, 1]. */
static struct bz_value *overlap(struct bz_builder *b, struct boxes all, struct bz_value *chosen)
{
	struct bz_value *at =
		bz_compose_repeat(b, bz_compose_unsqueeze(b, chosen, 2), 2, all.low->shape.dims[2]);
	struct bz_value *shared, *both;
	struct boxes one, common;

	one.low = bz_compose_take_along(b, all.low, at, 3);
	one.high = bz_compose_take_along(b, all.high, at, 3);
	common.low = bz_max(b, all.low, one.low);
	common.high = bz_min(b, all.high, one.high);
	shared = area(b, common);
	both = area(b, all);
	return bz_div(b, shared, bz_sub(b, bz_add(b, both, area(b, one)), shared));
}

/*
 * Returns each class's boxes from the best down, as many as @pass in the fullest class. A
 * detector's threshold leaves few, so the trips do not pay for the rest.
 */
static struct bz_value *rank_candidates(struct bz_builder *b, struct bz_value *scores,
					struct bz_value *pass)
{
	struct bz_value *counts =
		bz_build_reduce(b, BZ_OP_ADD, bz_build_cast(b, pass, BRAZE_INT32), 1u << 2);
	const struct bz_expr *most =
		bz_build_size(b, bz_max_number(b, bz_build_reduce(b, BZ_OP_MAX, counts, 3), 0));

	return bz_compose_narrow(
		b, bz_compose_argsort(b, bz_where(b, pass, scores, -INFINITY), 2, true), 2,
		bz_expr_int(most->pool, 0), most);
}

static struct bz_value *is_fraction(struct bz_builder *b, struct bz_value *x)
{
	return bz_and(b, bz_le(b, bz_compose_like(b, x, 0), x), bz_le_number(b, x, 1));
}

/* Each trip takes the best box that is left in every class, or -1, and drops those it overlaps. */
static struct bz_value *suppress(struct bz_onnx_call *call, struct bz_value *left,
				 const struct bz_expr *most)
{
	struct bz_value *scores = call->inputs[1], *limit = call->inputs[3], *best, *found,
			*dropped;
	struct bz_value *candidates = rank_candidates(call->builder, scores, left);
	struct boxes boxes = read_boxes(call, candidates);
	struct bz_loop_draft loop;
	struct bz_builder *b = &loop.body;

	limit = limit ? bz_onnx_scalar(call, limit) :
			bz_zeros(call->builder, scores->dtype, &(struct bz_shape){ 0 });
	limit = bz_compose_checked(call->builder, limit, is_fraction(call->builder, limit),
				   "iou_threshold must be from 0 to 1");
	left = bz_compose_take_along(call->builder, left, candidates, 2);
	loop = bz_loop_begin(call->builder, bz_expr_min(most, left->shape.dims[2]), &left, 1);
	left = loop.carried[0];
	best = bz_compose_find_extreme(b, BZ_OP_MAX, bz_build_cast(b, left, BRAZE_UINT8), 2, false);
	best = bz_compose_unsqueeze(b, best, 2);
	found = bz_compose_take_along(b, left, best, 2);
	dropped = bz_lt(b, limit, overlap(b, boxes, best));
	dropped = bz_build_binary(b, BZ_OP_OR, dropped,
				  bz_eq(b, best, bz_build_iota(b, &left->shape, 2)));
	loop.carried[0] = bz_and(b, left, bz_build_unary(b, BZ_OP_NOT, dropped));
	loop.again = bz_build_reduce(b, BZ_OP_MAX, loop.carried[0], 7);
	best = bz_compose_take_along(b, candidates, best, 2);
	best = bz_compose_pick(b, bz_where(b, found, best, -1), 2, 0);
	return bz_loop_end(&loop, &best, 1) + 1;
}

static struct bz_value *lower_non_max_suppression(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *scores = bz_onnx_input(call, 1, 3), *least = call->inputs[4], *pass,
			*picks, *found, *columns[3];
	const struct bz_shape *boxes = &bz_onnx_input(call, 0, 3)->shape;
	const struct bz_expr *most = bz_onnx_number(call, 0);

	bz_onnx_require(call, boxes->dims[1], BZ_EQUAL, scores->shape.dims[2]);
	bz_onnx_require(call, boxes->dims[2], BZ_EQUAL, bz_onnx_number(call, 4));
	if (call->inputs[2]) {
		struct bz_value *asked =
			bz_compose_indices(b, bz_onnx_scalar(call, call->inputs[2]));

		call->inputs[2] = bz_max_number(
			b, bz_min(b, asked, bz_compose_size(b, scores->shape.dims[2])), 0);
		most = bz_onnx_only_item(bz_onnx_sizes(call, "max_output_boxes_per_class", 2),
					 "max_output_boxes_per_class", NULL);
	}
	/* Without a threshold every box is a candidate, even one whose score is minus infinity. */
	pass = least ? bz_lt(b, bz_onnx_scalar(call, least), scores) :
		       bz_build_unary(b, BZ_OP_NOT, bz_zeros(b, BRAZE_BOOL, &scores->shape));
	picks = bz_compose_move_axis(b, suppress(call, pass, most), 0, 2);
	found = bz_compose_where_true(b, bz_compose_with(b, BZ_OP_NE, picks, -1));
	unravel(b, found, &picks->shape, columns);
	columns[2] = bz_compose_take(b, bz_compose_merge_axes(b, picks, 0, 3), found, 0);
	return bz_compose_stack(b, columns, 3, 1);
}

/* Before opset 13, Hardmax saw its input as a matrix. */
static struct bz_value *lower_hardmax(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *best;
	int axis = bz_onnx_axis(call, call->opset < 13 ? 1 : -1, x->shape.rank);

	if (call->opset < 13)
		x = bz_compose_merge_axes(b, x, axis, x->shape.rank - axis);
	best = bz_compose_unsqueeze(b, bz_compose_find_extreme(b, BZ_OP_MAX, x, axis, false), axis);
	x = bz_build_cast(b, bz_eq(b, best, bz_build_iota(b, &x->shape, axis)), x->dtype);
	return bz_compose_reshape(b, x, &call->inputs[0]->shape);
}

const struct bz_onnx_operator bz_onnx_orders[] = {
	{ "Compress", 2, 2, lower_compress, 0, BZ_ONNX_AS_GIVEN },
	{ "Hardmax", 1, 1, lower_hardmax, 0, BZ_ONNX_AS_GIVEN },
	{ "NonMaxSuppression", 2, 5, lower_non_max_suppression, 0, BZ_ONNX_AS_GIVEN },
	{ "NonZero", 1, 1, lower_non_zero, 0, BZ_ONNX_AS_GIVEN },
	{ "TopK", 1, 2, lower_top_k, 0, BZ_ONNX_AS_GIVEN },
	{ "Unique", 1, 1, lower_unique, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
