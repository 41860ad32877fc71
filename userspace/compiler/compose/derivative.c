// SPDX-License-Identifier: MIT
/* Where a function has a kink, these give what PyTorch gives. */
#include "compiler/compose/derivative.h"

#include <math.h>

#include "compiler/compose/block_matmul.h"
#include "compiler/compose/index.h"
#include "compiler/compose/update.h"
#include "compiler/compose/window.h"

/* It describes one vector-Jacobian product: x is the operand, y the result and g its gradient. */
struct vjp {
	struct bz_builder *b;
	const struct bz_node *node;
	size_t operand;
	const bool *varies;
	struct bz_value *x, *y, *g;
};

static struct bz_value *op(const struct vjp *w, enum bz_op operation, struct bz_value *a,
			   struct bz_value *b)
{
	return b ? bz_build_binary(w->b, operation, a, b) : bz_build_unary(w->b, operation, a);
}

static struct bz_value *with(const struct vjp *w, enum bz_op operation, struct bz_value *a,
			     double b)
{
	return bz_compose_with(w->b, operation, a, b);
}

static struct bz_value *times(const struct vjp *w, struct bz_value *slope)
{
	return op(w, BZ_OP_MUL, w->g, slope);
}

static struct bz_value *only_where(const struct vjp *w, struct bz_value *condition,
				   struct bz_value *value)
{
	return bz_build_select(w->b, condition, value, bz_compose_like(w->b, value, 0));
}

static struct bz_value *other(const struct vjp *w)
{
	return bz_operand(w->node, !w->operand);
}

static struct bz_value *of_one_operand(const struct vjp *w)
{
	switch (w->node->op) {
	case BZ_OP_NEG:
		return op(w, BZ_OP_NEG, w->g, NULL);
	case BZ_OP_ABS:
		return bz_build_select(w->b, with(w, BZ_OP_LT, w->x, 0),
				       op(w, BZ_OP_NEG, w->g, NULL),
				       only_where(w, with(w, BZ_OP_NE, w->x, 0), w->g));
	case BZ_OP_SQRT:
		return op(w, BZ_OP_DIV, w->g, with(w, BZ_OP_MUL, w->y, 2));
	case BZ_OP_EXP:
		return times(w, w->y);
	case BZ_OP_LOG:
		return op(w, BZ_OP_DIV, w->g, w->x);
	case BZ_OP_TANH:
		return op(w, BZ_OP_SUB, w->g, times(w, op(w, BZ_OP_MUL, w->y, w->y)));
	case BZ_OP_ERF:
		return times(w, with(w, BZ_OP_MUL,
				     op(w, BZ_OP_EXP,
					op(w, BZ_OP_NEG, op(w, BZ_OP_MUL, w->x, w->x), NULL), NULL),
				     M_2_SQRTPI));
	case BZ_OP_SIN:
		return times(w, op(w, BZ_OP_COS, w->x, NULL));
	case BZ_OP_COS:
		return op(w, BZ_OP_NEG, times(w, op(w, BZ_OP_SIN, w->x, NULL)), NULL);
	case BZ_OP_COPY:
	case BZ_OP_CAST:
		return bz_compose_cast(w->b, w->g, w->x->dtype);
	default:
		return NULL; /* Step functions and bitwise operations have no gradient. */
	}
}

static struct bz_value *of_power(const struct vjp *w)
{
	struct bz_value *base = bz_operand(w->node, 0), *exponent = bz_operand(w->node, 1), *slope;

	if (w->operand) {
		slope = op(w, BZ_OP_MUL, w->y, op(w, BZ_OP_LOG, base, NULL));
		return times(w, only_where(w,
					   op(w, BZ_OP_OR, with(w, BZ_OP_NE, base, 0),
					      with(w, BZ_OP_LT, exponent, 0)),
					   slope));
	}
	slope = op(w, BZ_OP_MUL, exponent, op(w, BZ_OP_POW, base, with(w, BZ_OP_SUB, exponent, 1)));
	return only_where(w, with(w, BZ_OP_NE, exponent, 0), times(w, slope));
}

/* Equal operands share the gradient; but a tie with a constant passes none, as in ReLU. */
static struct bz_value *of_extreme(const struct vjp *w)
{
	struct bz_value *wins = w->node->op == BZ_OP_MAX ? op(w, BZ_OP_LT, other(w), w->x) :
							   op(w, BZ_OP_LT, w->x, other(w));

