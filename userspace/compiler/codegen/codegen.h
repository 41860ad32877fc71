/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CODEGEN_H
#define BZ_CODEGEN_CODEGEN_H

#include "base/code_cache.h"
#include "compiler/codegen/module.h"
#include "compiler/fusion/options.h"

enum bz_listing {
	BZ_LIST_NOTHING,
	BZ_LIST_KERNEL,
	BZ_LIST_LLVM,
	BZ_LIST_ASSEMBLY,
	BZ_LIST_CUDA,
};

struct bz_codegen_options {
	const char *target; /* one that bz_codegen_knows() */
	struct bz_fusion_options fusion;
	int threads; /* to compile with */
	enum bz_listing listing;
	const struct bz_code_cache *cache; /* or NULL; used from the calling thread only */
};

bool bz_codegen_knows(const char *target);

/*
 * Fuses @graph, which has been through bz_run_pipeline(), and generates its kernels. The graph's
 * nodes are left as they are, so it can be compiled again for another target. The module lives in
 * the graph's arena. Raises.
 */
struct bz_module *bz_codegen(struct bz_graph *graph, const struct bz_codegen_options *options);

#endif
