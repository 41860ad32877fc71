// SPDX-License-Identifier: MIT
/*
 * Turns the contractions that a register tile does not suit into a sum of products, which fuses
 * like any other reduction:
 *
 *	contract(x[m, k], y[k, n])	->	reduce(add, mul(x[m, k, *], y[*, k, n]), axis 1)
 *
 * These are the ones on integers, those with one column, and those with one row whose right
 * operand would have to be packed on every run only to be read once. A target that
 * packs nothing has all those with one row expanded.
 */
#include "graph/compose.h"
#include "graph/known.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

static bool has_rows(const struct bz_value *x, const struct bz_value *y)
{
	for (int row = y->shape.rank - 2; row < x->shape.rank - 1; row++)
		if (!bz_expr_is(x->shape.dims[row], 1))
			return true;
	return false;
}

static bool suits_tile(const struct bz_value *x, const struct bz_value *y)
{
	if ((x->dtype != BRAZE_FLOAT32 && x->dtype != BRAZE_FLOAT64) ||
	    bz_expr_is(y->shape.dims[y->shape.rank - 1], 1))
		return false;
	return has_rows(x, y) || bz_views_constant(y);
}

static struct bz_value *sum_of_products(struct bz_builder *b, struct bz_value *x,
					struct bz_value *y)
{
	int batch = y->shape.rank - 2, depth = x->shape.rank - 1;
	struct bz_shape space = x->shape;

	bz_shape_append(&space, y->shape.dims[batch + 1]);

	x = bz_compose_spread(b, x, &space, 1u << (depth + 1));
	y = bz_compose_spread(b, y, &space, (1u << depth) - (1u << batch));
	return bz_build_reduce(b, BZ_OP_ADD, bz_build_binary(b, BZ_OP_MUL, x, y), 1u << depth);
}

static struct bz_value *expand(struct bz_builder *b, const struct bz_node *node)
{
	if (node->op != BZ_OP_CONTRACT || suits_tile(bz_operand(node, 0), bz_operand(node, 1)))
		return NULL;
	return sum_of_products(b, bz_operand(node, 0), bz_operand(node, 1));
}

static struct bz_value *expand_single_row(struct bz_builder *b, const struct bz_node *node)
{
	if (node->op != BZ_OP_CONTRACT || has_rows(bz_operand(node, 0), bz_operand(node, 1)))
		return NULL;
	return sum_of_products(b, bz_operand(node, 0), bz_operand(node, 1));
}

bool bz_pass_expand_contract(struct bz_graph *graph)
{
	return bz_rewrite(graph, expand);
}

bool bz_pass_expand_single_rows(struct bz_graph *graph)
{
	return bz_rewrite(graph, expand_single_row);
}
