// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/dot.h"

#include <float.h>
#include <limits.h>

static int bits_of(enum braze_dtype dtype)
{
	return CHAR_BIT * (int)bz_dtypes[dtype].size;
}

static bz_kir_ref flush_subnormals(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, bz_kir_unary(k, BZ_OP_ABS, x), FLT_MIN),
			     bz_kir_with(k, BZ_OP_MUL, x, 0), x);
}

/* Returns factor @number of type @factor from each lane of @words, as the wider type @lane. */
static bz_kir_ref unpack(struct bz_kir *k, bz_kir_ref words, enum braze_dtype factor, int number,
			 enum braze_dtype lane)
{
	enum braze_dtype integer = lane == BRAZE_FLOAT32 ? BRAZE_INT32 : lane;
	int width = bits_of(factor), spare = bits_of(lane) - width;
	bz_kir_ref x = bz_kir_reinterpret(k, words, integer);

	if (factor == BRAZE_BFLOAT16) {
		x = number ? bz_kir_with(k, BZ_OP_AND, x, -(1 << width)) :
			     bz_kir_with(k, BZ_OP_SHL, x, width);
		return flush_subnormals(k, bz_kir_bitcast(k, x, lane));
	}
	if (bz_dtype_is(factor, BZ_CLASS_SIGNED))
		return bz_kir_with(k, BZ_OP_SHR,
				   bz_kir_with(k, BZ_OP_SHL, x, spare - number * width), spare);
	return bz_kir_with(k, BZ_OP_AND, bz_kir_with(k, BZ_OP_SHR, x, number * width),
			   (1 << width) - 1);
}

/* The order of the additions is that of x86. */
static bz_kir_ref spell_out(struct bz_kir *k, const struct bz_dot_info *info, bz_kir_ref a,
			    bz_kir_ref b, bz_kir_ref sum)
{
	for (int i = info->k; i-- > 0;) {
		bz_kir_ref x = unpack(k, a, info->a, i, info->sum);
		bz_kir_ref y = unpack(k, b, info->b, i, info->sum);

		sum = sum ?: bz_kir_like(k, x, 0);
		if (info->sum == BRAZE_FLOAT32)
			sum = flush_subnormals(k, bz_kir_muladd(k, x, y, sum));
		else
			sum = bz_kir_binary(k, BZ_OP_ADD, bz_kir_binary(k, BZ_OP_MUL, x, y), sum);
	}
	return sum;
}

bz_kir_ref bz_dot(struct bz_kir *k, const struct bz_target *target, enum bz_dot dot, bz_kir_ref a,
		  bz_kir_ref b, bz_kir_ref sum)
{
	const struct bz_dot_info *info = &bz_dots[dot];
	int words = BZ_MAX(a->type.lanes, b->type.lanes);
	struct bz_kir_type type = { info->sum, words * bits_of(BRAZE_INT32) / bits_of(info->sum) };

	a = bz_kir_splat(k, a, words);
	b = bz_kir_splat(k, b, words);
	if (!target->dots[dot] || target->is_portable)
		return spell_out(k, info, a, b, sum);
	sum = sum ? bz_kir_splat(k, sum, type.lanes) : NULL;
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_DOT, type, .number = dot,
						    .operands = { a, b, sum } });
}

bz_kir_ref bz_add_pairs(struct bz_kir *k, const struct bz_target *target, bz_kir_ref pairs,
			bz_kir_ref sum)
{
	bz_kir_ref words = bz_kir_reinterpret(k, pairs, BRAZE_INT32);

	return bz_dot(k, target, BZ_DOT_S16, words, bz_kir_like(k, words, 0x00010001), sum);
}

/* a b = (a - 128) b - (-128) b, and the rows of a tile share the last term. */
static bz_kir_ref dot_by_signed(struct bz_kir *k, const struct bz_target *target, bz_kir_ref a,
				bz_kir_ref b, bz_kir_ref sum)
{
	bz_kir_ref signs = bz_kir_like(k, a, (int32_t)0x80808080);

	sum = bz_dot(k, target, BZ_DOT_S8_S8, bz_kir_binary(k, BZ_OP_XOR, a, signs), b, sum);
	return bz_kir_binary(k, BZ_OP_SUB, sum, bz_dot(k, target, BZ_DOT_S8_S8, signs, b, NULL));
}

static bz_kir_ref dot_by_halves(struct bz_kir *k, const struct bz_target *target, bz_kir_ref a,
				bz_kir_ref b, bz_kir_ref sum)
{
	int words = BZ_MAX(a->type.lanes, b->type.lanes);

	for (int i = 0; i < 2; i++) {
		bz_kir_ref x = unpack(k, bz_kir_splat(k, a, words), BRAZE_UINT8, i, BRAZE_INT16);
		bz_kir_ref y = unpack(k, bz_kir_splat(k, b, words), BRAZE_INT8, i, BRAZE_INT16);

		sum = bz_dot(k, target, BZ_DOT_S16, bz_kir_reinterpret(k, x, BRAZE_INT32),
			     bz_kir_reinterpret(k, y, BRAZE_INT32), sum);
	}
	return sum;
}

bz_kir_ref bz_dot_bytes(struct bz_kir *k, const struct bz_target *target, bz_kir_ref a,
			bz_kir_ref b, bz_kir_ref sum, enum bz_byte_range range)
{
	if (target->dots[BZ_DOT_U8_S8])
		return bz_dot(k, target, BZ_DOT_U8_S8, a, b, sum);
	if (target->dots[BZ_DOT_S8_S8])
		return range == BZ_SMALL_A ? bz_dot(k, target, BZ_DOT_S8_S8, a, b, sum) :
					     dot_by_signed(k, target, a, b, sum);
	if (target->dots[BZ_DOT_U8_S8_TO_S16] && range != BZ_ANY_BYTES)
		return bz_add_pairs(k, target, bz_dot(k, target, BZ_DOT_U8_S8_TO_S16, a, b, NULL),
				    sum);
	return dot_by_halves(k, target, a, b, sum);
}
