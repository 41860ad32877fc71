/* SPDX-License-Identifier: MIT */
/* Inline float32 functions that work in float64, and leave rare operands to the C library. */
#ifndef BZ_CODEGEN_NEST_WIDE_MATH_H
#define BZ_CODEGEN_NEST_WIDE_MATH_H

#include "compiler/codegen/kir.h"

struct bz_attempt {
	bz_kir_ref result;
	bz_kir_ref holds; /* the lanes in which it is right */
};

/* A function of one operand ignores the second. */
struct bz_attempt bz_attempt_sin(struct bz_kir *k, bz_kir_ref x, bz_kir_ref unused);
struct bz_attempt bz_attempt_cos(struct bz_kir *k, bz_kir_ref x, bz_kir_ref unused);
struct bz_attempt bz_attempt_pow(struct bz_kir *k, bz_kir_ref x, bz_kir_ref y);

#endif
