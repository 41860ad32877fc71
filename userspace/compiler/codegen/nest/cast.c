// SPDX-License-Identifier: MIT
/* LLVM would call its runtime library for the 16-bit floats, so they are converted by hand. */
#include "compiler/codegen/nest/cast.h"

#include <math.h>

/* Of a float32 */
#define MAGNITUDE_BITS 0x7fffffff
#define INFINITY_BITS 0x7f800000

/* Of a float16 */
#define HALF_SIGN 0x8000
#define HALF_INFINITY 0x7c00
#define HALF_NAN 0x7e00
#define HALF_SHIFT 13		/* between the two mantissas */
#define HALF_REBIAS (112 << 23) /* between the two exponents, in a float32 */

static bz_kir_ref widened_bits(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_convert(k, bz_kir_bitcast(k, x, BRAZE_UINT16), BRAZE_INT32);
}

static bz_kir_ref from_low_bits(struct bz_kir *k, bz_kir_ref bits, enum braze_dtype dtype)
{
	return bz_kir_bitcast(k, bz_kir_convert(k, bits, BRAZE_UINT16), dtype);
}

/* Drops the low @count bits, to nearest and ties to even. */
static bz_kir_ref round_off(struct bz_kir *k, bz_kir_ref bits, int count)
{
	bz_kir_ref odd = bz_kir_with(k, BZ_OP_AND, bz_kir_with(k, BZ_OP_SHR, bits, count), 1);

	bits = bz_kir_with(k, BZ_OP_ADD, bits, (1 << (count - 1)) - 1);
	return bz_kir_with(k, BZ_OP_SHR, bz_kir_binary(k, BZ_OP_ADD, bits, odd), count);
}

static bz_kir_ref from_float16(struct bz_kir *k, bz_kir_ref x)
{
	bz_kir_ref bits = widened_bits(k, x);
	bz_kir_ref size = bz_kir_with(k, BZ_OP_AND, bits, HALF_SIGN - 1);
	bz_kir_ref moved = bz_kir_with(k, BZ_OP_SHL, size, HALF_SHIFT);
	bz_kir_ref finite =
		bz_kir_with(k, BZ_OP_MUL, bz_kir_bitcast(k, moved, BRAZE_FLOAT32), 0x1p112);
	bz_kir_ref sign = bz_kir_with(k, BZ_OP_SHL, bz_kir_with(k, BZ_OP_AND, bits, HALF_SIGN), 16);

	size = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, size, HALF_INFINITY),
			     bz_kir_bitcast(k, finite, BRAZE_INT32),
			     bz_kir_with(k, BZ_OP_OR, moved, INFINITY_BITS));
	return bz_kir_bitcast(k, bz_kir_binary(k, BZ_OP_OR, size, sign), BRAZE_FLOAT32);
}

static bz_kir_ref to_float16(struct bz_kir *k, bz_kir_ref x)
{
	bz_kir_ref bits = bz_kir_bitcast(k, x, BRAZE_INT32), size = bz_kir_unary(k, BZ_OP_ABS, x);
	bz_kir_ref sign = bz_kir_with(k, BZ_OP_AND, bz_kir_with(k, BZ_OP_SHR, bits, 16), HALF_SIGN);
	bz_kir_ref normal, subnormal, result;

	normal = bz_kir_with(k, BZ_OP_AND, bits, MAGNITUDE_BITS);
	normal = round_off(k, bz_kir_with(k, BZ_OP_SUB, normal, HALF_REBIAS), HALF_SHIFT);
	/* Beside 0.5, a float32's last bit is worth the least float16. */
	subnormal = bz_kir_bitcast(k, bz_kir_with(k, BZ_OP_ADD, size, 0.5), BRAZE_INT32);
	subnormal = bz_kir_with(k, BZ_OP_AND, subnormal, HALF_SIGN - 1);

	result = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, size, 0x1p-14), subnormal, normal);
	result = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, size, 0x1p16), result,
			       bz_kir_like(k, bits, HALF_INFINITY));
	result = bz_kir_select(k, bz_kir_binary(k, BZ_OP_NE, x, x), bz_kir_like(k, bits, HALF_NAN),
			       result);
	return from_low_bits(k, bz_kir_binary(k, BZ_OP_OR, result, sign), BRAZE_FLOAT16);
}

