// SPDX-License-Identifier: MIT
/* Pack and Unpack: digits make groups, groups make a stream of bits, and that makes words. */
#include <limits.h>

#include "compiler/onnx/operators.h"

/* So many digits of a radix, lowest first, make one number. */
struct numeral {
	int64_t radix, digits;
};

static struct numeral group_of(struct bz_onnx_call *call)
{
	int64_t bits = bz_onnx_int(call, "bits", 0);

	if (bits < 0 || bits > CHAR_BIT)
		bz_raise(BRAZE_ERROR_MODEL, "attribute bits must be 1 to 8");
	if (bits)
		return (struct numeral){ 1 << bits, 1 };
	return (struct numeral){ bz_onnx_count(call, "radix", 0),
				 bz_onnx_count(call, "group_size", 0) };
}

static struct numeral bits_of(struct numeral group)
{
	int64_t values = 1;

	for (int64_t i = 0; i < group.digits; i++)
		if (group.radix < 2 || __builtin_mul_overflow(values, group.radix, &values))
			bz_raise(BRAZE_ERROR_MODEL,
				 "a group must have 2 or more values, and fit in int64");
	return (struct numeral){ 2, 64 - __builtin_clzll((uint64_t)values - 1) };
}

static struct numeral word_of(enum braze_dtype dtype)
{
	if (dtype != BRAZE_UINT8 && dtype != BRAZE_UINT32)
		bz_raise(BRAZE_ERROR_MODEL, "words must be uint8 or uint32");
	return (struct numeral){ 2, CHAR_BIT * (int64_t)bz_dtypes[dtype].size };
}

static struct bz_value *place_values(struct bz_onnx_call *call, struct numeral n)
{
	int64_t *powers = bz_new_array(call->builder->graph->arena, int64_t, n.digits);

	for (int64_t i = 0; i < n.digits; i++)
		powers[i] = i ? powers[i - 1] * n.radix : 1;
	return bz_build_constant(call->builder, BRAZE_INT64,
				 &(struct bz_shape){ 1, { bz_onnx_number(call, n.digits) } },
				 powers);
}

/* The digits along the last axis of @x become numbers, the last filled up with zeros. */
static struct bz_value *join(struct bz_onnx_call *call, struct bz_value *x, struct numeral n)
{
	struct bz_builder *b = call->builder;
	int last = x->shape.rank - 1;
	const struct bz_expr *digits = bz_onnx_number(call, n.digits),
			     *count = bz_expr_ceil_div(x->shape.dims[last], digits);

	x = bz_compose_pad_axis(b, x, last, bz_onnx_number(call, 0), bz_expr_mul(count, digits),
				(union bz_scalar){ 0 });
	x = bz_compose_split_axis(b, x, last, count, digits);
	return bz_build_reduce(b, BZ_OP_ADD, bz_mul(b, x, place_values(call, n)), 2u << last);
}

static struct bz_value *spell(struct bz_onnx_call *call, struct bz_value *x, struct numeral n)
{
	struct bz_builder *b = call->builder;
	int last = x->shape.rank - 1;

	x = bz_compose_unsqueeze(b, x, last + 1);
	x = bz_compose_with(b, BZ_OP_REM, bz_div(b, x, place_values(call, n)), (double)n.radix);
	return bz_compose_merge_axes(b, x, last, 2);
}

/* The selector is true for Pack. */
static struct bz_value *lower_packing(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	int axis = bz_onnx_axis(call, -1, x->shape.rank), last = x->shape.rank - 1;
	enum braze_dtype dtype = bz_onnx_type(call, "output_type", BRAZE_UINT8);
	struct numeral word = word_of(call->selector ? dtype : x->dtype), group = group_of(call),
		       bits = bits_of(group);

	x = bz_build_cast(b, bz_compose_move_axis(b, x, axis, last), BRAZE_INT64);
	if (call->selector) {
		x = join(call, spell(call, join(call, x, group), bits), word);
	} else {
		const struct bz_expr *count =
			bz_onnx_only_item(bz_onnx_sizes(call, "count", 1), "count", NULL);

		x = spell(call, join(call, spell(call, x, word), bits), group);
		x = bz_compose_narrow(b, x, last, bz_onnx_number(call, 0), count);
	}
	return bz_build_cast(b, bz_compose_move_axis(b, x, last, axis), dtype);
}

const struct bz_onnx_operator bz_onnx_packing[] = {
	{ "Pack", 1, 1, lower_packing, true, BZ_ONNX_AS_GIVEN },
	{ "Unpack", 2, 2, lower_packing, false, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
