// SPDX-License-Identifier: MIT
#include "compiler/compose/quantised.h"

#include <limits.h>

#include "compiler/compose/arithmetic.h"
#include "compiler/eval/known.h"

/* int8 and uint8 differ in this bit, when both count up from their lowest value. */
#define SIGN_BIT 128

struct bz_value *bz_compose_unpack(struct bz_builder *b, struct bz_value *bytes, int bits,
				   const struct bz_expr *count)
{
	int last = bz_normalise_axis(-1, bytes->shape.rank), spare = CHAR_BIT - bits;
	struct bz_value *shifts =
		bz_count_up(b, bz_expr_int(count->pool, CHAR_BIT / bits), bytes->dtype);
	struct bz_value *fields;

	/* A field is shifted to the top and down again, which also extends its sign. */
	shifts = bz_number_sub(b, spare, bz_mul_number(b, shifts, bits));
	fields = bz_compose_binary(b, BZ_OP_SHL, bz_compose_unsqueeze(b, bytes, last + 1), shifts);
	fields = bz_compose_merge_axes(b, bz_compose_with(b, BZ_OP_SHR, fields, spare), last, 2);
	return bz_compose_narrow(b, fields, last, bz_expr_int(count->pool, 0), count);
}

struct bz_value *bz_compose_centre(struct bz_builder *b, struct bz_value *x, struct bz_value *zero,
				   enum braze_dtype dtype)
{
	x = bz_compose_cast(b, x, dtype);
	return zero ? bz_sub(b, x, bz_compose_cast(b, zero, dtype)) : x;
}

struct bz_value *bz_compose_dequantise(struct bz_builder *b, struct bz_value *x,
				       struct bz_value *scale, struct bz_value *zero)
{
	struct bz_value *wide = bz_compose_widen(b, scale);

	return bz_compose_cast(b, bz_mul(b, bz_compose_centre(b, x, zero, wide->dtype), wide),
			       scale->dtype);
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

/* Whether @zero is the middle of uint8's range, which is 0 once the bytes are int8. */
static bool is_middle(const struct bz_value *zero)
{
	const uint8_t *element = zero ? bz_splat_element(zero) : NULL;

	return element && zero->dtype == BRAZE_UINT8 && *element == SIGN_BIT;
}

struct bz_quantised bz_compose_as_bytes(struct bz_builder *b, const struct bz_quantised *q,
					enum braze_dtype dtype)
{
	struct bz_quantised bytes = { .value = q->value };
	struct bz_value *shift;

	if (q->zero && !bz_is_all_zeros(q->zero))
		bytes.zero = bz_build_cast(b, q->zero, BRAZE_INT32);
	if (q->value->dtype == dtype)
		return bytes;
	bytes.value = bz_compose_with(b, BZ_OP_XOR, bz_build_bitcast(b, q->value, dtype),
				      dtype == BRAZE_UINT8 ? SIGN_BIT : -SIGN_BIT);
	if (is_middle(q->zero))
		return (struct bz_quantised){ .value = bytes.value };
	shift = bz_compose_splat(
		b, BRAZE_INT32, &(struct bz_shape){ 0 },
		(union bz_scalar){ .integer = dtype == BRAZE_UINT8 ? SIGN_BIT : -SIGN_BIT });
	bytes.zero = bytes.zero ? bz_add(b, bytes.zero, shift) : shift;
	return bytes;
}

/* Returns whether B is one matrix, and neither zero point changes along K. */
static bool has_outer_zeros(const struct bz_quantised *x, const struct bz_quantised *y)
{
	const struct bz_shape *rows = x->zero ? &x->zero->shape : &(struct bz_shape){ 0 };

	return x->value->shape.rank && y->value->shape.rank == 2 &&
	       (!y->zero || y->zero->shape.rank < 2) &&
	       (!rows->rank || bz_expr_is(rows->dims[rows->rank - 1], 1));
}

/* Σ (x - a)(y - b) = Σ xy - a Σ y - b Σ (x - a), so the matmul itself is a plain int8 one. */
struct bz_value *bz_compose_integer_matmul(struct bz_builder *b, const struct bz_quantised *x,
					   const struct bz_quantised *y)
{
	struct bz_value *columns = NULL, *rows = NULL, *sums;
	struct bz_quantised left, right;

	if (!has_outer_zeros(x, y)) {
		sums = bz_compose_centre(b, x->value, x->zero, BRAZE_INT32);
		return bz_compose_matmul(b, sums,
					 bz_compose_centre(b, y->value, y->zero, BRAZE_INT32));
	}
	left = bz_compose_as_bytes(b, x, BRAZE_UINT8);
	right = bz_compose_as_bytes(b, y, BRAZE_INT8);

	/* The sums come first, so that the subtractions become the matmul's epilogue. */
	if (left.zero)
		columns = bz_build_reduce(b, BZ_OP_ADD,
					  bz_compose_centre(b, right.value, NULL, BRAZE_INT32), 1);
	if (right.zero)
		rows = bz_compose_reduce(b, BZ_OP_ADD,
					 bz_compose_centre(b, left.value, left.zero, BRAZE_INT32),
					 1u << (left.value->shape.rank - 1), true);
	sums = bz_build_byte_product(b, left.value, right.value);
	if (columns)
		sums = bz_sub(b, sums, bz_mul(b, left.zero, columns));
	return rows ? bz_sub(b, sums, bz_mul(b, right.zero, rows)) : sums;
}

struct bz_value *bz_compose_quantised_matmul(struct bz_builder *b, const struct bz_quantised *x,
					     const struct bz_quantised *y)
{
	struct bz_value *scale = bz_compose_widen(b, x->scale);

	scale = bz_mul(b, scale, bz_compose_widen(b, y->scale));
	return bz_mul(b, bz_build_cast(b, bz_compose_integer_matmul(b, x, y), scale->dtype), scale);
}
