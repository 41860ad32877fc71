/* SPDX-License-Identifier: MIT */
/* Inline float32 functions. docs/architecture.md gives their measured errors. */
#ifndef BZ_CODEGEN_NEST_MATH_H
#define BZ_CODEGEN_NEST_MATH_H

#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

bz_kir_ref bz_inline_exp(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
bz_kir_ref bz_inline_log(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
bz_kir_ref bz_inline_tanh(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
bz_kir_ref bz_inline_erf(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);

/* With the highest power first. For float64 too. */
bz_kir_ref bz_inline_polynomial(struct bz_kir *k, bz_kir_ref x, const double *coefficients,
				size_t count);

#define BZ_POLYNOMIAL(k, x, coefficients) \
	bz_inline_polynomial(k, x, coefficients, BZ_COUNT_OF(coefficients))

/* Floats both: the mantissa is between the square roots of 1/2 and 2. */
struct bz_float_parts {
	bz_kir_ref mantissa, exponent;
};

/* Of a positive, normal @x. */
struct bz_float_parts bz_inline_split(struct bz_kir *k, bz_kir_ref x);

/* @magnitude, whose sign bit is clear, with the sign of @x. For float64 too. */
bz_kir_ref bz_inline_with_sign(struct bz_kir *k, bz_kir_ref magnitude, bz_kir_ref x);

#endif
