/* SPDX-License-Identifier: MIT */
/* Matrix instructions in kernel IR. The factors are packed into int32s, which are called words. */
#ifndef BZ_COMPILER_CODEGEN_CPU_DOT_H
#define BZ_COMPILER_CODEGEN_CPU_DOT_H

#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

/* Two products of such a signed byte with an unsigned one add up within 16 bits. */
#define BZ_SMALL_WEIGHT 64

enum bz_byte_range {
	BZ_ANY_BYTES,
	BZ_SMALL_A, /* The unsigned bytes are below 128. */
	BZ_SMALL_B, /* The signed ones are within BZ_SMALL_WEIGHT. */
};

/*
 * Returns @sum, which may be NULL, plus the products. One operand may be a scalar. If the target
 * lacks the instruction, this spells it out.
 */
bz_kir_ref bz_dot(struct bz_kir *k, const struct bz_target *target, enum bz_dot dot, bz_kir_ref a,
		  bz_kir_ref b, bz_kir_ref sum);

/* As BZ_DOT_U8_S8, by the fastest instructions of @target that cannot saturate in that @range. */
bz_kir_ref bz_dot_bytes(struct bz_kir *k, const struct bz_target *target, bz_kir_ref a,
			bz_kir_ref b, bz_kir_ref sum, enum bz_byte_range range);

/* Returns @sum, which may be NULL, plus the int32 sums of neighbouring int16 @pairs. */
bz_kir_ref bz_add_pairs(struct bz_kir *k, const struct bz_target *target, bz_kir_ref pairs,
			bz_kir_ref sum);

#endif
