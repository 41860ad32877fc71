/* SPDX-License-Identifier: MIT */
/* All that the runtime asks of a compiler. libbraze-rt has none. The calls may raise. */
#ifndef BZ_RUNTIME_COMPILER_H
#define BZ_RUNTIME_COMPILER_H

#include "runtime/source.h"

typedef BZ_VEC(const char *) bz_targets;

struct bz_compiler {
	/* Returns whether it can make code for @target, which is named as in a code object. */
	bool (*knows)(const char *target);

	/* The program lives in @arena, and has an executable for each of the known @targets. */
	struct bz_program (*compile)(struct bz_arena *arena, const struct bz_source *source,
				     const bz_targets *targets);

	/* Returns the generated code for @target, at the @stage that braze_model_explain() names.
	 */
	const char *(*list)(struct bz_arena *arena, const struct bz_source *source,
			    const char *target, const char *stage);
};

/* It knows no target, and its errors say what to use instead. */
extern const struct bz_compiler bz_no_compiler;

#endif
