// SPDX-License-Identifier: MIT
/*
 * Local rewrites that hold for NaN, infinities and both zeros. So x * 1 is x, but x * 0 is not 0,
 * and a float x + 0 is not x either, since -0 + 0 is 0.
 */
#include <math.h>

#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"
#include "compiler/ir/broadcast.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* Whether @value is an integer zero, or the float zero of this sign. */
static bool is_zero(const struct bz_value *value, bool negative)
{
	if (!bz_splat_is(value, 0))
		return false;
	return !bz_dtype_is(value->dtype, BZ_CLASS_FLOAT) ||
	       !signbit(bz_scalar_load(value->dtype, bz_splat_element(value), 0).real) == !negative;
}

static struct bz_value *simplify_arithmetic(const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0), *y = bz_operand(node, 1);

	switch (node->op) {
	case BZ_OP_ADD:
		return is_zero(y, true) ? x : is_zero(x, true) ? y : NULL;
	case BZ_OP_SUB:
		return is_zero(y, false) ? x : NULL;
	case BZ_OP_MUL:
		return bz_splat_is(y, 1) ? x : bz_splat_is(x, 1) ? y : NULL;
	default:
		return bz_splat_is(y, 1) ? x : NULL;
	}
}

static struct bz_value *simplify_pow(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0), *exponent = bz_operand(node, 1), *wide, *square;

	if (bz_splat_is(exponent, 1))
		return x;
	if (bz_splat_is(exponent, -1))
		return bz_build_binary(b, BZ_OP_DIV, bz_compose_like(b, x, 1), x);
	if (bz_splat_is(exponent, 2))
		return bz_build_binary(b, BZ_OP_MUL, x, x);
	if (!bz_splat_is(exponent, 3))
		return NULL;
	wide = bz_compose_widen(b, x);
	square = bz_build_binary(b, BZ_OP_MUL, wide, wide);
	return bz_compose_cast(b, bz_build_binary(b, BZ_OP_MUL, square, wide), x->dtype);
}

static struct bz_value *simplify_select(const struct bz_node *node)
{
	struct bz_value *condition = bz_operand(node, 0);

	if (bz_splat_is(condition, 1) || bz_operand(node, 1) == bz_operand(node, 2))
		return bz_operand(node, 1);
	return bz_splat_is(condition, 0) ? bz_operand(node, 2) : NULL;
}

/* Whether a cast from @narrow to @wide and back always gives the same value. */
static bool round_trips(enum braze_dtype narrow, enum braze_dtype wide)
{
	if (narrow == BRAZE_BOOL)
		return true;
	return bz_dtype_is(narrow, BZ_CLASS_FLOAT) == bz_dtype_is(wide, BZ_CLASS_FLOAT) &&
	       bz_dtypes[narrow].size < bz_dtypes[wide].size;
}

static struct bz_value *simplify_cast(const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0);
	const struct bz_node *inner = bz_look_through(x, BZ_OP_CAST);
	enum braze_dtype dtype = node->results->dtype;

	if (x->dtype == dtype)
		return x;
	if (inner && bz_operand(inner, 0)->dtype == dtype && round_trips(dtype, x->dtype))
		return bz_operand(inner, 0);
	return NULL;
}

static struct bz_value *simplify_reshape(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0);
	const struct bz_node *inner = bz_look_through(x, BZ_OP_RESHAPE);

	if (bz_shape_equal(&x->shape, &node->results->shape))
		return x;
	return inner ? bz_compose_reshape(b, bz_operand(inner, 0), &node->results->shape) : NULL;
}

static bool moves_elements(const struct bz_node *transpose)
{
	const struct bz_shape *shape = &transpose->results->shape;

	for (int i = 0, previous = -1; i < shape->rank; i++) {
		if (bz_expr_is(shape->dims[i], 1))
			continue;
		if (transpose->attributes.axes[i] < previous)
			return true;
		previous = transpose->attributes.axes[i];
	}
	return false;
}

static struct bz_value *reorder_window(struct bz_builder *b, const struct bz_node *window,
				       const struct bz_node *transpose)
{
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 };

	for (int i = 0; i < window->results->shape.rank; i++) {
		axes[i] = window->attributes.axes[transpose->attributes.axes[i]];
		steps[i] = window->attributes.steps[transpose->attributes.axes[i]];
	}
	return bz_build_window(b, bz_operand(window, 0), &transpose->results->shape, axes, steps);
}

