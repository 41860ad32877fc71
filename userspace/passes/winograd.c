// SPDX-License-Identifier: MIT
/*
 * Winograd's F(2 × 2, 3 × 3), as in Lavin and Gray, "Fast Algorithms for Convolutional Neural
 * Networks" (2016). A square of four results takes 16 multiplications instead of 36, as 16 matrix
 * products of sums of inputs by sums of weights.
 *
 * Each result still depends on its own window alone, and the only factors are 1 and 1/2, so the
 * error stays that of a plain sum. Larger squares have neither property. An infinity may give NaN.
 */
#include "graph/compose_arithmetic.h"
#include "graph/known.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#define TAPS 3
#define RESULTS 2
#define POINTS (RESULTS + TAPS - 1)

/* With fewer, making the sums, or reading the larger weights, costs what the products save. */
#define FEWEST_CHANNELS 48
#define FEWEST_SQUARES 32

/* The axes of a convolution's windows. */
enum {
	BATCH,
	DOWN,
	ACROSS,
	TAP_DOWN,
	TAP_ACROSS,
	CHANNELS,
	WINDOW_RANK
};

struct square {
	struct bz_value *at[POINTS][POINTS];
};

typedef void line_fn(struct bz_builder *b, struct bz_value *const *x, struct bz_value **y);

static void spread_inputs(struct bz_builder *b, struct bz_value *const *x, struct bz_value **y)
{
	y[0] = bz_sub(b, x[0], x[2]);
	y[1] = bz_add(b, x[1], x[2]);
	y[2] = bz_sub(b, x[2], x[1]);
	y[3] = bz_sub(b, x[1], x[3]);
}

static void spread_weights(struct bz_builder *b, struct bz_value *const *x, struct bz_value **y)
{
	struct bz_value *ends = bz_add(b, x[0], x[2]);

	y[0] = x[0];
	y[1] = bz_mul_number(b, bz_add(b, ends, x[1]), 0.5);
	y[2] = bz_mul_number(b, bz_sub(b, ends, x[1]), 0.5);
	y[3] = x[2];
}

static void collect(struct bz_builder *b, struct bz_value *const *x, struct bz_value **y)
{
	y[0] = bz_add(b, bz_add(b, x[0], x[1]), x[2]);
	y[1] = bz_sub(b, bz_sub(b, x[1], x[2]), x[3]);
}

/* Applies @line to the rows of @x, and then to the columns. */
static struct square transform(struct bz_builder *b, line_fn *line, struct square x)
{
	for (int turn = 0; turn < 2; turn++) {
		struct square turned = { 0 };

		for (int i = 0; i < POINTS && x.at[i][0]; i++) {
			struct bz_value *y[POINTS] = { 0 };

			line(b, x.at[i], y);
			for (int j = 0; j < POINTS; j++)
				turned.at[j][i] = y[j];
		}
		x = turned;
	}
	return x;
}

static struct bz_value *stack_points(struct bz_builder *b, struct square x)
{
	struct bz_value *points[POINTS * POINTS];

	for (int i = 0; i < POINTS * POINTS; i++)
		points[i] = x.at[i / POINTS][i % POINTS];
	return bz_compose_stack(b, points, BZ_COUNT_OF(points), 0);
}

/* [points, batch, squares down, squares across, channels] */
static struct bz_value *input_points(struct bz_builder *b, struct bz_value *image,
				     const struct bz_shape *squares)
{
	struct bz_exprs *exprs = &b->graph->exprs;
	const struct bz_expr *zero = bz_expr_int(exprs, 0);
	struct square x;

	for (int axis = DOWN; axis <= ACROSS; axis++)
		image = bz_compose_pad_axis(
			b, image, axis, zero,
			bz_expr_offset(bz_expr_scale(squares->dims[axis], RESULTS), TAPS - 1),
			(union bz_scalar){ 0 });
	for (int i = 0; i < POINTS; i++)
		for (int j = 0; j < POINTS; j++)
			x.at[i][j] = bz_build_slice(
				b, image, squares,
				(const struct bz_expr *[]){ zero, bz_expr_int(exprs, i),
							    bz_expr_int(exprs, j), zero },
				(int64_t[]){ 1, RESULTS, RESULTS, 1 });
	return stack_points(b, transform(b, spread_inputs, x));
}

