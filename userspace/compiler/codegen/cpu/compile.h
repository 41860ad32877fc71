/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_COMPILE_H
#define BZ_CODEGEN_CPU_COMPILE_H

#include "compiler/codegen/generator.h"

/* Gives each unit its code, from the cache or from LLVM on several threads, and any listing. */
void bz_cpu_compile(struct bz_arena *arena, struct bz_unit *const *units, size_t count,
		    const struct bz_codegen_options *options);

#endif
