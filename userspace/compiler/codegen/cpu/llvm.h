/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_LLVM_H
#define BZ_CODEGEN_CPU_LLVM_H

#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

enum bz_llvm_output {
	BZ_LLVM_OBJECT,
	BZ_LLVM_ASSEMBLY,
	BZ_LLVM_IR,
};

/* Only reads @kir, so several threads may compile at once, each into its own @arena. */
struct bz_span bz_llvm_compile(struct bz_arena *arena, const struct bz_kir *kir,
			       const struct bz_target *target, enum bz_llvm_output output);

#endif