/* [points, channels, outputs] */
static struct bz_value *weight_points(struct bz_builder *b, struct bz_value *weights,
				      const struct bz_shape *windows)
{
	struct square x = { 0 };

	weights = bz_compose_reshape(
		b, weights,
		&(struct bz_shape){ 4,
				    { windows->dims[TAP_DOWN], windows->dims[TAP_ACROSS],
				      windows->dims[CHANNELS],
				      weights->shape.dims[weights->shape.rank - 1] } });
	for (int i = 0; i < TAPS; i++)
		for (int j = 0; j < TAPS; j++)
			x.at[i][j] = bz_compose_pick(b, bz_compose_pick(b, weights, 0, i), 0, j);
	return stack_points(b, transform(b, spread_weights, x));
}

static struct bz_value *image_of(struct bz_builder *b, struct bz_value *points,
				 const struct bz_shape *windows)
{
	struct bz_value *rows[RESULTS], *image;
	struct square x;

	for (int i = 0; i < POINTS * POINTS; i++)
		x.at[i / POINTS][i % POINTS] = bz_compose_pick(b, points, 0, i);
	x = transform(b, collect, x);
	for (int i = 0; i < RESULTS; i++)
		rows[i] = bz_compose_stack(b, x.at[i], RESULTS, ACROSS + 1);
	image = bz_compose_stack(b, rows, RESULTS, DOWN + 1);
	for (int axis = DOWN; axis <= ACROSS; axis++)
		image = bz_compose_narrow(b, bz_compose_merge_axes(b, image, axis, 2), axis,
					  bz_expr_int(&b->graph->exprs, 0), windows->dims[axis]);
	return image;
}

/* The 3 × 3 windows, a step apart, of which each is a row of @left; or NULL. */
static const struct bz_node *windows_in(const struct bz_value *left)
{
	static const int axes[WINDOW_RANK] = { 0, 1, 2, 1, 2, 3 };
	const struct bz_node *reshape = bz_look_through(left, BZ_OP_RESHAPE);
	const struct bz_node *window =
		reshape ? bz_look_through(bz_operand(reshape, 0), BZ_OP_WINDOW) : NULL;
	const struct bz_shape *shape = window ? &window->results->shape : NULL;

	if (!shape || shape->rank != WINDOW_RANK || bz_operand(window, 0)->shape.rank != 4)
		return NULL;
	for (int i = 0; i < WINDOW_RANK; i++)
		if (window->attributes.axes[i] != axes[i] || window->attributes.steps[i] != 1)
			return NULL;
	if (!bz_expr_is(shape->dims[TAP_DOWN], TAPS) ||
	    !bz_expr_is(shape->dims[TAP_ACROSS], TAPS) ||
	    bz_operand(window, 0)->shape.dims[0] != shape->dims[BATCH] ||
	    bz_operand(window, 0)->shape.dims[3] != shape->dims[CHANNELS])
		return NULL;
	return left->shape.dims[left->shape.rank - 1] ==
			       bz_expr_scale(shape->dims[CHANNELS], (int64_t)TAPS * TAPS) ?
		       window :
		       NULL;
}

static struct bz_value *rewrite(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_node *window =
		node->op == BZ_OP_CONTRACT ? windows_in(bz_operand(node, 0)) : NULL;
	const struct bz_expr *side = bz_expr_int(&b->graph->exprs, RESULTS), *outputs;
	struct bz_value *weights, *inputs;
	const struct bz_shape *windows;
	struct bz_shape squares;

	if (!window || !bz_dtype_is(node->results->dtype, BZ_CLASS_FLOAT))
		return NULL;
	windows = &window->results->shape;
	weights = bz_operand(node, 1);
	outputs = weights->shape.dims[weights->shape.rank - 1];
	squares = (struct bz_shape){ 3,
				     { windows->dims[BATCH],
				       bz_expr_ceil_div(windows->dims[DOWN], side),
				       bz_expr_ceil_div(windows->dims[ACROSS], side) } };
	if (!bz_views_constant(weights) ||
	    bz_shape_elements(side->pool, &weights->shape) !=
		    bz_expr_mul(weights->shape.dims[weights->shape.rank - 2], outputs) ||
	    bz_expr_estimate(windows->dims[CHANNELS]) < FEWEST_CHANNELS ||
	    bz_expr_estimate(outputs) < FEWEST_CHANNELS ||
	    bz_expr_estimate(bz_shape_elements(side->pool, &squares)) < FEWEST_SQUARES)
		return NULL;
	bz_shape_append(&squares, windows->dims[CHANNELS]);
	inputs = input_points(b, bz_operand(window, 0), &squares);
	inputs = bz_build_contract(b, inputs, weight_points(b, weights, windows));
	return bz_compose_reshape(b, image_of(b, inputs, windows), &node->results->shape);
}

bool bz_pass_winograd(struct bz_graph *graph)
{
	return bz_rewrite(graph, rewrite);
}
