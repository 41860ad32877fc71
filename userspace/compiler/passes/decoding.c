// SPDX-License-Identifier: MIT
#include "compiler/passes/decoding.h"

static bool appends_to_input(const struct bz_node *node)
{
	const struct bz_value *past;

	if (node->op != BZ_OP_CONCAT || node->operand_count != 2)
		return false;
	past = bz_operand(node, 0);
	if (bz_expr_constant(past->shape.dims[node->attributes.axis], &(int64_t){ 0 }))
		return false;
	while (past->node && past->node->operand_count == 1 &&
	       (past->node->op == BZ_OP_CAST || bz_ops[past->node->op].kind == BZ_KIND_INDEX_MAP))
		past = bz_operand(past->node, 0);
	return !past->node;
}

static bool block_appends(const struct bz_block *block)
{
	bz_each_node(node, block) {
		if (appends_to_input(node))
			return true;
		bz_vec_each(inner, &node->blocks)
			if (block_appends(*inner))
				return true;
	}
	return false;
}

bool bz_graph_decodes(const struct bz_graph *graph)
{
	return graph->kept.count || block_appends(&graph->body);
}
