/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CODEGEN_H
#define BZ_CODEGEN_CODEGEN_H

#include "base/code_cache.h"
#include "compiler/codegen/module.h"
#include "compiler/fusion/fusion.h"

enum bz_listing {
	BZ_LIST_NOTHING,
	BZ_LIST_KERNEL,
	BZ_LIST_LLVM,
	BZ_LIST_ASSEMBLY,
	BZ_LIST_CUDA,
};

struct bz_codegen_options {
	const struct bz_target *target;
	bool decodes; /* Kernels that gain by it get a second form, for one row. */
	int threads;  /* to compile with */
	enum bz_listing listing;
	const struct bz_code_cache *cache; /* or NULL; used from the calling thread only */
	struct bz_map
		*memo; /* bz_codegen() gives a back end this, for what one module's groups share. */
};

/* Returns whether a target is called @name. Raises if this build has no back end for it. */
bool bz_codegen_knows(const char *name);

/* Schedules a kernel for each of @fusion's groups. The module is in the graph's arena. Raises. */
struct bz_module *bz_codegen(struct bz_fusion *fusion, const struct bz_codegen_options *options);

/*
 * Gives code to those of the @modules that are for the options' target. They are compiled together,
 * so that a model of many small stages keeps every thread busy. Raises.
 */
void bz_compile_modules(struct bz_arena *arena, struct bz_module *const *modules, size_t count,
			const struct bz_codegen_options *options);

#endif
