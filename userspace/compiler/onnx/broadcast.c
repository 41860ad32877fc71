// SPDX-License-Identifier: MIT
#include "compiler/onnx/broadcast.h"

/* The search for a matmul behind an operand visits at most so many nodes. */
#define MAX_VISITS 256

/* A size is not broadcast against further ones once it is nested so deeply. */
#define MAX_BROADCAST_DEPTH 16

struct operand {
	struct bz_shape shape;
	bool has_epilogue; /* The operator can be fused into the matmul that computes the operand.
			    */
};

/* It describes one axis of one operand, or of several that have been broadcast together. */
struct extent {
	const struct bz_expr *size;
	bool has_epilogue;
};

static bool follows_matmul(const struct bz_value *x, int *visits)
{
	const struct bz_node *node = x->node;

	if (!node || ++*visits > MAX_VISITS)
		return false;
	if (bz_ops[node->op].kind != BZ_KIND_ELEMENTWISE && node->op != BZ_OP_RESHAPE &&
	    node->op != BZ_OP_TRANSPOSE && node->op != BZ_OP_SLICE && node->op != BZ_OP_CONCAT)
		return node->op == BZ_OP_CONTRACT;
	for (size_t i = node->operand_count; i-- > 0;)
		if (follows_matmul(bz_operand(node, i), visits))
			return true;
	return false;
}

bool bz_onnx_follows_matmul(const struct bz_value *x)
{
	return follows_matmul(x, &(int){ 0 });
}

/* Axes are numbered from the last, which is 1. Returns NULL if @shape broadcasts statically. */
static const struct bz_expr *size_from_end(const struct bz_shape *shape, int axis)
{
	const struct bz_expr *size = axis <= shape->rank ? shape->dims[shape->rank - axis] : NULL;

	return size && !bz_expr_is(size, 1) ? size : NULL;
}

static bool may_grow(const struct bz_onnx_call *call, const struct bz_expr *size,
		     const struct bz_expr *other)
{
	return bz_expr_may_broadcast(size, other) &&
	       !bz_graph_requires_equal(call->builder->graph, call->builder->block, size, other);
}

static bool is_deep(const struct bz_expr *size)
{
	for (size_t i = 0; i < size->term_count; i++)
		for (int64_t j = 0; j < size->terms[i].degree; j++)
			if (size->terms[i].factors[j]->depth >= MAX_BROADCAST_DEPTH)
				return true;
	return false;
}

static struct extent join(const struct bz_onnx_call *call, struct extent a, struct extent b)
{
	bool is_ordered;

	if (a.size == b.size)
		return b.has_epilogue ? b : a;
	if (!may_grow(call, a.size, b.size))
		return a;
	if (!may_grow(call, b.size, a.size))
		return b;
	if (is_deep(a.size) || is_deep(b.size))
		return a;
	/* The smaller size can be the result only if it is 0, and the other is 1. */
	is_ordered = bz_expr_proves_le(a.size, b.size) || bz_expr_proves_le(b.size, a.size);
	if (!(is_ordered || a.has_epilogue || b.has_epilogue) || !bz_onnx_may_assume(call))
		return (struct extent){ bz_expr_broadcast(a.size, b.size), false };
	if (is_ordered)
		return bz_expr_proves_le(a.size, b.size) ? b : a;
	return a.has_epilogue ? a : b;
}

/* An operand that is read several times for certain, or is a single row, has no epilogue to lose.
 */
static bool fills(const struct bz_shape *own, const struct bz_shape *whole, int matrix_axes)
{
	for (int axis = 1 + matrix_axes; axis <= whole->rank; axis++) {
		const struct bz_expr *size = size_from_end(own, axis),
				     *other = size_from_end(whole, axis);

		if (other && bz_expr_range(other).high > 1 &&
		    (!size || bz_expr_range(size).high <= 1))
			return false;
	}
	return true;
}

/* Gives the @operands the sizes on @axis that they are to be read with. */
static void broadcast_axis(const struct bz_onnx_call *call, struct operand *operands, size_t count,
			   int axis)
{
	struct extent result = { 0 };

	for (struct operand *x = operands; x < operands + count; x++) {
		struct extent own = { size_from_end(&x->shape, axis), x->has_epilogue };

		if (own.size)
			result = result.size ? join(call, result, own) : own;
	}
	for (struct operand *x = operands; x < operands + count; x++) {
		const struct bz_expr *size = size_from_end(&x->shape, axis);

		if (!size || !may_grow(call, size, result.size))
			continue;
		/* If both operands are matmuls, only one can take this as its epilogue. */
		if (!x->has_epilogue || result.has_epilogue || !bz_onnx_may_assume(call))
			x->shape.dims[x->shape.rank - axis] = result.size;
	}
}

static bool sizes_differ(struct bz_value *const *values, size_t count, int matrix_axes)
{
	for (int axis = 1 + matrix_axes; axis <= BRAZE_MAX_RANK; axis++) {
		const struct bz_expr *first = NULL;

		for (size_t i = 0; i < count; i++) {
			const struct bz_expr *size = size_from_end(&values[i]->shape, axis);

			if (first && size && size != first)
				return true;
			first = first ?: size;
		}
	}
	return false;
}

void bz_onnx_broadcast(const struct bz_onnx_call *call, struct bz_value **operands, size_t count,
		       int matrix_axes)
{
	struct operand *described;

	if (!sizes_differ(operands, count, matrix_axes))
		return;
	described = bz_new_array(call->builder->graph->arena, struct operand, count);
	for (size_t i = 0; i < count; i++) {
		bool has_epilogue = bz_onnx_follows_matmul(operands[i]);

		for (size_t j = 0; has_epilogue && j < count; j++)
			has_epilogue = fills(&operands[i]->shape, &operands[j]->shape, matrix_axes);
		described[i] = (struct operand){ operands[i]->shape, has_epilogue };
	}
	for (int axis = 1 + matrix_axes; axis <= BRAZE_MAX_RANK; axis++)
		broadcast_axis(call, described, count, axis);
	for (size_t i = 0; i < count; i++)
		operands[i] = bz_compose_broadcast_symbolic(call->builder, operands[i],
							    &described[i].shape);
}

struct bz_value *bz_onnx_expand(const struct bz_onnx_call *call, struct bz_value *x,
				const struct bz_shape *shape)
{
	struct operand operands[] = { { .shape = x->shape }, { .shape = *shape } };
	struct bz_shape result;

	for (int axis = 1; axis <= BRAZE_MAX_RANK; axis++)
		broadcast_axis(call, operands, BZ_COUNT_OF(operands), axis);
	result = bz_shape_broadcast(&operands[0].shape, &operands[1].shape);
	x = bz_compose_dynamic_broadcast(call->builder, x, &result);
	for (int axis = 1; axis <= shape->rank; axis++)
		bz_onnx_require(call, shape->dims[shape->rank - axis], BZ_BROADCASTS_TO,
				x->shape.dims[x->shape.rank - axis]);
	return x;
}
