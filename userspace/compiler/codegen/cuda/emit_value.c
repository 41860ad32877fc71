// SPDX-License-Identifier: MIT
/* One lane of an instruction, as a C expression. */
#include "compiler/codegen/cuda/emit.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/error.h"

static const char *const types[BZ_DTYPE_COUNT] = {
	[BRAZE_BOOL] = "bool",	    [BRAZE_INT8] = "i8",      [BRAZE_INT16] = "i16",
	[BRAZE_INT32] = "i32",	    [BRAZE_INT64] = "i64",    [BRAZE_UINT8] = "u8",
	[BRAZE_UINT16] = "u16",	    [BRAZE_UINT32] = "u32",   [BRAZE_UINT64] = "u64",
	[BRAZE_FLOAT16] = "u16",    [BRAZE_BFLOAT16] = "u16", [BRAZE_FLOAT32] = "float",
	[BRAZE_FLOAT64] = "double",
};

static const struct spelling {
	const char *symbol;
	const char *function; /* for floats, in place of the symbol */
	bool wraps;	      /* which in C only unsigned integers do */
} spellings[BZ_OP_COUNT] = {
	[BZ_OP_ADD] = { "+", .wraps = true },	 [BZ_OP_SUB] = { "-", .wraps = true },
	[BZ_OP_MUL] = { "*", .wraps = true },	 [BZ_OP_NEG] = { "-", .wraps = true },
	[BZ_OP_SHL] = { "<<", .wraps = true },	 [BZ_OP_SHR] = { .symbol = ">>" },
	[BZ_OP_DIV] = { .symbol = "/" },	 [BZ_OP_REM] = { "%", .function = "fmod" },
	[BZ_OP_AND] = { .symbol = "&" },	 [BZ_OP_OR] = { .symbol = "|" },
	[BZ_OP_XOR] = { .symbol = "^" },	 [BZ_OP_NOT] = { .symbol = "~" },
	[BZ_OP_EQ] = { .symbol = "==" },	 [BZ_OP_NE] = { .symbol = "!=" },
	[BZ_OP_LT] = { .symbol = "<" },		 [BZ_OP_LE] = { .symbol = "<=" },
	[BZ_OP_ABS] = { .function = "fabs" },	 [BZ_OP_SQRT] = { .function = "sqrt" },
	[BZ_OP_FLOOR] = { .function = "floor" }, [BZ_OP_CEIL] = { .function = "ceil" },
	[BZ_OP_ROUND] = { .function = "rint" },	 [BZ_OP_EXP] = { .function = "exp" },
	[BZ_OP_LOG] = { .function = "log" },	 [BZ_OP_TANH] = { .function = "tanh" },
	[BZ_OP_ERF] = { .function = "erf" },	 [BZ_OP_SIN] = { .function = "sin" },
	[BZ_OP_COS] = { .function = "cos" },	 [BZ_OP_POW] = { .function = "pow" },
};

const char *bz_cuda_type(enum braze_dtype dtype)
{
	bz_assert(types[dtype]);
	return types[dtype];
}

static const char *from_bits(struct bz_emitter *e, enum braze_dtype dtype, const char *bits)
{
	if (dtype == BRAZE_FLOAT32)
		return bz_format(e->arena, "__uint_as_float(%s)", bits);
	if (dtype == BRAZE_FLOAT64)
		return bz_format(e->arena, "__longlong_as_double(%s)", bits);
	return bz_format(e->arena, "(%s)%s", bz_cuda_type(dtype), bits);
}

static const char *to_bits(struct bz_emitter *e, enum braze_dtype dtype, const char *x)
{
	if (dtype == BRAZE_FLOAT32)
		return bz_format(e->arena, "__float_as_uint(%s)", x);
	if (dtype == BRAZE_FLOAT64)
		return bz_format(e->arena, "__double_as_longlong(%s)", x);
	return x;
}

/* Hexadecimal, since printf's decimal point follows the caller's locale. */
static const char *float_literal(struct bz_emitter *e, enum braze_dtype dtype, double value)
{
	int exponent;
	uint64_t digits = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
	int zeros = digits ? __builtin_ctzll(digits) : DBL_MANT_DIG;

	return bz_format(e->arena, "(%s0x%" PRIx64 "p%d%s)", signbit(value) ? "-" : "",
			 digits >> zeros, exponent - DBL_MANT_DIG + zeros,
			 dtype == BRAZE_FLOAT32 ? "f" : "");
}

static const char *literal(struct bz_emitter *e, enum braze_dtype dtype, union bz_scalar value)
{
	bool is_float = bz_dtype_is(dtype, BZ_CLASS_FLOAT);
	uint64_t bits = 0;

	if (dtype == BRAZE_BOOL)
		return value.natural ? "true" : "false";
	if (is_float && !bz_dtype_is_half(dtype) && isfinite(value.real))
		return float_literal(e, dtype, value.real);
	if (!is_float && value.integer > INT32_MIN && value.integer <= INT32_MAX)
		return bz_format(e->arena, "(%s)%" PRId64, bz_cuda_type(dtype), value.integer);
	bz_scalar_store(dtype, &bits, 0, value);
	return from_bits(e, dtype, bz_format(e->arena, "0x%" PRIx64 "u", bits));
}

