// SPDX-License-Identifier: MIT
/*
 * A kernel chooses among a concat's parts at each element, and takes each as a tensor of its own.
 * So a very wide one becomes a tree, which fusion leaves as several kernels:
 *
 *	concat(a0, …, a99)	->	concat(concat(a0, …, a31), …, concat(a96, …, a99))
 */
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

#define WIDEST 64
#define FAN 32

static struct bz_value *split(struct bz_builder *b, const struct bz_node *node)
{
	size_t count = node->operand_count;
	struct bz_value **parts;

	if (node->op != BZ_OP_CONCAT || count <= WIDEST)
		return NULL;
	parts = bz_new_array(b->graph->arena, struct bz_value *, count);
	for (size_t i = 0; i < count; i++)
		parts[i] = bz_operand(node, i);
	for (; count > 1; count = (count + FAN - 1) / FAN)
		for (size_t i = 0; i < count; i += FAN)
			parts[i / FAN] = bz_build_concat(b, parts + i, BZ_MIN(count - i, FAN),
							 node->attributes.axis);
	return parts[0];
}

bool bz_pass_split_concats(struct bz_graph *graph)
{
	return bz_rewrite(graph, split);
}
