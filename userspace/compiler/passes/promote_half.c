// SPDX-License-Identifier: MIT
/*
 * Spells out that arithmetic on float16 and bfloat16 is float32 arithmetic, rounded once:
 *
 *	add(x, y)	->	cast(add(cast(x, float32), cast(y, float32)), float16)
 *	cast(x, int8)	->	cast(cast(x, float32), int8)
 *
 * The groups that a target computes in 16 bits are left as they are, with the same results.
 */
#include "compiler/compose/compose.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

static struct bz_value *promote_cast(struct bz_builder *b, struct bz_value *x, enum braze_dtype to)
{
	if ((!bz_dtype_is_half(x->dtype) && !bz_dtype_is_half(to)) || x->dtype == BRAZE_FLOAT32 ||
	    to == BRAZE_FLOAT32)
		return NULL;
	return bz_build_cast(b, bz_build_cast(b, x, BRAZE_FLOAT32), to);
}

static struct bz_value *promote(struct bz_builder *b, const struct bz_node *node,
				const void *context)
{
	const struct bz_value *result = node->results;
	const bool *stays_half = context;
	struct bz_value **operands;

	if (node->op == BZ_OP_CAST)
		return promote_cast(b, bz_operand(node, 0), result->dtype);
	if (!bz_computes_in_half(node) || (stays_half && stays_half[result->id]))
		return NULL;
	operands = bz_new_array(b->graph->arena, struct bz_value *, node->operand_count);
	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = bz_compose_widen(b, bz_operand(node, i));
	return bz_compose_cast(b, bz_compose_in_float32(b, node, operands), result->dtype);
}

bool bz_pass_promote_half(struct bz_graph *graph, const bool *stays_half)
{
	return bz_rewrite_with(graph, promote, stays_half);
}
