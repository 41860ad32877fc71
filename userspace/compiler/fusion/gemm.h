/* SPDX-License-Identifier: MIT */
/*
 * Recognises the groups that are one GEMM of a BLAS library: D = cast(A * B + bias), where the bias
 * and the cast are optional. The rule that keeps large matmuls so plain uses the same matcher.
 */
#ifndef BZ_COMPILER_FUSION_GEMM_H
#define BZ_COMPILER_FUSION_GEMM_H

#include "compiler/fusion/group.h"

/* Each operand is a read from memory. Whether its strides suit a library is left to the caller. */
struct bz_gemm_operands {
	const struct bz_read *a, *b;
	const struct bz_read *bias; /* This is NULL if there is none. */
};

/* Returns whether the finished output @group is a GEMM, and if so fills in @gemm. */
bool bz_match_gemm(const struct bz_group *group, struct bz_gemm_operands *gemm);

#endif
