/* SPDX-License-Identifier: MIT */
/* Inline float32 functions. docs/architecture.md gives their measured errors. */
#ifndef BZ_CODEGEN_NEST_MATH_H
#define BZ_CODEGEN_NEST_MATH_H

#include "codegen/kir.h"
#include "codegen/target.h"

bz_kir_ref bz_inline_exp(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
bz_kir_ref bz_inline_log(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
bz_kir_ref bz_inline_tanh(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);
bz_kir_ref bz_inline_erf(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x);

/* @magnitude, whose sign bit is clear, with the sign of @x. For float64 too. */
bz_kir_ref bz_inline_with_sign(struct bz_kir *k, bz_kir_ref magnitude, bz_kir_ref x);

#endif