static bz_kir_ref from_bfloat16(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_bitcast(k, bz_kir_with(k, BZ_OP_SHL, widened_bits(k, x), 16), BRAZE_FLOAT32);
}

static bz_kir_ref to_bfloat16(struct bz_kir *k, bz_kir_ref x)
{
	bz_kir_ref bits = bz_kir_bitcast(k, x, BRAZE_UINT32);
	/* Rounding could carry a NaN over into infinity or zero. */
	bz_kir_ref quiet = bz_kir_with(k, BZ_OP_OR, bz_kir_with(k, BZ_OP_SHR, bits, 16), 0x40);

	bits = bz_kir_select(k, bz_kir_binary(k, BZ_OP_NE, x, x), quiet, round_off(k, bits, 16));
	return from_low_bits(k, bits, BRAZE_BFLOAT16);
}

/* A float holds the limits of a narrow integer exactly, so it can be clamped first. */
static bz_kir_ref saturate_narrow(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype)
{
	bool is_signed = bz_dtype_is(dtype, BZ_CLASS_SIGNED);
	double limit = ldexp(1, 8 * (int)bz_dtypes[dtype].size - is_signed);
	bz_kir_ref lowest = bz_kir_like(k, x, is_signed ? -limit : 0);

	/* Otherwise a NaN becomes the lowest value, which is 0 only without a sign. */
	if (is_signed)
		x = bz_kir_select(k, bz_kir_binary(k, BZ_OP_EQ, x, x), x, bz_kir_like(k, x, 0));
	x = bz_kir_min(k, bz_kir_max(k, lowest, x), bz_kir_like(k, x, limit - 1));
	return bz_kir_convert(k, x, dtype);
}

static bz_kir_ref saturate(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype)
{
	bool is_signed = bz_dtype_is(dtype, BZ_CLASS_SIGNED);
	double limit = ldexp(1, 8 * (int)bz_dtypes[dtype].size - is_signed);
	bz_kir_ref result = bz_kir_convert(k, x, dtype);

	result = bz_kir_select(k, bz_kir_with(k, BZ_OP_LE, x, is_signed ? -limit : 0),
			       bz_kir_like(k, result, -INFINITY), result);
	result = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, x, limit), result,
			       bz_kir_like(k, result, INFINITY));
	return bz_kir_select(k, bz_kir_binary(k, BZ_OP_NE, x, x), bz_kir_like(k, result, 0),
			     result);
}

static bool was_quantised(bz_kir_ref x)
{
	return x->kind == BZ_KIR_CONVERT && x->operands[0]->type.dtype == BRAZE_FLOAT32 &&
	       (x->type.dtype == BRAZE_INT8 || x->type.dtype == BRAZE_UINT8);
}

bz_kir_ref bz_lower_cast(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x,
			 enum braze_dtype dtype)
{
	if (x->type.dtype == dtype)
		return x;
	/* A byte that is dequantised at once need not be packed and unpacked in between. */
	if (dtype == BRAZE_FLOAT32 && was_quantised(x))
		x = bz_kir_convert(k, x->operands[0], BRAZE_INT32);
	if (x->type.dtype == BRAZE_BFLOAT16)
		x = from_bfloat16(k, x);
	else if (x->type.dtype == BRAZE_FLOAT16)
		x = target->has_float16 ? bz_kir_convert(k, x, BRAZE_FLOAT32) : from_float16(k, x);

	if (dtype == BRAZE_BOOL)
		return bz_kir_with(k, BZ_OP_NE, x, 0);
	if (bz_dtype_is(dtype, BZ_CLASS_INTEGER) && bz_dtype_is(x->type.dtype, BZ_CLASS_FLOAT))
		return (bz_dtypes[dtype].size < sizeof(float) ? saturate_narrow : saturate)(k, x,
											    dtype);
	if (!bz_dtype_is_half(dtype))
		return bz_kir_convert(k, x, dtype);

	x = bz_kir_convert(k, x, BRAZE_FLOAT32);
	if (dtype == BRAZE_BFLOAT16)
		return target->has_bfloat16 ? bz_kir_convert(k, x, dtype) : to_bfloat16(k, x);
	return target->has_float16 ? bz_kir_convert(k, x, dtype) : to_float16(k, x);
}