static const char *apply_float(struct bz_emitter *e, enum bz_op op, bool single, const char *a,
			       const char *b)
{
	const struct spelling *s = &spellings[op];

	/* A plain product would be fused with a sum, and round as the graph does not. */
	if (op == BZ_OP_MUL)
		return bz_format(e->arena, "__%cmul_rn(%s, %s)", single ? 'f' : 'd', a, b);
	if (s->function)
		return bz_format(e->arena, "%s%s(%s%s%s)", s->function, single ? "f" : "", a,
				 b ? ", " : "", b ? b : "");
	return b ? bz_format(e->arena, "%s %s %s", a, s->symbol, b) :
		   bz_format(e->arena, "%s%s", s->symbol, a);
}

static const char *apply(struct bz_emitter *e, const struct bz_kir_value *value,
			 enum braze_dtype dtype, const char **x)
{
	const struct spelling *s = &spellings[value->op];
	const char *cast = !s->wraps ? "" : bz_dtypes[dtype].size == 8 ? "(u64)" : "(u32)";

	if (value->op == BZ_OP_SELECT)
		return bz_format(e->arena, "%s ? %s : %s", x[0], x[1], x[2]);
	bz_assert(s->symbol || s->function);
	if (bz_dtype_is_half(dtype))
		return bz_format(e->arena, "bz_%s_%s(%s, %s)", bz_ops[value->op].name,
				 bz_dtypes[dtype].name, x[0], x[1]);
	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return apply_float(e, value->op, dtype == BRAZE_FLOAT32, x[0], x[1]);
	if (x[1])
		return bz_format(e->arena, "%s%s %s %s", cast, x[0], s->symbol, x[1]);
	return bz_format(e->arena, "%s%s%s", dtype == BRAZE_BOOL ? "!" : s->symbol, cast, x[0]);
}

static const char *convert(struct bz_emitter *e, enum braze_dtype from, enum braze_dtype to,
			   const char *x)
{
	if (bz_dtype_is_half(from))
		return bz_format(e->arena, "bz_from_%s(%s)", bz_dtypes[from].name, x);
	if (bz_dtype_is_half(to))
		return bz_format(e->arena, "bz_to_%s(%s)", bz_dtypes[to].name, x);
	return bz_format(e->arena, "(%s)%s", bz_cuda_type(to), x);
}

const char *bz_emit_expression(struct bz_emitter *e, const struct bz_kir_value *value, int lane)
{
	enum braze_dtype dtype = value->type.dtype, from = dtype;
	const char *x[BZ_KIR_OPERANDS] = { 0 };

	for (int i = 0; i < BZ_KIR_OPERANDS && value->operands[i]; i++) {
		x[i] = bz_emit_operand(e, value, i, lane);
		from = value->operands[i]->type.dtype;
	}
	switch (value->kind) {
	case BZ_KIR_LITERAL:
		return literal(e, dtype, value->literal);
	case BZ_KIR_LANES:
		return literal(e, dtype, (union bz_scalar){ .integer = lane });
	case BZ_KIR_SIZE:
		return bz_format(e->arena, "size%" PRId64, value->number);
	case BZ_KIR_FIRST_TASK:
		return "blockIdx.x";
	case BZ_KIR_THREAD:
		return "threadIdx.x";
	case BZ_KIR_APPLY:
		return apply(e, value, from, x);
	case BZ_KIR_PAIR:
		return bz_format(e->arena, "bz_pair_%s(%s, %s)", bz_dtypes[value->number].name,
				 x[0], x[1]);
	case BZ_KIR_EXP2:
		return bz_format(e->arena, "bz_exp2(%s)", x[0]);
	case BZ_KIR_BARRIER_ANY:
		return bz_format(e->arena, "__syncthreads_or(%s)", x[0]);
	case BZ_KIR_MULADD:
		if (dtype == BRAZE_INT32)
			return bz_format(e->arena, "(u32)%s * %s + %s", x[0], x[1], x[2]);
		return bz_format(e->arena, "fma%s(%s, %s, %s)", dtype == BRAZE_FLOAT32 ? "f" : "",
				 x[0], x[1], x[2]);
	case BZ_KIR_CONVERT:
		return convert(e, from, dtype, x[0]);
	case BZ_KIR_BITCAST:
		return from_bits(e, dtype, to_bits(e, from, x[0]));
	case BZ_KIR_WARP_SHUFFLE:
		return bz_format(e->arena, "__shfl_xor_sync(~0u, %s%s, %" PRId64 ")",
				 bz_dtypes[dtype].size < 4 ? "(i32)" : "", x[0], value->number);
	default:
		bz_assert(value->kind == BZ_KIR_GET || value->kind == BZ_KIR_VARIABLE);
		return x[0];
	}
}