	if (!w->varies[!w->operand])
		return only_where(w, wins, w->g);
	return bz_build_select(w->b, op(w, BZ_OP_EQ, w->x, other(w)), with(w, BZ_OP_MUL, w->g, 0.5),
			       only_where(w, wins, w->g));
}

static struct bz_value *of_two_operands(const struct vjp *w)
{
	struct bz_value *quotient = w->y;

	switch (w->node->op) {
	case BZ_OP_ADD:
		return w->g;
	case BZ_OP_SUB:
		return w->operand ? op(w, BZ_OP_NEG, w->g, NULL) : w->g;
	case BZ_OP_MUL:
		return times(w, other(w));
	case BZ_OP_DIV:
		if (!w->operand)
			return op(w, BZ_OP_DIV, w->g, other(w));
		return op(w, BZ_OP_NEG, op(w, BZ_OP_DIV, times(w, quotient), w->x), NULL);
	case BZ_OP_REM:
		if (!w->operand)
			return w->g;
		quotient = op(w, BZ_OP_DIV, op(w, BZ_OP_SUB, w->y, other(w)), w->x);
		return times(w, op(w, BZ_OP_ROUND, quotient, NULL));
	case BZ_OP_POW:
		return of_power(w);
	default:
		return of_extreme(w);
	}
}

static struct bz_value *of_elementwise(const struct vjp *w)
{
	struct bz_value *zero;

	if (w->node->op != BZ_OP_SELECT)
		return w->node->operand_count == 1 ? of_one_operand(w) : of_two_operands(w);
	zero = bz_compose_like(w->b, w->g, 0);
	return bz_build_select(w->b, bz_operand(w->node, 0), w->operand == 1 ? w->g : zero,
			       w->operand == 1 ? zero : w->g);
}

static struct bz_value *of_broadcast(const struct vjp *w)
{
	uint32_t grown = (1u << w->y->shape.rank) - 1;

	for (int i = 0; i < w->x->shape.rank; i++)
		if (w->x->shape.dims[i] == w->y->shape.dims[w->node->attributes.axes[i]])
			grown &= ~(1u << w->node->attributes.axes[i]);
	return bz_compose_reshape(w->b, bz_build_reduce(w->b, BZ_OP_ADD, w->g, grown),
				  &w->x->shape);
}

/* Pads or cuts @value to @shape, after moving it by @starts times @sign, or not at all. */
static struct bz_value *shift(const struct vjp *w, struct bz_value *value,
			      const struct bz_shape *shape, const struct bz_expr *const *starts,
			      int sign)
{
	const struct bz_expr *moved[BRAZE_MAX_RANK];

	for (int axis = 0; axis < shape->rank; axis++)
		moved[axis] = starts ? bz_expr_scale(starts[axis], sign) :
				       bz_expr_int(&w->b->graph->exprs, 0);
	return bz_build_pad(w->b, value,
			    bz_compose_splat(w->b, value->dtype, &(struct bz_shape){ 0 },
					     (union bz_scalar){ 0 }),
			    shape, moved);
}

/* Each axis is summed in the runs in which the operand has size 1 there, and kept in the others. */
static struct bz_value *of_dynamic_broadcast(const struct vjp *w)
{
	struct bz_value *g = w->g;

	for (int axis = 0; axis < g->shape.rank; axis++) {
		struct bz_shape shape = g->shape;
		struct bz_value *is_one;

		if (shape.dims[axis] == w->x->shape.dims[axis])
			continue;
		shape.dims[axis] = w->x->shape.dims[axis];
		is_one =
			bz_compose_with(w->b, BZ_OP_EQ, bz_compose_size(w->b, shape.dims[axis]), 1);
		g = bz_compose_select(w->b, is_one,
				      bz_compose_reduce(w->b, BZ_OP_ADD, g, 1u << axis, true),
				      shift(w, g, &shape, NULL, 0));
	}
	return g;
}

static struct bz_value *of_pad(const struct vjp *w)
{
	const struct bz_expr *const *starts = w->node->attributes.starts;
	struct bz_value *inside;

