// SPDX-License-Identifier: MIT
#include "compiler/onnx/float16.h"

struct bz_value *bz_onnx_unrounded(const struct bz_onnx_call *call, const struct bz_value *value)
{
	return bz_map_get(&call->scope->importer->unrounded, &value->id, sizeof(value->id));
}

void bz_onnx_set_unrounded(const struct bz_onnx_call *call, const struct bz_value *value,
			   struct bz_value *unrounded)
{
	*bz_map_slot(call->builder->graph->arena, &call->scope->importer->unrounded, &value->id,
		     sizeof(value->id)) = unrounded;
}

/* A block contraction's other operands are weights. */
static bool takes_rounded(const struct bz_node *node, ptrdiff_t operand)
{
	return node->op == BZ_OP_CONTRACT || (node->op == BZ_OP_BLOCK_CONTRACT && !operand);
}

/* An operator has just made @value, so only that operator's few nodes read it. */
static bool is_matmul_operand(const struct bz_value *value)
{
	bz_each_use(use, value) {
		const struct bz_node *reader = use->node;

		if (reader && (takes_rounded(reader, use - reader->operands) ||
			       (bz_ops[reader->op].kind == BZ_KIND_INDEX_MAP &&
				is_matmul_operand(reader->results))))
			return true;
	}
	return false;
}

static struct bz_value *rewrite_cast(struct bz_onnx_call *call, struct bz_builder *b,
				     const struct bz_node *node, bool is_explicit)
{
	struct bz_value *x = bz_operand(node, 0), *unrounded = bz_onnx_unrounded(call, x);
	const struct bz_value *result = node->results;

	if (!is_explicit && x->dtype == BRAZE_FLOAT32 && bz_dtype_is_half(result->dtype))
		bz_onnx_set_unrounded(call, result, x);
	return unrounded && !is_matmul_operand(result) ?
		       bz_compose_cast(b, unrounded, result->dtype) :
		       NULL;
}

/* Makes @node again in float32. A matmul takes its operands as they are rounded. */
static struct bz_value *widen(struct bz_onnx_call *call, struct bz_builder *b,
			      const struct bz_node *node)
{
	struct bz_value **operands =
		bz_new_array(b->graph->arena, struct bz_value *, node->operand_count);

	for (size_t i = 0; i < node->operand_count; i++) {
		struct bz_value *x = bz_operand(node, i);

		operands[i] = node->op == BZ_OP_CONTRACT ? NULL : bz_onnx_unrounded(call, x);
		operands[i] = operands[i] ?: bz_compose_widen(b, x);
	}
	return bz_compose_in_float32(b, node, operands);
}

static bool reads_unrounded(const struct bz_onnx_call *call, const struct bz_node *node)
{
	for (size_t i = 0; i < node->operand_count; i++)
		if (bz_onnx_unrounded(call, bz_operand(node, i)))
			return true;
	return false;
}

/* Returns what replaces the node's result, or NULL. */
static struct bz_value *rewrite(struct bz_onnx_call *call, struct bz_node *node, bool is_cast)
{
	struct bz_builder b = bz_builder_before(call->builder->graph, node);
	struct bz_value *wide, *rounded;

	if (node->op == BZ_OP_CAST)
		return rewrite_cast(call, &b, node, is_cast);
	if (node->op == BZ_OP_BITCAST || bz_ops[node->op].kind >= BZ_KIND_EFFECT)
		return NULL;
	if (!bz_computes_in_half(node)) {
		if (reads_unrounded(call, node))
			bz_onnx_set_unrounded(call, node->results, widen(call, &b, node));
		return NULL;
	}
	wide = widen(call, &b, node);
	rounded = bz_compose_cast(&b, wide, node->results->dtype);
	if (rounded != wide)
		bz_onnx_set_unrounded(call, rounded, wide);
	return rounded;
}

void bz_onnx_defer_rounding(struct bz_onnx_call *call, struct bz_node *last, bool is_cast)
{
	for (struct bz_node *node = last ? last->next : call->builder->block->first; node;
	     node = node->next) {
		struct bz_value *replacement = rewrite(call, node, is_cast);

		if (!replacement)
			continue;
		bz_value_replace(node->results, replacement);
		for (size_t i = 0; i < call->output_count; i++)
			if (call->outputs[i] == node->results)
				call->outputs[i] = replacement;
	}
}
