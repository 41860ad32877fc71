// SPDX-License-Identifier: MIT
#include "graph/compose_quantised.h"

#include <limits.h>

#include "graph/compose_arithmetic.h"

/* float32 holds every sum of this many products of two differences of bytes. */
#define EXACT_TERMS 256

struct bz_value *bz_compose_unpack(struct bz_builder *b, struct bz_value *bytes, int bits,
				   const struct bz_expr *count)
{
	int last = bz_normalise_axis(-1, bytes->shape.rank), spare = CHAR_BIT - bits;
	struct bz_value *shifts =
		bz_count_up(b, bz_expr_int(count->pool, CHAR_BIT / bits), bytes->dtype);
	struct bz_value *fields;

	/* Up to the top and down again, which also extends a sign. */
	shifts = bz_number_sub(b, spare, bz_mul_number(b, shifts, bits));
	fields = bz_compose_binary(b, BZ_OP_SHL, bz_compose_unsqueeze(b, bytes, last + 1), shifts);
	fields = bz_compose_merge_axes(b, bz_compose_with(b, BZ_OP_SHR, fields, spare), last, 2);
	return bz_compose_narrow(b, fields, last, bz_expr_int(count->pool, 0), count);
}

static struct bz_value *centred(struct bz_builder *b, struct bz_value *x, struct bz_value *zero,
				enum braze_dtype dtype)
{
	x = bz_compose_cast(b, x, dtype);
	return zero ? bz_sub(b, x, bz_compose_cast(b, zero, dtype)) : x;
}

struct bz_value *bz_compose_dequantise(struct bz_builder *b, struct bz_value *x,
				       struct bz_value *scale, struct bz_value *zero)
{
	struct bz_value *wide = bz_compose_widen(b, scale);

	return bz_compose_cast(b, bz_mul(b, centred(b, x, zero, wide->dtype), wide), scale->dtype);
}

struct bz_value *bz_compose_quantise(struct bz_builder *b, struct bz_value *x,
				     struct bz_value *scale, struct bz_value *zero,
				     enum braze_dtype dtype)
{
	x = bz_div(b, bz_compose_cast(b, x, scale->dtype), scale);
	x = bz_build_unary(b, BZ_OP_ROUND, bz_compose_widen(b, x));
	return bz_build_cast(b, zero ? bz_add(b, x, bz_build_cast(b, zero, x->dtype)) : x, dtype);
}

struct bz_quantised bz_compose_quantise_to_fit(struct bz_builder *b, struct bz_value *x)
{
	uint32_t all = (1u << x->shape.rank) - 1;
	struct bz_value *low = bz_min_number(b, bz_compose_reduce(b, BZ_OP_MIN, x, all, false), 0);
	struct bz_value *high = bz_max_number(b, bz_compose_reduce(b, BZ_OP_MAX, x, all, false), 0);
	struct bz_quantised q;

	q.scale = bz_div_number(b, bz_sub(b, high, low), UINT8_MAX);
	q.scale = bz_where(b, bz_lt(b, low, high), q.scale, 1);
	q.zero = bz_compose_quantise(b, bz_build_unary(b, BZ_OP_NEG, low), q.scale, NULL,
				     BRAZE_UINT8);
	q.value = bz_compose_quantise(b, x, q.scale, q.zero, BRAZE_UINT8);
	return q;
}

/* Makes [parts, …, length, …] of @axis, padded with zeros. */
static struct bz_value *in_parts(struct bz_builder *b, struct bz_value *x, int axis,
				 const struct bz_expr *parts, const struct bz_expr *length)
{
	x = bz_compose_pad_axis(b, x, axis, bz_expr_int(parts->pool, 0), bz_expr_mul(parts, length),
				(union bz_scalar){ 0 });
	return bz_compose_move_axis(b, bz_compose_split_axis(b, x, axis, parts, length), axis, 0);
}