/* NULL unless the axes that are not stretched keep their order. */
static struct bz_value *reorder_broadcast(struct bz_builder *b, const struct bz_node *broadcast,
					  const struct bz_node *transpose)
{
	const struct bz_shape *shape = &transpose->results->shape;
	struct bz_value *x = bz_operand(broadcast, 0);
	int axes[BRAZE_MAX_RANK] = { 0 }, to = 0;
	struct bz_shape squeezed = { 0 };

	for (int i = 0; i < x->shape.rank; i++) {
		if (bz_expr_is(x->shape.dims[i], 1))
			continue;
		while (to < shape->rank &&
		       transpose->attributes.axes[to] != broadcast->attributes.axes[i])
			to++;
		if (to == shape->rank)
			return NULL;
		axes[squeezed.rank] = to;
		bz_shape_append(&squeezed, x->shape.dims[i]);
	}
	return bz_build_broadcast(b, bz_compose_reshape(b, x, &squeezed), shape, axes);
}

static struct bz_value *simplify_transpose(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0);

	if (bz_look_through(x, BZ_OP_TRANSPOSE))
		return bz_compose_transpose(b, x, node->attributes.axes);
	if (bz_look_through(x, BZ_OP_WINDOW))
		return reorder_window(b, x->node, node);
	if (!moves_elements(node))
		return bz_compose_reshape(b, x, &node->results->shape);
	return bz_look_through(x, BZ_OP_BROADCAST) ? reorder_broadcast(b, x->node, node) : NULL;
}

static struct bz_value *simplify_broadcast(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0);
	const struct bz_node *inner = bz_look_through(x, BZ_OP_BROADCAST);
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (bz_shape_equal(&x->shape, &node->results->shape))
		return x;
	if (!inner)
		return NULL;
	x = bz_operand(inner, 0);
	for (int i = 0; i < x->shape.rank; i++)
		axes[i] = node->attributes.axes[inner->attributes.axes[i]];
	return bz_build_broadcast(b, x, &node->results->shape, axes);
}

/* A slice or pad that keeps the shape may still reverse or shift. */
static struct bz_value *simplify_window(const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, 0);

	for (int i = 0; i < x->shape.rank; i++)
		if (!bz_expr_is(node->attributes.starts[i], 0) ||
		    (node->op == BZ_OP_SLICE && node->attributes.steps[i] != 1))
			return NULL;
	return bz_shape_equal(&x->shape, &node->results->shape) ? x : NULL;
}

static struct bz_value *simplify(struct bz_builder *b, const struct bz_node *node)
{
	switch (node->op) {
	case BZ_OP_COPY:
	case BZ_OP_CONCAT:
		return node->operand_count == 1 ? bz_operand(node, 0) : NULL;
	case BZ_OP_CAST:
		return simplify_cast(node);
	case BZ_OP_ADD:
	case BZ_OP_SUB:
	case BZ_OP_MUL:
	case BZ_OP_DIV:
		return simplify_arithmetic(node);
	case BZ_OP_MIN:
	case BZ_OP_MAX:
	case BZ_OP_AND:
	case BZ_OP_OR:
		return bz_operand(node, 0) == bz_operand(node, 1) ? bz_operand(node, 0) : NULL;
	case BZ_OP_POW:
		return simplify_pow(b, node);
	case BZ_OP_SELECT:
		return simplify_select(node);
	case BZ_OP_BROADCAST:
		return simplify_broadcast(b, node);
	case BZ_OP_DYNAMIC_BROADCAST:
		return bz_make_broadcast_static(b, node);
	case BZ_OP_RESHAPE:
		return simplify_reshape(b, node);
	case BZ_OP_TRANSPOSE:
		return simplify_transpose(b, node);
	case BZ_OP_SLICE:
	case BZ_OP_PAD:
		return simplify_window(node);
	default:
		return NULL;
	}
}

bool bz_simplify_block(struct bz_graph *graph, struct bz_block *block)
{
	return bz_rewrite_block(graph, block, simplify);
}

bool bz_pass_simplify(struct bz_graph *graph)
{
	return bz_rewrite(graph, simplify);
}
