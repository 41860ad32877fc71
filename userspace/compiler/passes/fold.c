// SPDX-License-Identifier: MIT
/*
 * Replaces what reads only constants and symbolic sizes with its result:
 *
 *	add(constant [1, 2], constant [3, 4])	->	constant [4, 6]
 *	mul(sizes [n, 2], constant [3, 3])	->	sizes [3*n, 6]
 *	neg(broadcast(constant 1))		->	broadcast(constant -1)
 */
#include "compiler/compose/fold.h"

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

bool bz_pass_fold(struct bz_graph *graph)
{
	return bz_rewrite(graph, bz_fold);
}