	if (!w->operand)
		return shift(w, w->g, &w->x->shape, starts, -1);
	inside = bz_compose_splat(w->b, BRAZE_BOOL, &other(w)->shape,
				  (union bz_scalar){ .natural = 1 });
	inside = shift(w, inside, &w->y->shape, starts, 1);
	return bz_build_reduce(w->b, BZ_OP_ADD, only_where(w, op(w, BZ_OP_NOT, inside, NULL), w->g),
			       (1u << w->y->shape.rank) - 1);
}

static struct bz_value *of_concat(const struct vjp *w)
{
	const struct bz_expr *start = bz_expr_int(&w->b->graph->exprs, 0);
	int axis = w->node->attributes.axis;

	for (size_t i = 0; i < w->operand; i++)
		start = bz_expr_add(start, bz_operand(w->node, i)->shape.dims[axis]);
	return bz_compose_narrow(w->b, w->g, axis, start, w->x->shape.dims[axis]);
}

/* Builds a gather or scatter with the node's own indices, after the operands in @leading. */
static struct bz_value *index_alike(const struct vjp *w, enum bz_op operation, enum bz_op combiner,
				    struct bz_value *const *leading, const struct bz_shape *shape)
{
	struct bz_value *operands[2 + BRAZE_MAX_RANK];
	struct bz_attributes attributes = w->node->attributes;
	size_t count = 0;

	for (; count < bz_first_index(operation); count++)
		operands[count] = leading[count];
	for (size_t i = bz_first_index(w->node->op); i < w->node->operand_count; i++)
		operands[count++] = bz_operand(w->node, i);
	attributes.combiner = combiner;
	return bz_build(w->b, operation, operands, count, &attributes, w->g->dtype, shape);
}

/* A gather may stop short along an axis that it follows, and a scatter may not. */
static struct bz_value *of_gather(const struct vjp *w)
{
	struct bz_shape reached = w->x->shape;
	struct bz_value *zeros;

	for (int i = 0; i < reached.rank; i++)
		if (w->node->attributes.axes[i] != BZ_INDEXED)
			reached.dims[i] = w->y->shape.dims[w->node->attributes.axes[i]];
	zeros = bz_compose_splat(w->b, w->g->dtype, &reached, (union bz_scalar){ 0 });
	return shift(w,
		     index_alike(w, BZ_OP_SCATTER, BZ_OP_ADD, (struct bz_value *[]){ zeros, w->g },
				 &reached),
		     &w->x->shape, NULL, 0);
}

static struct bz_value *of_index_map(const struct vjp *w)
{
	switch (w->node->op) {
	case BZ_OP_BROADCAST:
		return of_broadcast(w);
	case BZ_OP_DYNAMIC_BROADCAST:
		return of_dynamic_broadcast(w);
	case BZ_OP_RESHAPE:
		return bz_build_reshape(w->b, w->g, &w->x->shape);
	case BZ_OP_TRANSPOSE:
		return bz_compose_untranspose(w->b, w->g, w->node->attributes.axes);
	case BZ_OP_SLICE:
		return bz_compose_unslice(w->b, w->g, &w->x->shape, &w->node->attributes);
	case BZ_OP_WINDOW:
		return bz_compose_unwindow(w->b, w->g, w->node);
	case BZ_OP_PAD:
		return of_pad(w);
	case BZ_OP_CONCAT:
		return of_concat(w);
	default:
		return of_gather(w);
	}
}

static struct bz_value *spread(const struct vjp *w, struct bz_value *reduced)
{
	return bz_compose_spread(w->b, reduced, &w->x->shape, w->node->attributes.reduced);
}

static struct bz_value *fold_rows(const struct vjp *w, enum bz_op combiner, struct bz_value *x)
{
	return spread(w, bz_build_reduce(w->b, combiner, x, w->node->attributes.reduced));
}

/* The gradient is the product of the other elements, computed with no division by zero. */
static struct bz_value *of_product(const struct vjp *w)
{
	struct bz_value *is_zero = with(w, BZ_OP_EQ, w->x, 0);
	struct bz_value *factors =
		bz_build_select(w->b, is_zero, bz_compose_like(w->b, w->x, 1), w->x);
	struct bz_value *own_zeros = bz_build_cast(w->b, is_zero, BRAZE_INT64);
	struct bz_value *others = op(w, BZ_OP_DIV, fold_rows(w, BZ_OP_MUL, factors), factors);

