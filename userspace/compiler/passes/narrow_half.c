// SPDX-License-Identifier: MIT
/*
 * The inverse of promote_half, for the arithmetic that a target does in 16 bits. Front ends spell
 * out the widening, and the first round of fusion takes in no casts, so this goes before it:
 *
 *	cast(add(cast(x, float32), cast(y, float32)), float16)	->	add(x, y)
 */
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

#define MOST_VIEWS 4

static bool is_view(const struct bz_node *node)
{
	return node && !node->after.count && node->operand_count == 1 &&
	       bz_ops[node->op].kind == BZ_KIND_INDEX_MAP;
}

/* Returns whether @x is a widened value of type @half, or a view of one. */
static bool is_widened(const struct bz_value *x, enum braze_dtype half)
{
	for (int i = 0; i < MOST_VIEWS && is_view(x->node); i++)
		x = bz_operand(x->node, 0);
	return bz_look_through(x, BZ_OP_CAST) && bz_operand(x->node, 0)->dtype == half;
}

static struct bz_value *before_widening(struct bz_builder *b, const struct bz_value *x)
{
	const struct bz_node *node = x->node;
	struct bz_value *half;

	if (node->op == BZ_OP_CAST)
		return bz_operand(node, 0);
	half = before_widening(b, bz_operand(node, 0));
	return bz_build(b, node->op, &half, 1, &node->attributes, half->dtype, &x->shape);
}

static struct bz_value *narrow(struct bz_builder *b, const struct bz_node *cast, const void *target)
{
	enum braze_dtype half = cast->results->dtype;
	const struct bz_value *wide = cast->op == BZ_OP_CAST ? bz_operand(cast, 0) : NULL;
	const struct bz_node *node = wide ? wide->node : NULL;
	struct bz_value *x;

	if (!node || wide->dtype != BRAZE_FLOAT32 || wide->uses->next || node->after.count ||
	    !bz_target_computes_in_half(target, node->op, half) ||
	    !is_widened(bz_operand(node, 0), half) || !is_widened(bz_operand(node, 1), half))
		return NULL;
	b->origin = node->origin;
	x = before_widening(b, bz_operand(node, 0));
	return bz_build_binary(b, node->op, x, before_widening(b, bz_operand(node, 1)));
}

bool bz_pass_narrow_half(struct bz_graph *graph, const struct bz_target *target)
{
	return bz_rewrite_with(graph, narrow, target);
}
