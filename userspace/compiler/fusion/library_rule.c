// SPDX-License-Identifier: MIT
/*
 * A library multiplies large matrices several times faster than a generated tile, but takes only
 * strided matrices of one type, and after the product only a bias and a cast.
 */
#include "compiler/fusion/rules.h"

static bool is_large(const struct bz_candidate *c, const struct bz_node *product)
{
	const struct bz_shape *left = &bz_operand(product, 0)->shape;
	const struct bz_expr *results =
		bz_shape_elements(c->group->space.exprs, &product->results->shape);

	return c->setup->target->library_work &&
	       bz_expr_estimate(results) * bz_expr_estimate(left->dims[left->rank - 1]) >=
		       c->setup->target->library_work;
}

static bool widens_half(const struct bz_node *node)
{
	return node && node->op == BZ_OP_CAST && bz_dtype_is_half(bz_operand(node, 0)->dtype);
}

static bool is_bias(const struct bz_read *read, const struct bz_axis *columns)
{
	return bz_made_by(read->value, BZ_OP_BROADCAST) &&
	       bz_shape_elements(columns->extent->pool, &bz_operand(read->value->node, 0)->shape) ==
		       columns->extent;
}

/* Whether the group is no more than cast(product + bias), either step being optional. */
static bool is_plain_epilogue(const struct bz_candidate *c)
{
	const struct bz_read *read = c->reads.items[0];
	const struct bz_axis *columns =
		bz_index_axis(read->access.index[read->access.shape->rank - 1]);
	size_t steps = 0, adds = 0;

	bz_vec_each(at, &c->group->members) {
		const struct bz_member *member = *at;
		enum bz_op op = member->node->op;

		if (member->stored && member->number)
			return false;
		if (op == BZ_OP_RESHAPE || op == BZ_OP_BROADCAST)
			continue;
		if (op == BZ_OP_ADD && !adds &&
		    (is_bias(&member->reads[0], columns) || is_bias(&member->reads[1], columns)))
			adds++;
		else if (op != BZ_OP_CAST || steps ||
			 !bz_dtype_is_half(member->node->results->dtype))
			return false;
		steps++;
	}
	return c->reads.count == 1;
}

static bool swaps_last_axes(const struct bz_node *node)
{
	int rank = node->results->shape.rank;

	for (int axis = 0; axis < rank - 2; axis++)
		if (node->attributes.axes[axis] != axis)
			return false;
	return true;
}

static bool fits_operand(const struct bz_node *node, const struct bz_read *read,
			 const struct bz_node *product)
{
	const struct bz_node *reader = read->reader->node;
	const struct bz_node *left = bz_operand(product, 0)->node,
			     *right = bz_operand(product, 1)->node;

	if (node->op == BZ_OP_CAST)
		return reader == product && widens_half(left) && widens_half(right) &&
		       bz_operand(left, 0)->dtype == bz_operand(right, 0)->dtype;
	if (node->op == BZ_OP_TRANSPOSE)
		return (reader == product || reader->op == BZ_OP_CAST) && swaps_last_axes(node);
	return node->op == BZ_OP_RESHAPE;
}

const char *bz_fits_library(const struct bz_candidate *c)
{
	const struct bz_node *product = c->group->product;
	enum bz_op op = c->node->op;

	if (op == BZ_OP_CONTRACT && is_large(c, c->node) && !is_plain_epilogue(c))
		return "the library's matrix product can add only a bias";
	if (!product || !is_large(c, product))
		return NULL;
	if (bz_is_view(c->node) && c->setup->attending && c->setup->attending[product->results->id])
		return NULL;
	bz_vec_each(read, &c->distinct) {
		if ((*read)->stage != BZ_STAGE_BODY && !fits_operand(c->node, *read, product))
			return "the library's matrix product reads only plain matrices";
		if ((*read)->stage == BZ_STAGE_BODY && op != BZ_OP_BROADCAST && op != BZ_OP_RESHAPE)
			return "the library's matrix product reads its bias from memory";
	}
	return NULL;
}