/* Only floats have a register tile, so the inner axis is cut into parts whose sums are exact. */
struct bz_value *bz_compose_integer_matmul(struct bz_builder *b, const struct bz_quantised *x,
					   const struct bz_quantised *y)
{
	bool tiled = y->value->shape.rank == 2 && x->value->shape.rank &&
		     !bz_expr_is(y->value->shape.dims[0], 0);
	enum braze_dtype dtype = tiled ? BRAZE_FLOAT32 : BRAZE_INT32;
	struct bz_value *left = centred(b, x->value, x->zero, dtype);
	struct bz_value *right = centred(b, y->value, y->zero, dtype), *sums;
	const struct bz_expr *depth, *parts, *length;

	if (!tiled)
		return bz_compose_matmul(b, left, right);
	depth = right->shape.dims[0];
	bz_graph_require(b->graph, b->block,
			 (struct bz_guard){ left->shape.dims[left->shape.rank - 1], BZ_EQUAL, depth,
					    b->origin });
	parts = bz_expr_max(bz_expr_ceil_div(depth, bz_expr_int(depth->pool, EXACT_TERMS)),
			    bz_expr_int(depth->pool, 1));
	if (bz_expr_is(parts, 1))
		return bz_build_cast(b, bz_build_contract(b, left, right), BRAZE_INT32);
	length = bz_expr_ceil_div(depth, parts);
	left = in_parts(b, left, left->shape.rank - 1, parts, length);
	sums = bz_build_contract(b, left, in_parts(b, right, 0, parts, length));
	return bz_build_reduce(b, BZ_OP_ADD, bz_build_cast(b, sums, BRAZE_INT32), 1);
}

struct bz_value *bz_compose_quantised_matmul(struct bz_builder *b, const struct bz_quantised *x,
					     const struct bz_quantised *y)
{
	struct bz_value *scale = bz_compose_widen(b, x->scale);

	scale = bz_mul(b, scale, bz_compose_widen(b, y->scale));
	return bz_mul(b, bz_build_cast(b, bz_compose_integer_matmul(b, x, y), scale->dtype), scale);
}

/* A sum over bytes, each of which holds several rows: a register tile would need a row a step. */
struct bz_value *bz_compose_packed_matmul(struct bz_builder *b, struct bz_value *x,
					  const struct bz_packed_matrix *matrix)
{
	const struct bz_expr *const *dims = matrix->bytes->shape.dims;
	int last = bz_normalise_axis(-1, x->shape.rank), fields = CHAR_BIT / matrix->bits;
	const struct bz_expr *block = bz_expr_scale(dims[2], fields);
	struct bz_value *zeros = bz_compose_unsqueeze(b, matrix->zeros, 2), *sum = NULL;
	struct bz_value *bytes = bz_build_cast(b, matrix->bytes, BRAZE_INT32);

	/* To […, 1, blocks, bytes, fields]. */
	x = bz_compose_pad_axis(b, x, last, bz_expr_int(block->pool, 0),
				bz_expr_mul(dims[1], block), (union bz_scalar){ 0 });
	x = bz_compose_split_axis(b, bz_compose_split_axis(b, x, last, dims[1], block), last + 1,
				  dims[2], bz_expr_int(block->pool, fields));
	x = bz_compose_unsqueeze(b, x, last);
	for (int i = 0; i < fields; i++) {
		struct bz_value *field = bz_compose_with(b, BZ_OP_SHR, bytes, i * matrix->bits),
				*term;

		field = centred(b, bz_and_number(b, field, (1 << matrix->bits) - 1), zeros,
				x->dtype);
		term = bz_mul(b, bz_compose_pick(b, x, last + 3, i), field);
		sum = sum ? bz_add(b, sum, term) : term;
	}
	sum = bz_mul(b, sum,
		     bz_compose_unsqueeze(b, bz_compose_cast(b, matrix->scales, x->dtype), 2));
	return bz_build_reduce(b, BZ_OP_ADD, sum, 6u << last);
}
