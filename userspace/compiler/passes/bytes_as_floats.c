// SPDX-License-Identifier: MIT
/*
 * For a target whose register tile takes only floats, splits the K of an int8 matmul into
 * parts whose float32 sums are exact:
 *
 *	contract(x[m, k], y[k, n])  ->  reduce(add, cast(contract(x[p, m, k/p], y[p, k/p, n])))
 */
#include "compiler/compose/compose.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* 255 × 128 × 512 < 2^24 */
#define EXACT_TERMS 512

/* Makes [parts, …, length, …] of @axis, padded with zeros. */
static struct bz_value *in_parts(struct bz_builder *b, struct bz_value *x, int axis,
				 const struct bz_expr *parts)
{
	const struct bz_expr *length = bz_expr_ceil_div(x->shape.dims[axis], parts);

	x = bz_compose_pad_axis(b, x, axis, bz_expr_int(parts->pool, 0), bz_expr_mul(parts, length),
				(union bz_scalar){ 0 });
	return bz_compose_move_axis(b, bz_compose_split_axis(b, x, axis, parts, length), axis, 0);
}

static struct bz_value *multiply(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	x = bz_build_cast(b, x, BRAZE_FLOAT32);
	y = bz_build_cast(b, y, BRAZE_FLOAT32);
	return bz_build_cast(b, bz_build_contract(b, x, y), BRAZE_INT32);
}

static struct bz_value *widen(struct bz_builder *b, const struct bz_node *node)
{
	struct bz_exprs *exprs = &b->graph->exprs;
	const struct bz_expr *parts;
	struct bz_value *x, *y;

	if (!bz_multiplies_bytes(node))
		return NULL;
	x = bz_operand(node, 0);
	y = bz_operand(node, 1);
	parts = bz_expr_ceil_div(x->shape.dims[x->shape.rank - 1], bz_expr_int(exprs, EXACT_TERMS));
	parts = bz_expr_max(parts, bz_expr_int(exprs, 1));
	if (bz_expr_is(parts, 1))
		return multiply(b, x, y);
	x = in_parts(b, x, x->shape.rank - 1, parts);
	y = in_parts(b, y, y->shape.rank - 2, parts);
	return bz_build_reduce(b, BZ_OP_ADD, multiply(b, x, y), 1);
}

bool bz_pass_bytes_as_floats(struct bz_graph *graph)
{
	return bz_rewrite(graph, widen);
}
