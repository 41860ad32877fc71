// SPDX-License-Identifier: MIT
/*
 * Replaces what reads only constants and symbolic sizes with its result:
 *
 *	add(constant [1, 2], constant [3, 4])	->	constant [4, 6]
 *	mul(sizes [n, 2], constant [3, 3])	->	sizes [3*n, 6]
 *	neg(broadcast(constant 1))		->	broadcast(constant -1)
 */
#include "compiler/compose/fold.h"

#include "compiler/eval/known.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

#define TINY_ELEMENTS 64

bool bz_pass_fold(struct bz_graph *graph)
{
	return bz_rewrite(graph, bz_fold);
}

static struct bz_value *fold_tiny(struct bz_builder *b, const struct bz_node *node)
{
	for (size_t i = 0; i < node->operand_count; i++)
		if (bz_made_by(bz_operand(node, i), BZ_OP_CONSTANT) &&
		    !bz_shape_is_within(&bz_operand(node, i)->shape, TINY_ELEMENTS, &(size_t){ 0 }))
			return NULL;
	return bz_fold(b, node);
}

/* Selection runs again for each target and variant, so it must make no copy of any weights. */
bool bz_pass_fold_tiny(struct bz_graph *graph)
{
	return bz_rewrite(graph, fold_tiny);
}
