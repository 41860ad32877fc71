// SPDX-License-Identifier: MIT
#include "compiler/ir/scalar.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

#define HALF_SIGN 0x8000
#define HALF_INFINITY 0x7c00
#define HALF_QUIET 0x0200
#define HALF_MANTISSA_BITS 10
#define HALF_MIN_EXPONENT (-14)
#define HALF_OVERFLOW 65520.0f /* This is halfway from the largest float16 to 2^16. */
#define BFLOAT_QUIET 0x0040

static float float_from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static uint32_t float_to_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static float half_from_bits(uint16_t bits)
{
	int field = (bits & HALF_INFINITY) >> HALF_MANTISSA_BITS;
	int mantissa = bits & ((1 << HALF_MANTISSA_BITS) - 1);
	float magnitude;

	if ((bits & HALF_INFINITY) == HALF_INFINITY)
		magnitude = mantissa ? NAN : INFINITY;
	else if (field == 0)
		magnitude = ldexpf(mantissa, HALF_MIN_EXPONENT - HALF_MANTISSA_BITS);
	else
		magnitude = ldexpf(mantissa | 1 << HALF_MANTISSA_BITS,
				   field - 1 + HALF_MIN_EXPONENT - HALF_MANTISSA_BITS);
	return bits & HALF_SIGN ? -magnitude : magnitude;
}

static uint16_t half_to_bits(float value)
{
	uint16_t sign = signbit(value) ? HALF_SIGN : 0;
	float magnitude = fabsf(value);
	int exponent, steps;

	if (isnan(value))
		return sign | HALF_INFINITY | HALF_QUIET;
	if (magnitude >= HALF_OVERFLOW)
		return sign | HALF_INFINITY;

	/* The leading one, and any carry out of the rounding, add to the exponent field. */
	exponent = magnitude < ldexpf(1, HALF_MIN_EXPONENT) ? HALF_MIN_EXPONENT : ilogbf(magnitude);
	steps = (int)nearbyintf(ldexpf(magnitude, HALF_MANTISSA_BITS - exponent));
	return sign | (((exponent - HALF_MIN_EXPONENT) << HALF_MANTISSA_BITS) + steps);
}