	return op(w, BZ_OP_MUL, spread(w, w->g),
		  only_where(w, op(w, BZ_OP_EQ, fold_rows(w, BZ_OP_ADD, own_zeros), own_zeros),
			     others));
}

static struct bz_value *of_reduction(const struct vjp *w)
{
	struct bz_value *attains, *count;

	if (w->node->attributes.combiner == BZ_OP_ADD)
		return spread(w, w->g);
	if (w->node->attributes.combiner == BZ_OP_MUL)
		return of_product(w);
	attains = op(w, BZ_OP_EQ, w->x, spread(w, w->y));
	count = bz_build_reduce(w->b, BZ_OP_ADD, bz_build_cast(w->b, attains, w->x->dtype),
				w->node->attributes.reduced);
	return only_where(w, attains, spread(w, op(w, BZ_OP_DIV, w->g, count)));
}

/* Reshapes [batch…, rows…, n] to [batch…, all rows, n]. */
static struct bz_value *merge_rows(const struct vjp *w, struct bz_value *x, int batch)
{
	struct bz_shape shape = x->shape;
	const struct bz_expr *rows = bz_expr_int(&w->b->graph->exprs, 1);

	for (int axis = batch; axis < x->shape.rank - 1; axis++)
		rows = bz_expr_mul(rows, x->shape.dims[axis]);
	shape.rank = batch;
	bz_shape_append(&shape, rows);
	bz_shape_append(&shape, x->shape.dims[x->shape.rank - 1]);
	return bz_compose_reshape(w->b, x, &shape);
}

static struct bz_value *of_contraction(const struct vjp *w)
{
	int batch = bz_operand(w->node, 1)->shape.rank - 2;

	if (bz_op_contracts_blocks(w->node->op))
		return bz_block_contract_derivative(w->b, w->node, w->operand, w->g);
	if (!w->operand)
		return bz_build_contract(w->b, w->g, bz_compose_transpose_matrix(w->b, other(w)));
	return bz_build_contract(w->b,
				 bz_compose_transpose_matrix(w->b, merge_rows(w, other(w), batch)),
				 merge_rows(w, w->g, batch));
}

static struct bz_value *of_serial(const struct vjp *w)
{
	struct bz_value *updates;

	if (w->node->op == BZ_OP_SCAN)
		return bz_compose_cumulative(w->b, BZ_OP_ADD, w->g, w->node->attributes.axis, false,
					     true);
	if (w->operand)
		return index_alike(w, BZ_OP_GATHER, 0, &w->g, &w->x->shape);
	if (w->node->attributes.combiner == BZ_OP_ADD)
		return w->g;
	updates = bz_compose_like(w->b, bz_operand(w->node, 1), 0);
	return index_alike(w, BZ_OP_SCATTER, BZ_OP_COPY, (struct bz_value *[]){ w->g, updates },
			   &w->x->shape);
}

static struct bz_value *(*const by_kind[])(const struct vjp *w) = {
	[BZ_KIND_ELEMENTWISE] = of_elementwise, [BZ_KIND_INDEX_MAP] = of_index_map,
	[BZ_KIND_REDUCTION] = of_reduction,	[BZ_KIND_CONTRACTION] = of_contraction,
	[BZ_KIND_SERIAL] = of_serial,
};

bool bz_is_differentiable(const struct bz_node *node)
{
	enum bz_op_kind kind = bz_ops[node->op].kind;
	enum bz_op combiner = node->attributes.combiner;

	if (kind == BZ_KIND_SERIAL && combiner != BZ_OP_ADD && combiner != BZ_OP_COPY)
		return false;
	return kind < BZ_COUNT_OF(by_kind) && by_kind[kind] &&
	       bz_dtype_is(node->results->dtype, BZ_CLASS_FLOAT);
}

struct bz_value *bz_derivative(struct bz_builder *b, const struct bz_node *node, size_t operand,
			       struct bz_value *gradient, const bool *varies)
{
	return by_kind[bz_ops[node->op].kind](&(struct vjp){
		b, node, operand, varies, bz_operand(node, operand), node->results, gradient });
}
