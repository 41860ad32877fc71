/* SPDX-License-Identifier: MIT */
/* Kernel IR to LLVM IR: llvm_flow.c has the function and its control flow, llvm_value.c the rest.
 */
#ifndef BZ_CODEGEN_CPU_LLVM_EMIT_H
#define BZ_CODEGEN_CPU_LLVM_EMIT_H

#include <llvm-c/Core.h>

#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

struct bz_llvm {
	struct bz_arena *arena;
	const struct bz_kir *kir;
	const struct bz_target *target;
	LLVMContextRef context;
	LLVMModuleRef module;
	LLVMBuilderRef builder;

	LLVMValueRef function;
	LLVMValueRef *values;  /* by instruction; for a variable, what it holds now */
	LLVMValueRef *buffers; /* by number; BZ_KIR_SCRATCH too */
	bool has_streamed;
};

/* Adds the kernel to the module, as a bz_cpu_kernel_fn. */
void bz_llvm_emit_kernel(struct bz_llvm *e);

/* Any instruction but those of variables and control flow. */
LLVMValueRef bz_llvm_emit_value(struct bz_llvm *e, const struct bz_kir_value *value);

/* @x holds both factors, and the sum or NULL. The result has that @type. */
LLVMValueRef bz_llvm_dot(struct bz_llvm *e, enum bz_dot dot, LLVMTypeRef type, LLVMValueRef *x);

/* Where a load or a store begins. */
LLVMValueRef bz_llvm_address(struct bz_llvm *e, const struct bz_kir_value *access);

LLVMValueRef bz_llvm_index(struct bz_llvm *e, int64_t value);

/* The address of the bz_cpu_call's field at @offset. */
LLVMValueRef bz_llvm_field(struct bz_llvm *e, size_t offset);

/* Entry @index, of @type, of the table that the field at @offset points to. */
LLVMValueRef bz_llvm_entry(struct bz_llvm *e, size_t offset, LLVMTypeRef type, int64_t index);

/* Calls an intrinsic whose overloaded types are @types. */
LLVMValueRef bz_llvm_intrinsic(struct bz_llvm *e, const char *name, LLVMTypeRef *types,
			       size_t type_count, LLVMValueRef *arguments, unsigned int count);

#endif