static uint16_t bfloat_to_bits(float value)
{
	uint32_t bits = float_to_bits(value);

	if (isnan(value))
		return bits >> 16 | BFLOAT_QUIET;
	return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static int width_of(enum braze_dtype dtype)
{
	return 8 * bz_dtypes[dtype].size;
}

/* Keeps as many low bits as @dtype has, and extends them again. */
static union bz_scalar wrap(enum braze_dtype dtype, uint64_t bits)
{
	int spare = dtype == BRAZE_BOOL ? 63 : 64 - width_of(dtype);

	if (bz_dtype_is(dtype, BZ_CLASS_SIGNED))
		return (union bz_scalar){ .integer = (int64_t)(bits << spare) >> spare };
	return (union bz_scalar){ .natural = bits << spare >> spare };
}

static uint64_t encode(enum braze_dtype dtype, union bz_scalar value)
{
	switch (dtype) {
	case BRAZE_FLOAT16:
		return half_to_bits((float)value.real);
	case BRAZE_BFLOAT16:
		return bfloat_to_bits((float)value.real);
	case BRAZE_FLOAT32:
		return float_to_bits((float)value.real);
	default:
		return value.natural;
	}
}

static union bz_scalar decode(enum braze_dtype dtype, uint64_t bits)
{
	switch (dtype) {
	case BRAZE_BOOL:
		return (union bz_scalar){ .natural = bits != 0 };
	case BRAZE_FLOAT16:
		return (union bz_scalar){ .real = half_from_bits(bits) };
	case BRAZE_BFLOAT16:
		return (union bz_scalar){ .real = float_from_bits(bits << 16) };
	case BRAZE_FLOAT32:
		return (union bz_scalar){ .real = float_from_bits(bits) };
	default:
		return wrap(dtype, bits);
	}
}

static union bz_scalar round_to(enum braze_dtype dtype, double value)
{
	return decode(dtype, encode(dtype, (union bz_scalar){ .real = value }));
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is a word's low bytes");

union bz_scalar bz_scalar_load(enum braze_dtype dtype, const void *elements, size_t index)
{
	size_t size = bz_dtypes[dtype].size;
	uint64_t bits = 0;

	memcpy(&bits, (const char *)elements + index * size, size);
	return decode(dtype, bits);
}

void bz_scalar_store(enum braze_dtype dtype, void *elements, size_t index, union bz_scalar value)
{
	size_t size = bz_dtypes[dtype].size;
	uint64_t bits = encode(dtype, value);

	memcpy((char *)elements + index * size, &bits, size);
}

static union bz_scalar highest(enum braze_dtype dtype)
{
	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return (union bz_scalar){ .real = INFINITY };
	if (bz_dtype_is(dtype, BZ_CLASS_SIGNED))
		return (union bz_scalar){ .integer = INT64_MAX >> (64 - width_of(dtype)) };
	return wrap(dtype, UINT64_MAX);
}

static union bz_scalar lowest(enum braze_dtype dtype)
{
	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return (union bz_scalar){ .real = -INFINITY };
	return wrap(dtype, ~highest(dtype).natural);
}

static union bz_scalar saturate(enum braze_dtype dtype, double value)
{
	bool is_signed = bz_dtype_is(dtype, BZ_CLASS_SIGNED);
	double limit = ldexp(1, width_of(dtype) - is_signed);

	if (isnan(value))
		return (union bz_scalar){ .natural = 0 };
	if (value >= limit)
		return highest(dtype);
	if (value <= (is_signed ? -limit : 0))
		return lowest(dtype);
	return wrap(dtype, is_signed ? (uint64_t)(int64_t)value : (uint64_t)value);
}

union bz_scalar bz_scalar_cast(enum braze_dtype to, enum braze_dtype from, union bz_scalar value)
{
	bool from_float = bz_dtype_is(from, BZ_CLASS_FLOAT);
	bool from_signed = bz_dtype_is(from, BZ_CLASS_SIGNED);

	if (to == BRAZE_BOOL)
		return wrap(to, from_float ? value.real != 0 : value.natural != 0);
	if (!bz_dtype_is(to, BZ_CLASS_FLOAT))
		return from_float ? saturate(to, value.real) : wrap(to, value.natural);
	if (from_float)
		return round_to(to, value.real);
	if (to == BRAZE_FLOAT64)
		return round_to(to, from_signed ? (double)value.integer : (double)value.natural);
	/* Going through double would round a 64-bit integer twice. */
	return round_to(to, from_signed ? (float)value.integer : (float)value.natural);
}

/* Double has over twice the digits of float32, so + - * / and sqrt still round correctly. */
static double apply_real(enum bz_op op, double x, double y)
{
	switch (op) {
	case BZ_OP_NEG:
		return -x;
	case BZ_OP_ABS:
		return fabs(x);
	case BZ_OP_FLOOR:
		return floor(x);
	case BZ_OP_CEIL:
		return ceil(x);
	case BZ_OP_ROUND:
		return nearbyint(x);
	case BZ_OP_SQRT:
		return sqrt(x);
	case BZ_OP_EXP:
		return exp(x);
	case BZ_OP_LOG:
		return log(x);
	case BZ_OP_TANH:
		return tanh(x);
	case BZ_OP_ERF:
		return erf(x);
	case BZ_OP_SIN:
		return sin(x);
	case BZ_OP_COS:
		return cos(x);
	case BZ_OP_ADD:
		return x + y;
	case BZ_OP_SUB:
		return x - y;
	case BZ_OP_MUL:
		return x * y;
	case BZ_OP_DIV:
		return x / y;
	case BZ_OP_REM:
		return fmod(x, y);
	case BZ_OP_POW:
		return pow(x, y);
	case BZ_OP_MIN:
		return y < x || isnan(y) ? y : x;
	default:
		bz_assert(op == BZ_OP_MAX);
		return y > x || isnan(y) ? y : x;
	}
}

static bool is_less(enum braze_dtype dtype, union bz_scalar x, union bz_scalar y)
{
	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return x.real < y.real;
	return bz_dtype_is(dtype, BZ_CLASS_SIGNED) ? x.integer < y.integer : x.natural < y.natural;
}

static bool compare(enum bz_op op, enum braze_dtype dtype, union bz_scalar x, union bz_scalar y)
{
	bool equal = bz_dtype_is(dtype, BZ_CLASS_FLOAT) ? x.real == y.real : x.natural == y.natural;

	if (op == BZ_OP_EQ || op == BZ_OP_NE)
		return equal == (op == BZ_OP_EQ);
	return is_less(dtype, x, y) || (op == BZ_OP_LE && equal);
}

static uint64_t divide(enum bz_op op, bool is_signed, union bz_scalar x, union bz_scalar y)
{
	uint64_t quotient;

	if (y.natural == 0)
		return 0;
	if (!is_signed)
		quotient = x.natural / y.natural;
	else if (op == BZ_OP_FLOOR_DIV || op == BZ_OP_MOD || y.integer == -1)
		quotient = bz_floor_div(x.integer, y.integer);
	else
		quotient = x.integer / y.integer;
	return op == BZ_OP_DIV || op == BZ_OP_FLOOR_DIV ? quotient :
							  x.natural - quotient * y.natural;
}

static uint64_t apply_integer(enum bz_op op, enum braze_dtype dtype, union bz_scalar x,
			      union bz_scalar y)
{
	bool is_signed = bz_dtype_is(dtype, BZ_CLASS_SIGNED);

	switch (op) {
	case BZ_OP_NEG:
		return 0 - x.natural;
	case BZ_OP_ABS:
		return is_signed && x.integer < 0 ? 0 - x.natural : x.natural;
	case BZ_OP_NOT:
		return ~x.natural;
	case BZ_OP_ADD:
		return x.natural + y.natural;
	case BZ_OP_SUB:
		return x.natural - y.natural;
	case BZ_OP_MUL:
		return x.natural * y.natural;
	case BZ_OP_MIN:
		return is_less(dtype, y, x) ? y.natural : x.natural;
	case BZ_OP_MAX:
		return is_less(dtype, x, y) ? y.natural : x.natural;
	case BZ_OP_AND:
		return x.natural & y.natural;
	case BZ_OP_OR:
		return x.natural | y.natural;
	case BZ_OP_XOR:
		return x.natural ^ y.natural;
	case BZ_OP_SHL:
		return y.natural < 64 ? x.natural << y.natural : 0;
	case BZ_OP_SHR:
		if (is_signed)
			return x.integer >> BZ_MIN(y.natural, 63);
		return y.natural < 64 ? x.natural >> y.natural : 0;
	default:
		bz_assert(op == BZ_OP_DIV || op == BZ_OP_REM || op == BZ_OP_FLOOR_DIV ||
			  op == BZ_OP_MOD);
		return divide(op, is_signed, x, y);
	}
}

union bz_scalar bz_scalar_apply(enum bz_op op, enum braze_dtype dtype,
				const union bz_scalar *operands)
{
	union bz_scalar x = operands[0], y = operands[bz_ops[op].operands > 1];

	if (op == BZ_OP_COPY || bz_op_checks(op))
		return x;
	if (op == BZ_OP_SELECT)
		return operands[x.natural ? 1 : 2];
	if (bz_op_compares(op))
		return wrap(BRAZE_BOOL, compare(op, dtype, x, y));
	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return round_to(dtype, apply_real(op, x.real, y.real));
	return wrap(dtype, apply_integer(op, dtype, x, y));
}

bool bz_scalar_fails(enum bz_op op, union bz_scalar x)
{
	return op == BZ_OP_CHECK_INDEX ? x.integer < 0 : bz_op_checks(op) && !x.natural;
}

union bz_scalar bz_scalar_identity(enum bz_op combiner, enum braze_dtype dtype)
{
	if (combiner == BZ_OP_MIN)
		return highest(dtype);
	if (combiner == BZ_OP_MAX)
		return lowest(dtype);
	return bz_scalar_cast(dtype, BRAZE_BOOL, wrap(BRAZE_BOOL, combiner == BZ_OP_MUL));
}
