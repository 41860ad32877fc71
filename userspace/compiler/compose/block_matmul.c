// SPDX-License-Identifier: MIT
#include "compiler/compose/block_matmul.h"

#include <limits.h>

#include "compiler/compose/arithmetic.h"
#include "compiler/compose/quantised.h"
#include "compiler/ir/block_contract.h"

static const struct bz_expr *size(struct bz_builder *b, int64_t number)
{
	return bz_expr_int(&b->graph->exprs, number);
}

struct bz_value *bz_compose_block_matmul(struct bz_builder *b, enum bz_op op, struct bz_value *x,
					 const struct bz_block_matrix *matrix)
{
	struct bz_value *fields = bz_compose_merge_axes(b, matrix->bytes, 1, 2);
	int last = bz_normalise_axis(-1, x->shape.rank);
	struct bz_value *operands[] = {
		bz_compose_pad_axis(b, x, last, size(b, 0),
				    bz_expr_scale(fields->shape.dims[1], CHAR_BIT / matrix->bits),
				    (union bz_scalar){ 0 }),
		fields,
		matrix->scales,
		matrix->zeros,
	};
	struct bz_shape shape = x->shape;

	shape.dims[last] = fields->shape.dims[0];
	return bz_build(b, op, operands, BZ_COUNT_OF(operands), NULL, x->dtype, &shape);
}

/* Splits the last axis of @x into parts of @length elements. */
static struct bz_value *in_parts(struct bz_builder *b, struct bz_value *x, int64_t length)
{
	int last = x->shape.rank - 1;

	return bz_compose_split_axis(b, x, last,
				     bz_expr_floor_div(x->shape.dims[last], size(b, length)),
				     size(b, length));
}

/* Returns x as a matrix, rounded if the node says so. */
static struct bz_value *left_matrix(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *x = bz_operand(node, BZ_BLOCK_X), *peak, *steps;

	x = bz_compose_merge_axes(b, x, 0, x->shape.rank - 1);
	if (node->op == BZ_OP_BLOCK_CONTRACT)
		return x;
	x = in_parts(b, x, bz_block_layout_of(node).group);
	peak = bz_compose_reduce(b, BZ_OP_MAX, bz_build_unary(b, BZ_OP_ABS, x), 1u << 2, true);
	peak = bz_max_number(b, peak, BZ_LEAST_PEAK);
	steps = bz_mul(b, x, bz_div(b, bz_compose_like(b, peak, INT8_MAX), peak));
	x = bz_mul(b, bz_build_unary(b, BZ_OP_ROUND, steps), bz_div_number(b, peak, INT8_MAX));
	return bz_compose_merge_axes(b, x, 1, 2);
}

struct bz_value *bz_round_before_block_contract(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_value *operands[BZ_BLOCK_OPERANDS];

	for (size_t i = 0; i < BZ_BLOCK_OPERANDS; i++)
		operands[i] = bz_operand(node, i);
	operands[BZ_BLOCK_X] =
		bz_compose_reshape(b, left_matrix(b, node), &operands[BZ_BLOCK_X]->shape);
	return bz_build(b, BZ_OP_BLOCK_CONTRACT, operands, BZ_BLOCK_OPERANDS, NULL,
			node->results->dtype, &node->results->shape);
}

/* Returns the scales or the zeros as float32 [columns, blocks, 1]. */
static struct bz_value *by_block(struct bz_builder *b, const struct bz_node *node, size_t operand)
{
	struct bz_value *x = bz_compose_narrow(b, bz_operand(node, operand), 1, size(b, 0),
					       size(b, bz_block_layout_of(node).blocks));

	return bz_compose_unsqueeze(b, bz_compose_cast(b, x, BRAZE_FLOAT32), 2);
}

/* The sum runs over bytes, and takes all of a byte's fields at once, so each is loaded once. */
struct bz_value *bz_expand_block_contract(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_block_layout layout = bz_block_layout_of(node);
	int per_byte = CHAR_BIT / layout.bits;
	struct bz_value *bytes =
		in_parts(b, bz_operand(node, BZ_BLOCK_FIELDS), layout.block / per_byte);
	struct bz_value *zeros = by_block(b, node, BZ_BLOCK_ZEROS), *sum = NULL;
	struct bz_value *x = in_parts(b, in_parts(b, left_matrix(b, node), layout.block), per_byte);

	/* The axes of x are now [rows, 1, blocks, bytes, fields]. */
	x = bz_compose_unsqueeze(b, x, 1);
	bytes = bz_build_cast(b, bytes, BRAZE_INT32);
	for (int i = 0; i < per_byte; i++) {
		struct bz_value *field = bz_compose_with(b, BZ_OP_SHR, bytes, i * layout.bits),
				*term;

		field = bz_build_cast(b, bz_and_number(b, field, (1 << layout.bits) - 1), x->dtype);
		term = bz_mul(b, bz_compose_pick(b, x, 4, i), bz_sub(b, field, zeros));
		sum = sum ? bz_add(b, sum, term) : term;
	}
	sum = bz_mul(b, sum, by_block(b, node, BZ_BLOCK_SCALES));
	return bz_compose_reshape(b, bz_build_reduce(b, BZ_OP_ADD, sum, 1u << 2 | 1u << 3),
				  &node->results->shape);
}

struct bz_value *bz_block_contract_derivative(struct bz_builder *b, const struct bz_node *node,
					      size_t operand, struct bz_value *gradient)
{
	struct bz_block_layout layout = bz_block_layout_of(node);
	const struct bz_shape *shape = &bz_operand(node, operand)->shape;
	struct bz_value *scales = by_block(b, node, BZ_BLOCK_SCALES), *centred, *slope, *of_weights;

	centred = bz_compose_unpack(b, bz_operand(node, BZ_BLOCK_FIELDS), layout.bits,
				    size(b, layout.blocks * layout.block));
	centred = bz_sub(b, bz_build_cast(b, in_parts(b, centred, layout.block), BRAZE_FLOAT32),
			 by_block(b, node, BZ_BLOCK_ZEROS));
	if (operand == BZ_BLOCK_X)
		return bz_build_contract(
			b, gradient, bz_compose_merge_axes(b, bz_mul(b, centred, scales), 1, 2));
	gradient = bz_compose_merge_axes(b, gradient, 0, gradient->shape.rank - 1);
	of_weights = bz_build_contract(b, bz_compose_transpose_matrix(b, gradient),
				       left_matrix(b, node));
	slope = operand == BZ_BLOCK_SCALES ? centred : bz_build_unary(b, BZ_OP_NEG, scales);
	gradient = bz_build_reduce(
		b, BZ_OP_ADD, bz_mul(b, in_parts(b, of_weights, layout.block), slope), 1u << 2);
	return bz_compose_pad_axis(b, gradient, 1, size(b, 0), shape->dims[1],
				   (union bz_scalar){ 0 });
}
