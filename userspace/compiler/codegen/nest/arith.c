// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/arith.h"

#include "base/error.h"
#include "compiler/codegen/nest/math.h"
#include "compiler/codegen/nest/wide_math.h"
#include "firmware-stubs/cpu/abi.h"

static const struct function {
	enum bz_op op;
	enum bz_cpu_routine routine;
	/* For float32, at most one of these. */
	bz_kir_ref (*expand)(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
	struct bz_attempt (*attempt)(struct bz_kir *k, bz_kir_ref x, bz_kir_ref y);
} functions[] = {
	{ BZ_OP_EXP, BZ_ROUTINE_EXP, .expand = bz_inline_exp },
	{ BZ_OP_LOG, BZ_ROUTINE_LOG, .expand = bz_inline_log },
	{ BZ_OP_TANH, BZ_ROUTINE_TANH, .expand = bz_inline_tanh },
	{ BZ_OP_ERF, BZ_ROUTINE_ERF, .expand = bz_inline_erf },
	{ BZ_OP_SIN, BZ_ROUTINE_SIN, .attempt = bz_attempt_sin },
	{ BZ_OP_COS, BZ_ROUTINE_COS, .attempt = bz_attempt_cos },
	{ BZ_OP_POW, BZ_ROUTINE_POW, .attempt = bz_attempt_pow },
	{ BZ_OP_REM, .routine = BZ_ROUTINE_FMOD },
};

static bz_kir_ref call_per_lane(struct bz_kir *k, enum bz_cpu_routine routine, bz_kir_ref a,
				bz_kir_ref b)
{
	int lanes = BZ_MAX(a->type.lanes, b->type.lanes);
	bz_kir_ref result = bz_kir_splat(k, bz_kir_like(k, a, 0), lanes);

	for (int lane = 0; lane < lanes; lane++) {
		struct bz_kir_value call = { BZ_KIR_CALL, { BRAZE_FLOAT64, 1 }, .number = routine };

		call.operands[0] = bz_kir_convert(k, bz_kir_extract(k, a, lane), BRAZE_FLOAT64);
		call.operands[1] = bz_kir_convert(k, bz_kir_extract(k, b, lane), BRAZE_FLOAT64);
		result = bz_kir_insert(k, result, lane,
				       bz_kir_convert(k, bz_kir_add(k, call), a->type.dtype));
	}
	return result;
}

/* Each lane's result is the same whatever is beside it. */
static bz_kir_ref attempt_or_call(struct bz_kir *k, const struct function *f, bz_kir_ref a,
				  bz_kir_ref b)
{
	struct bz_attempt attempt = f->attempt(k, a, b);
	bz_kir_ref result = bz_kir_variable(k, attempt.result);

	bz_kir_if(k, bz_kir_any(k, bz_kir_unary(k, BZ_OP_NOT, attempt.holds)));
	bz_kir_set(k, result,
		   bz_kir_select(k, attempt.holds, attempt.result,
				 call_per_lane(k, f->routine, a, b)));
	bz_kir_end(k);
	return bz_kir_get(k, result);
}

/* Adding 2^mantissa leaves no bits for a fraction. Anything that large is whole already. */
static bz_kir_ref round_by_adding(struct bz_kir *k, enum bz_op op, bz_kir_ref x)
{
	double large = x->type.dtype == BRAZE_FLOAT64 ? 0x1p52 : 0x1p23;
	bz_kir_ref size = bz_kir_unary(k, BZ_OP_ABS, x), whole;

	whole = bz_kir_with(k, BZ_OP_SUB, bz_kir_with(k, BZ_OP_ADD, size, large), large);
	whole = bz_inline_with_sign(k, whole, x);
	if (op == BZ_OP_FLOOR)
		whole = bz_kir_select(k, bz_kir_binary(k, BZ_OP_LT, x, whole),
				      bz_kir_with(k, BZ_OP_SUB, whole, 1), whole);
	if (op == BZ_OP_CEIL)
		whole = bz_kir_select(k, bz_kir_binary(k, BZ_OP_LT, whole, x),
				      bz_kir_with(k, BZ_OP_ADD, whole, 1), whole);
	whole = bz_inline_with_sign(k, bz_kir_unary(k, BZ_OP_ABS, whole), x);
	return bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, size, large), whole, x);
}

