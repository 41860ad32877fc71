/* SPDX-License-Identifier: MIT */
/* What a back end does: it schedules a group as kernel IR, and turns that into code. */
#ifndef BZ_CODEGEN_GENERATOR_H
#define BZ_CODEGEN_GENERATOR_H

#include "base/hash.h"
#include "compiler/codegen/codegen.h"
#include "compiler/codegen/formula.h"
#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

#define BZ_MAX_PREPARATIONS 3

/* A preparation is a kernel that runs on loading, and fills a buffer of prepacked weights. */
struct bz_preparation {
	struct bz_kir *kernel;
	const struct bz_expr *bytes;
	const struct bz_panels *panels; /* This is NULL unless the kernel only moves elements. */
};

struct bz_schedule {
	struct bz_kir *kernel;
	struct bz_preparation preparations[BZ_MAX_PREPARATIONS]; /* Unused ones have no kernel. */
	/* Unless this is NULL, a temporary of so many bytes takes the first preparation's place. */
	const struct bz_expr *workspace_bytes;
};

/* One of a module's distinct kernels. */
struct bz_unit {
	const struct bz_kir *kir;
	struct bz_span key; /* the IR and the descriptor, which decide its code */
	size_t number;	    /* its position in its module */
	struct bz_blob blob;
	const char *listing;
};

struct bz_generator {
	struct bz_schedule (*schedule)(const struct bz_body *body,
				       const struct bz_codegen_options *options);
	/* Gives each unit its code, and any listing that the options ask for. */
	void (*compile)(struct bz_arena *arena, struct bz_unit *const *units, size_t count,
			const struct bz_codegen_options *options);
};

extern const struct bz_generator bz_cpu_generator, bz_cuda_generator;

#endif
