// SPDX-License-Identifier: MIT
/* BZ_KIR_DOT. The target names the intrinsic, and the intrinsic's declaration tells the rest. */
#include "compiler/codegen/cpu/llvm_emit.h"

#include <limits.h>
#include <string.h>

#include "base/error.h"

static LLVMTypeRef factors_for(struct bz_llvm *e, const struct bz_dot_info *info, LLVMTypeRef sums)
{
	unsigned int bits = CHAR_BIT * (unsigned int)bz_dtypes[info->b].size;

	return LLVMVectorType(info->b == BRAZE_BFLOAT16 ? LLVMBFloatTypeInContext(e->context) :
							  LLVMIntTypeInContext(e->context, bits),
			      (unsigned int)info->k * LLVMGetVectorSize(sums));
}

LLVMValueRef bz_llvm_dot(struct bz_llvm *e, enum bz_dot dot, LLVMTypeRef type, LLVMValueRef *x)
{
	const char *name = e->target->dots[dot];
	unsigned int id = LLVMLookupIntrinsicID(name, strlen(name)), count;
	LLVMTypeRef overloads[] = { type, factors_for(e, &bz_dots[dot], type) }, signature;
	LLVMValueRef all[] = { x[2] ?: LLVMConstNull(type), x[0], x[1] }, *arguments;
	LLVMTypeRef parameters[BZ_COUNT_OF(all)];
	LLVMValueRef function, result;

	bz_assert(id);
	function = LLVMGetIntrinsicDeclaration(
		e->module, id, overloads,
		LLVMIntrinsicIsOverloaded(id) ? BZ_COUNT_OF(overloads) : 0);
	signature = LLVMGlobalGetValueType(function);
	count = LLVMCountParamTypes(signature);
	bz_assert(count <= BZ_COUNT_OF(all));
	LLVMGetParamTypes(signature, parameters);
	/* An instruction that does not accumulate takes the factors alone. */
	arguments = all + BZ_COUNT_OF(all) - count;
	for (unsigned int i = 0; i < count; i++)
		arguments[i] = LLVMBuildBitCast(e->builder, arguments[i], parameters[i], "");
	result = LLVMBuildCall2(e->builder, signature, function, arguments, count, "");
	return arguments != all && x[2] ? LLVMBuildAdd(e->builder, x[2], result, "") : result;
}