static bz_kir_ref apply_float(struct bz_kir *k, const struct bz_target *target, enum bz_op op,
			      bz_kir_ref a, bz_kir_ref b)
{
	bz_assert(!bz_dtype_is_half(a->type.dtype) ||
		  bz_target_computes_in_half(target, op, a->type.dtype));
	for (const struct function *f = functions; f < functions + BZ_COUNT_OF(functions); f++) {
		if (f->op != op || target->has_maths)
			continue;
		if (f->expand && a->type.dtype == BRAZE_FLOAT32)
			return f->expand(k, target, a);
		if (f->attempt && a->type.dtype == BRAZE_FLOAT32)
			return attempt_or_call(k, f, a, b ?: a);
		return call_per_lane(k, f->routine, a, b ?: a);
	}
	if (op == BZ_OP_MIN || op == BZ_OP_MAX)
		return bz_kir_select(k, bz_kir_binary(k, BZ_OP_NE, b, b), b,
				     op == BZ_OP_MIN ? bz_kir_min(k, a, b) : bz_kir_max(k, a, b));
	if (!target->has_rounding && (op == BZ_OP_FLOOR || op == BZ_OP_CEIL || op == BZ_OP_ROUND))
		return round_by_adding(k, op, a);
	return b ? bz_kir_binary(k, op, a, b) : bz_kir_unary(k, op, a);
}

/* The machine traps on a divisor of 0, and of -1 under the lowest value, so it sees neither. */
static bz_kir_ref divide(struct bz_kir *k, enum bz_op op, bz_kir_ref a, bz_kir_ref b)
{
	bool is_signed = bz_dtype_is(a->type.dtype, BZ_CLASS_SIGNED);
	bool floors = is_signed && (op == BZ_OP_FLOOR_DIV || op == BZ_OP_MOD);
	bz_kir_ref awkward = bz_kir_with(k, BZ_OP_EQ, b, 0), divisor, quotient, rest, too_high;

	if (is_signed)
		awkward = bz_kir_binary(k, BZ_OP_OR, awkward, bz_kir_with(k, BZ_OP_EQ, b, -1));
	divisor = bz_kir_select(k, awkward, bz_kir_like(k, b, 1), b);
	quotient = bz_kir_binary(k, BZ_OP_DIV, a, divisor);
	rest = bz_kir_binary(k, BZ_OP_SUB, a, bz_kir_binary(k, BZ_OP_MUL, quotient, divisor));
	if (floors) {
		too_high = bz_kir_with(k, BZ_OP_LT, bz_kir_binary(k, BZ_OP_XOR, rest, b), 0);
		too_high = bz_kir_and(k, too_high, bz_kir_with(k, BZ_OP_NE, rest, 0));
		quotient = bz_kir_select(k, too_high, bz_kir_with(k, BZ_OP_SUB, quotient, 1),
					 quotient);
		rest = bz_kir_select(k, too_high, bz_kir_binary(k, BZ_OP_ADD, rest, b), rest);
	}
	if (op == BZ_OP_REM || op == BZ_OP_MOD)
		return rest;
	return bz_kir_select(k, awkward, bz_kir_binary(k, BZ_OP_MUL, a, b), quotient);
}

static bz_kir_ref shift(struct bz_kir *k, enum bz_op op, bz_kir_ref a, bz_kir_ref b)
{
	double last = 8.0 * (double)bz_dtypes[a->type.dtype].size - 1;
	bz_kir_ref within = bz_kir_binary(k, BZ_OP_EQ, bz_kir_with(k, BZ_OP_AND, b, last), b);
	bz_kir_ref result =
		bz_kir_binary(k, op, a, bz_kir_select(k, within, b, bz_kir_like(k, b, last)));

	if (op == BZ_OP_SHR && bz_dtype_is(a->type.dtype, BZ_CLASS_SIGNED))
		return result;
	return bz_kir_select(k, within, result, bz_kir_like(k, a, 0));
}

static bz_kir_ref apply_integer(struct bz_kir *k, enum bz_op op, bz_kir_ref a, bz_kir_ref b)
{
	bool is_bool = a->type.dtype == BRAZE_BOOL;

	switch (op) {
	case BZ_OP_ABS:
		return bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, a, 0),
				     bz_kir_unary(k, BZ_OP_NEG, a), a);
	case BZ_OP_MIN:
		return is_bool ? bz_kir_binary(k, BZ_OP_AND, a, b) : bz_kir_min(k, a, b);
	case BZ_OP_MAX:
		return is_bool ? bz_kir_binary(k, BZ_OP_OR, a, b) : bz_kir_max(k, a, b);
	case BZ_OP_DIV:
	case BZ_OP_REM:
	case BZ_OP_FLOOR_DIV:
	case BZ_OP_MOD:
		return divide(k, op, a, b);
	case BZ_OP_SHL:
	case BZ_OP_SHR:
		return shift(k, op, a, b);
	default:
		return b ? bz_kir_binary(k, op, a, b) : bz_kir_unary(k, op, a);
	}
}

bz_kir_ref bz_lower_apply(struct bz_kir *k, const struct bz_target *target, enum bz_op op,
			  const bz_kir_ref *operands)
{
	bz_kir_ref a = operands[0], b = bz_ops[op].operands > 1 ? operands[1] : NULL;

	if (op == BZ_OP_SELECT)
		return bz_kir_select(k, a, b, operands[2]);
	if (bz_dtype_is(a->type.dtype, BZ_CLASS_FLOAT))
		return apply_float(k, target, op, a, b);
	return apply_integer(k, op, a, b);
}
