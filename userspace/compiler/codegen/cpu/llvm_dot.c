// SPDX-License-Identifier: MIT
/* BZ_KIR_DOT: an instruction of its own where there is one, and otherwise by way of 16-bit numbers.
 */
#include "compiler/codegen/cpu/llvm_emit.h"

#include <limits.h>

/* @number in each 16 bits of a vector as long as @words. */
static LLVMValueRef halves(struct bz_llvm *e, LLVMValueRef words, int number)
{
	struct bz_kir_value literal = {
		BZ_KIR_LITERAL,
		{ BRAZE_INT16, 2 * (int)LLVMGetVectorSize(LLVMTypeOf(words)) },
		.literal.integer = number,
	};

	return bz_llvm_emit_value(e, &literal);
}

/* Each 16 bits of @x, with its lower or else its upper byte extended over the other. */
static LLVMValueRef spread_byte(struct bz_llvm *e, LLVMValueRef x, bool lower, LLVMOpcode extend)
{
	LLVMValueRef shift = halves(e, x, CHAR_BIT);

	x = LLVMBuildBitCast(e->builder, x, LLVMTypeOf(shift), "");
	if (lower)
		x = LLVMBuildShl(e->builder, x, shift, "");
	return LLVMBuildBinOp(e->builder, extend, x, shift, "");
}

/* The sums of neighbouring products. The factors were bytes, so each product fits 16 bits. */
static LLVMValueRef dot_pairs(struct bz_llvm *e, LLVMValueRef *factors, LLVMTypeRef result)
{
	LLVMValueRef products;

	if (e->target->family == BZ_X86_64)
		return bz_llvm_intrinsic(e, e->target->llvm_dot, NULL, 0, factors, 2);
	products = LLVMBuildMul(e->builder, factors[0], factors[1], "");
	return bz_llvm_intrinsic(e, e->target->llvm_dot,
				 (LLVMTypeRef[]){ result, LLVMTypeOf(products) }, 2, &products, 1);
}

LLVMValueRef bz_llvm_dot_pairs(struct bz_llvm *e, LLVMValueRef left, LLVMValueRef right)
{
	LLVMTypeRef pairs = LLVMTypeOf(halves(e, left, 0));
	LLVMValueRef factors[] = { LLVMBuildBitCast(e->builder, left, pairs, ""),
				   LLVMBuildBitCast(e->builder, right, pairs, "") };

	return dot_pairs(e, factors, LLVMTypeOf(left));
}

static LLVMTypeRef bytes_like(struct bz_llvm *e, LLVMValueRef words)
{
	return LLVMVectorType(LLVMInt8TypeInContext(e->context),
			      BZ_INT8_PER_STEP * LLVMGetVectorSize(LLVMTypeOf(words)));
}

/* pmaddubsw takes the bytes as they are, but would saturate on larger weights. */
LLVMValueRef bz_llvm_multiply_pairs(struct bz_llvm *e, LLVMValueRef left, LLVMValueRef right)
{
	LLVMTypeRef bytes = bytes_like(e, left);
	LLVMValueRef factors[] = { LLVMBuildBitCast(e->builder, left, bytes, ""),
				   LLVMBuildBitCast(e->builder, right, bytes, "") };

	return bz_llvm_intrinsic(e, e->target->llvm_small_dot, NULL, 0, factors, 2);
}

LLVMValueRef bz_llvm_add_pairs(struct bz_llvm *e, LLVMValueRef pairs)
{
	LLVMTypeRef words = LLVMVectorType(LLVMInt32TypeInContext(e->context),
					   LLVMGetVectorSize(LLVMTypeOf(pairs)) / 2);

	return dot_pairs(e, (LLVMValueRef[]){ pairs, halves(e, LLVMGetUndef(words), 1) }, words);
}

static LLVMValueRef dot_instruction(struct bz_llvm *e, LLVMValueRef left, LLVMValueRef right,
				    LLVMValueRef sum)
{
	LLVMTypeRef types[] = { LLVMTypeOf(sum), bytes_like(e, sum) };

	if (e->target->family == BZ_X86_64)
		return bz_llvm_intrinsic(e, e->target->llvm_dot, NULL, 0,
					 (LLVMValueRef[]){ sum, left, right }, 3);
	return bz_llvm_intrinsic(
		e, e->target->llvm_dot, types, 2,
		(LLVMValueRef[]){ sum, LLVMBuildBitCast(e->builder, left, types[1], ""),
				  LLVMBuildBitCast(e->builder, right, types[1], "") },
		3);
}

/* a b = (a - 128) b - (-128) b, and the rows of a tile share the last term. */
static LLVMValueRef dot_by_signed(struct bz_llvm *e, LLVMValueRef left, LLVMValueRef right,
				  LLVMValueRef sum)
{
	LLVMValueRef signs = LLVMBuildBitCast(e->builder, halves(e, left, (int16_t)0x8080),
					      LLVMTypeOf(left), "");

	sum = dot_instruction(e, LLVMBuildXor(e->builder, left, signs, ""), right, sum);
	return LLVMBuildSub(e->builder, sum,
			    dot_instruction(e, signs, right, LLVMConstNull(LLVMTypeOf(sum))), "");
}

LLVMValueRef bz_llvm_dot(struct bz_llvm *e, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum,
			 enum bz_dot_range range)
{
	if (range == BZ_DOT_SMALL_B)
		return LLVMBuildAdd(e->builder, sum,
				    bz_llvm_add_pairs(e, bz_llvm_multiply_pairs(e, left, right)),
				    "");
	if (e->target->dot_is_signed && range == BZ_DOT_ANY)
		return dot_by_signed(e, left, right, sum);
	if (e->target->has_int8_dot)
		return dot_instruction(e, left, right, sum);
	for (int lower = 0; lower < 2; lower++) {
		LLVMValueRef pairs[] = { spread_byte(e, left, lower, LLVMLShr),
					 spread_byte(e, right, lower, LLVMAShr) };

		sum = LLVMBuildAdd(e->builder, sum, dot_pairs(e, pairs, LLVMTypeOf(sum)), "");
	}
	return sum;
}
