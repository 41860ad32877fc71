// SPDX-License-Identifier: MIT
/* BZ_KIR_DOT: one instruction with VNNI, and otherwise two dot products of 16-bit pairs. */
#include "codegen/cpu/llvm_emit.h"

#include <limits.h>

/* Each 16 bits of @x, with its lower or else its upper byte extended over the other. */
static LLVMValueRef spread_byte(struct bz_llvm *e, LLVMValueRef x, bool lower, LLVMOpcode extend)
{
	struct bz_kir_value eight = {
		BZ_KIR_LITERAL,
		{ BRAZE_INT16, 2 * (int)LLVMGetVectorSize(LLVMTypeOf(x)) },
		.literal.integer = CHAR_BIT,
	};
	LLVMValueRef shift = bz_llvm_emit_value(e, &eight);

	x = LLVMBuildBitCast(e->builder, x, LLVMTypeOf(shift), "");
	if (lower)
		x = LLVMBuildShl(e->builder, x, shift, "");
	return LLVMBuildBinOp(e->builder, extend, x, shift, "");
}

/* The sums of neighbouring products. The factors were bytes, so each product fits 16 bits. */
static LLVMValueRef dot_pairs(struct bz_llvm *e, LLVMValueRef *factors, LLVMTypeRef result)
{
	LLVMValueRef products;

	if (e->target->architecture == BZ_X86_64)
		return bz_llvm_intrinsic(e, e->target->llvm_dot, NULL, 0, factors, 2);
	products = LLVMBuildMul(e->builder, factors[0], factors[1], "");
	return bz_llvm_intrinsic(e, e->target->llvm_dot,
				 (LLVMTypeRef[]){ result, LLVMTypeOf(products) }, 2, &products, 1);
}

/* pmaddubsw would take the bytes as they are, but it saturates. */
LLVMValueRef bz_llvm_dot(struct bz_llvm *e, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum)
{
	if (e->target->has_byte_dot)
		return bz_llvm_intrinsic(e, e->target->llvm_dot, NULL, 0,
					 (LLVMValueRef[]){ sum, left, right }, 3);
	for (int lower = 0; lower < 2; lower++) {
		LLVMValueRef pairs[] = { spread_byte(e, left, lower, LLVMLShr),
					 spread_byte(e, right, lower, LLVMAShr) };

		sum = LLVMBuildAdd(e->builder, sum, dot_pairs(e, pairs, LLVMTypeOf(sum)), "");
	}
	return sum;
}
