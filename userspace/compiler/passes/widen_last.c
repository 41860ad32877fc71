// SPDX-License-Identifier: MIT
/*
 * Moves the widening of a matmul's 16-bit operand past what only rearranges or pads it, so that
 * fusion and the schedules see its true type, and whatever is stored on the way stays narrow:
 *
 *	contract(window(pad(cast(x))), …)	->	contract(cast(window(pad(x))), …)
 *
 * Folding has widened small 16-bit weights for good, so those are narrowed again.
 */
#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"
#include "compiler/ir/block_contract.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* An operand's tree may have this many nodes, which keeps the pass linear. */
#define MOST_NODES 48

struct search {
	enum braze_dtype half; /* It is float32 until a widening has been found. */
	int budget;
};

static bool fits(const struct bz_value *constant, enum braze_dtype half)
{
	size_t count;

	if (half == BRAZE_FLOAT32 ||
	    !bz_shape_is_within(&constant->shape, BZ_SMALL_ELEMENTS, &count))
		return false;
	for (size_t i = 0; i < count; i++) {
		union bz_scalar x =
			bz_scalar_load(BRAZE_FLOAT32, constant->node->attributes.data, i);

		if (bz_scalar_cast(half, BRAZE_FLOAT32, x).real != x.real)
			return false;
	}
	return true;
}

static struct bz_value *narrow_constant(struct bz_builder *b, const struct bz_value *constant,
					enum braze_dtype half)
{
	size_t count = 0;
	uint16_t *data;

	bz_shape_is_within(&constant->shape, BZ_SMALL_ELEMENTS, &count);
	data = bz_new_array(b->graph->arena, uint16_t, count);
	for (size_t i = 0; i < count; i++)
		bz_scalar_store(half, data, i,
				bz_scalar_load(BRAZE_FLOAT32, constant->node->attributes.data, i));
	return bz_build_constant(b, half, &constant->shape, data);
}

static bool moves_elements(const struct bz_node *node)
{
	return node && !node->after.count && node->op != BZ_OP_GATHER &&
	       (bz_ops[node->op].kind == BZ_KIND_INDEX_MAP || node->op == BZ_OP_SELECT);
}

/* Whether each element of @x is a zero, or a widened one of a single 16-bit type. */
static bool is_widened(const struct bz_value *x, struct search *search)
{
	const struct bz_node *node = x->node;

	if (search->budget-- <= 0)
		return false;
	if (bz_is_all_zeros(x))
		return true;
	if (bz_made_by(x, BZ_OP_CONSTANT))
		return fits(x, search->half);
	if (bz_look_through(x, BZ_OP_CAST)) {
		enum braze_dtype from = bz_operand(node, 0)->dtype, before = search->half;

		search->half = from;
		return bz_dtype_is_half(from) && (before == from || before == BRAZE_FLOAT32);
	}
	if (!moves_elements(node))
		return false;
	for (size_t i = node->op == BZ_OP_SELECT; i < node->operand_count; i++)
		if (!is_widened(bz_operand(node, i), search))
			return false;
	return true;
}

static struct bz_value *rebuild(struct bz_builder *b, const struct bz_node *node,
				struct bz_value *const *operands, enum braze_dtype dtype)
{
	b->origin = node->origin;
	return bz_build(b, node->op, operands, node->operand_count, &node->attributes, dtype,
			&node->results->shape);
}

static struct bz_value *narrow(struct bz_builder *b, const struct bz_value *x,
			       enum braze_dtype half)
{
	const struct bz_node *node = x->node;
	struct bz_value *operands[MOST_NODES];

	if (bz_is_all_zeros(x))
		return bz_compose_splat(b, half, &x->shape, (union bz_scalar){ 0 });
	if (node->op == BZ_OP_CONSTANT)
		return narrow_constant(b, x, half);
	if (node->op == BZ_OP_CAST)
		return bz_operand(node, 0);
	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = !i && node->op == BZ_OP_SELECT ? bz_operand(node, 0) :
							       narrow(b, bz_operand(node, i), half);
	return rebuild(b, node, operands, half);
}

/* Returns the type that @x was widened from, or float32. Its constants must fit @likely. */
static enum braze_dtype true_type(const struct bz_value *x, enum braze_dtype likely)
{
	struct search search = { likely, MOST_NODES };

	return x->dtype == BRAZE_FLOAT32 && is_widened(x, &search) ? search.half : BRAZE_FLOAT32;
}

/* Of a block contraction's operands, only x has a type that matters. */
static struct bz_value *widen_last(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *operands[BZ_BLOCK_OPERANDS];
	size_t count = node->op == BZ_OP_CONTRACT ? 2 : 1;
	bool changed = false;

	if (!bz_op_contracts(node->op))
		return NULL;
	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = bz_operand(node, i);
	for (size_t i = 0; i < count; i++) {
		struct bz_value *x = bz_operand(node, i);
		enum braze_dtype half = true_type(x, BRAZE_FLOAT32);

		if (half == BRAZE_FLOAT32 && count > 1)
			half = true_type(x, true_type(bz_operand(node, !i), BRAZE_FLOAT32));
		if (half == BRAZE_FLOAT32 || bz_made_by(x, BZ_OP_CAST))
			continue;
		operands[i] = bz_build_cast(b, narrow(b, x, half), BRAZE_FLOAT32);
		changed = true;
	}
	return changed ? rebuild(b, node, operands, node->results->dtype) : NULL;
}

bool bz_pass_widen_last(struct bz_graph *graph)
{
	return bz_rewrite(graph, widen_last);
}
