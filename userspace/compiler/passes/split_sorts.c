// SPDX-License-Identifier: MIT
/*
 * Makes a tournament of the TopK of a long line. Its parts are sorted side by side, and only their
 * first k go on to the next round:
 *
 *	slice(argsort(x), k)	->	slice(argsort(the first k of each part of x), k)
 *
 * The winners keep their parts' order, so equal keys still come out by position.
 */
#include "compiler/compose/index.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

#define PART 1024

/* With more winners, a round would not shorten the line enough. */
#define MOST_WINNERS (PART / 4)

/* Returns k if @slice takes the first k of each line that @sort gives, and otherwise zero. */
static int64_t count_winners(const struct bz_node *slice, const struct bz_node *sort)
{
	const struct bz_shape *shape = &slice->results->shape;
	int64_t winners;

	for (int axis = 0; axis < shape->rank; axis++)
		if (!bz_expr_is(slice->attributes.starts[axis], 0) ||
		    slice->attributes.steps[axis] != 1 ||
		    (axis != sort->attributes.axis &&
		     shape->dims[axis] != sort->results->shape.dims[axis]))
			return 0;
	return bz_expr_constant(shape->dims[sort->attributes.axis], &winners) &&
			       winners <= MOST_WINNERS ?
		       winners :
		       0;
}

/* The padding has the highest key and comes last, so it wins only against other padding. */
static struct bz_value *in_parts(struct bz_builder *b, struct bz_value *x, int axis, int64_t parts)
{
	struct bz_exprs *exprs = &b->graph->exprs;

	x = bz_compose_pad_axis(b, x, axis, bz_expr_int(exprs, 0), bz_expr_int(exprs, parts * PART),
				bz_scalar_identity(BZ_OP_MIN, x->dtype));
	return bz_compose_split_axis(b, x, axis, bz_expr_int(exprs, parts),
				     bz_expr_int(exprs, PART));
}

static struct bz_value *first_in_order(struct bz_builder *b, struct bz_value *keys, int axis,
				       int64_t winners)
{
	struct bz_exprs *exprs = &b->graph->exprs;

	return bz_compose_narrow(b, bz_build_argsort(b, keys, axis), axis, bz_expr_int(exprs, 0),
				 bz_expr_int(exprs, winners));
}

static struct bz_value *split(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_node *sort = node->op == BZ_OP_SLICE ?
					     bz_look_through(bz_operand(node, 0), BZ_OP_ARGSORT) :
					     NULL;
	int64_t winners = sort && !sort->results->uses->next ? count_winners(node, sort) : 0,
		length;
	struct bz_value *keys, *positions, *order;
	int axis;

	if (!winners)
		return NULL;
	axis = sort->attributes.axis;
	keys = bz_operand(sort, 0);
	if (keys->shape.rank == BRAZE_MAX_RANK ||
	    !bz_expr_constant(keys->shape.dims[axis], &length) || length <= 2 * (int64_t)PART)
		return NULL;
	positions = bz_build_iota(b, &keys->shape, axis);
	while (length > 2 * (int64_t)PART) {
		int64_t parts = (length + PART - 1) / PART;

		keys = in_parts(b, keys, axis, parts);
		order = first_in_order(b, keys, axis + 1, winners);
		keys = bz_compose_merge_axes(b, bz_compose_take_along(b, keys, order, axis + 1),
					     axis, 2);
		positions = bz_compose_take_along(b, in_parts(b, positions, axis, parts), order,
						  axis + 1);
		positions = bz_compose_merge_axes(b, positions, axis, 2);
		length = parts * winners;
	}
	return bz_compose_take_along(b, positions, first_in_order(b, keys, axis, winners), axis);
}

bool bz_pass_split_sorts(struct bz_graph *graph)
{
	return bz_rewrite(graph, split);
}
