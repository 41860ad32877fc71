// SPDX-License-Identifier: MIT
/* The corners of ops.h, with results worked out by hand. */
#include <math.h>
#include <string.h>

#include "compiler/ir/scalar.h"
#include "compiler/text/syntax.h"
#include "graph_fixture.h"

static union bz_scalar value_of(enum braze_dtype dtype, const char *word)
{
	uint64_t element = 0;

	assert_true(bz_element_parse(word, dtype, &element));
	return bz_scalar_load(dtype, &element, 0);
}

static void assert_value(enum braze_dtype dtype, union bz_scalar actual, const char *word,
			 size_t row)
{
	if (strcmp(word, "nan") ? actual.natural != value_of(dtype, word).natural :
				  !isnan(actual.real))
		fail_msg("row %zu does not give %s", row, word);
}

static void operations(void **state __attribute__((unused)))
{
	static const struct {
		enum bz_op op;
		enum braze_dtype dtype;
		const char *x, *y, *result;
	} rows[] = {
		{ BZ_OP_ADD, BRAZE_INT8, "127", "1", "-128" },
		{ BZ_OP_SUB, BRAZE_UINT16, "0", "1", "65535" },
		{ BZ_OP_ABS, BRAZE_INT32, "-2147483648", "0", "-2147483648" },
		{ BZ_OP_NOT, BRAZE_BOOL, "true", "true", "false" },
		{ BZ_OP_NOT, BRAZE_UINT8, "1", "0", "254" },
		{ BZ_OP_DIV, BRAZE_INT32, "-7", "2", "-3" },
		{ BZ_OP_REM, BRAZE_INT32, "-7", "2", "-1" },
		{ BZ_OP_FLOOR_DIV, BRAZE_INT32, "-7", "2", "-4" },
		{ BZ_OP_MOD, BRAZE_INT32, "7", "-2", "-1" },
		{ BZ_OP_DIV, BRAZE_INT32, "7", "0", "0" },
		{ BZ_OP_MOD, BRAZE_UINT8, "7", "0", "0" },
		{ BZ_OP_DIV, BRAZE_INT64, "-9223372036854775808", "-1", "-9223372036854775808" },
		{ BZ_OP_REM, BRAZE_INT64, "-9223372036854775808", "-1", "0" },
		{ BZ_OP_DIV, BRAZE_UINT64, "18446744073709551615", "2", "9223372036854775807" },
		{ BZ_OP_SHL, BRAZE_INT8, "1", "7", "-128" },
		{ BZ_OP_SHL, BRAZE_INT32, "1", "32", "0" },
		{ BZ_OP_SHL, BRAZE_INT64, "1", "-1", "0" },
		{ BZ_OP_SHR, BRAZE_INT16, "-5", "99", "-1" },
		{ BZ_OP_SHR, BRAZE_UINT64, "18446744073709551615", "64", "0" },
		{ BZ_OP_LT, BRAZE_UINT64, "1", "18446744073709551615", "true" },
		{ BZ_OP_MAX, BRAZE_BOOL, "false", "true", "true" },
		{ BZ_OP_MIN, BRAZE_FLOAT32, "1", "nan", "nan" },
		{ BZ_OP_MAX, BRAZE_FLOAT32, "nan", "1", "nan" },
		{ BZ_OP_MAX, BRAZE_FLOAT32, "-0", "0", "-0" },
		{ BZ_OP_MIN, BRAZE_FLOAT32, "0", "-0", "0" },
		{ BZ_OP_EQ, BRAZE_FLOAT32, "0", "-0", "true" },
		{ BZ_OP_LE, BRAZE_FLOAT32, "nan", "nan", "false" },
		{ BZ_OP_NE, BRAZE_FLOAT32, "nan", "nan", "true" },
		{ BZ_OP_ROUND, BRAZE_FLOAT32, "2.5", "0", "2" },
		{ BZ_OP_ROUND, BRAZE_FLOAT32, "-0.5", "0", "-0" },
		{ BZ_OP_REM, BRAZE_FLOAT32, "-5.5", "2", "-1.5" },
		{ BZ_OP_POW, BRAZE_FLOAT32, "-2", "3", "-8" },
		{ BZ_OP_POW, BRAZE_FLOAT32, "nan", "0", "1" },
		{ BZ_OP_EXP, BRAZE_FLOAT32, "89", "0", "inf" },
		{ BZ_OP_ADD, BRAZE_FLOAT32, "16777216", "1", "16777216" },
		{ BZ_OP_ADD, BRAZE_FLOAT16, "2048", "3", "2052" },
		{ BZ_OP_ADD, BRAZE_BFLOAT16, "256", "1", "256" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++) {
		enum braze_dtype dtype = rows[i].dtype;
		union bz_scalar operands[] = { value_of(dtype, rows[i].x),
					       value_of(dtype, rows[i].y) };

		assert_value(bz_op_compares(rows[i].op) ? BRAZE_BOOL : dtype,
			     bz_scalar_apply(rows[i].op, dtype, operands), rows[i].result, i);
	}
}

static void casts(void **state __attribute__((unused)))
{
	static const struct {
		enum braze_dtype from, to;
		const char *x, *result;
	} rows[] = {
		{ BRAZE_FLOAT32, BRAZE_INT8, "-1.9", "-1" },
		{ BRAZE_FLOAT32, BRAZE_INT8, "128", "127" },
		{ BRAZE_FLOAT32, BRAZE_UINT8, "-3", "0" },
		{ BRAZE_FLOAT32, BRAZE_INT32, "nan", "0" },
		{ BRAZE_FLOAT64, BRAZE_INT64, "9223372036854775808", "9223372036854775807" },
		{ BRAZE_FLOAT64, BRAZE_INT64, "-inf", "-9223372036854775808" },
		{ BRAZE_FLOAT64, BRAZE_UINT64, "1e19", "10000000000000000000" },
		{ BRAZE_FLOAT32, BRAZE_BOOL, "nan", "true" },
		{ BRAZE_FLOAT32, BRAZE_BOOL, "-0", "false" },
		{ BRAZE_INT32, BRAZE_BOOL, "256", "true" },
		{ BRAZE_BOOL, BRAZE_INT8, "0x7f", "1" },
		{ BRAZE_INT8, BRAZE_UINT32, "-1", "4294967295" },
		{ BRAZE_UINT8, BRAZE_INT8, "200", "-56" },
		/* 2^60 + 2^36 + 1: rounding to double first would make it a tie. */
		{ BRAZE_INT64, BRAZE_FLOAT32, "1152921573326323713", "0x5d800001" },
		{ BRAZE_FLOAT32, BRAZE_FLOAT16, "65519", "0x7bff" },
		{ BRAZE_FLOAT32, BRAZE_FLOAT16, "65520", "0x7c00" },
		{ BRAZE_FLOAT32, BRAZE_FLOAT16, "-3e-8", "0x8001" },
		{ BRAZE_FLOAT32, BRAZE_BFLOAT16, "0x7f800001", "nan" },
		/* Float32 makes this a tie, which then goes to even. */
		{ BRAZE_FLOAT64, BRAZE_FLOAT16, "2049.00000001", "0x6800" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++)
		assert_value(
			rows[i].to,
			bz_scalar_cast(rows[i].to, rows[i].from, value_of(rows[i].from, rows[i].x)),
			rows[i].result, i);
}

static uint16_t bits_of(enum braze_dtype dtype, double value)
{
	uint16_t bits;

	bz_scalar_store(dtype, &bits, 0, (union bz_scalar){ .real = value });
	return bits;
}

static void check_every_half(enum braze_dtype dtype, uint16_t one, uint16_t infinity)
{
	assert_int_equal(bits_of(dtype, 1), one);
	for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
		const uint16_t pair[] = { bits, bits + 1 };
		double low = bz_scalar_load(dtype, pair, 0).real;
		double high = bz_scalar_load(dtype, pair, 1).real;
		float middle = (low + high) / 2;

		assert_int_equal(bits_of(dtype, -low), bits | 0x8000);
		assert_int_equal(bits_of(dtype, nextafterf(middle, 0)), bits);
		assert_int_equal(bits_of(dtype, middle), bits + (bits & 1));
		assert_int_equal(bits_of(dtype, nextafterf(middle, INFINITY)), bits + 1);
	}
}

static void halves_round_to_nearest_even(void **state __attribute__((unused)))
{
	check_every_half(BRAZE_FLOAT16, 0x3c00, 0x7c00);
	check_every_half(BRAZE_BFLOAT16, 0x3f80, 0x7f80);
}

static void identities(void **state __attribute__((unused)))
{
	assert_true(bz_scalar_identity(BZ_OP_MAX, BRAZE_FLOAT16).real == -INFINITY);
	assert_true(bz_scalar_identity(BZ_OP_MUL, BRAZE_FLOAT64).real == 1);
	assert_int_equal(bz_scalar_identity(BZ_OP_MAX, BRAZE_INT8).integer, INT8_MIN);
	assert_int_equal(bz_scalar_identity(BZ_OP_MIN, BRAZE_UINT32).natural, UINT32_MAX);
	assert_int_equal(bz_scalar_identity(BZ_OP_MIN, BRAZE_BOOL).natural, 1);
	assert_int_equal(bz_scalar_identity(BZ_OP_MAX, BRAZE_BOOL).natural, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operations),
		cmocka_unit_test(casts),
		cmocka_unit_test(halves_round_to_nearest_even),
		cmocka_unit_test(identities),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
