// SPDX-License-Identifier: MIT
/* The level `basic`: groups of additions, subtractions, products and new axes of size 1. */
#include "compiler/fusion/rules.h"

static bool only_adds_axes(const struct bz_node *reshape)
{
	const struct bz_shape *from = &bz_operand(reshape, 0)->shape,
			      *to = &reshape->results->shape;
	int kept = 0;

	for (int axis = 0; axis < to->rank; axis++) {
		if (kept < from->rank && to->dims[axis] == from->dims[kept])
			kept++;
		else if (!bz_expr_is(to->dims[axis], 1))
			return false;
	}
	return kept == from->rank;
}

/* Kernel selection inserts casts, so they wait for the round after it. */
static bool is_basic(const struct bz_fusion_setup *setup, const struct bz_node *node)
{
	if (node->op == BZ_OP_CAST)
		return !setup->before_selection;
	if (node->op == BZ_OP_RESHAPE)
		return only_adds_axes(node);
	return node->op == BZ_OP_ADD || node->op == BZ_OP_SUB || node->op == BZ_OP_MUL;
}

/* Addressing is let into any group, but nothing follows it in unless it is basic itself. */
static bool leads_to_root(const struct bz_candidate *c, const struct bz_member *member)
{
	for (; member->reader; member = member->reader)
		if (!is_basic(c->setup, member->node))
			return false;
	return is_basic(c->setup, member->node);
}

const char *bz_fits_basic(const struct bz_candidate *c)
{
	if (bz_is_addressing(c))
		return NULL;
	if (!is_basic(c->setup, c->node))
		return c->node->op == BZ_OP_CAST ? "casts fuse only after kernel selection" :
						   "it is no basic operation";
	bz_vec_each(read, &c->reads)
		if (!leads_to_root(c, (*read)->reader))
			return "its reader is no basic operation";
	return c->distinct.count > 1 ? "the group reads it at several places" : NULL;
}
