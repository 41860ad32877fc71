/* SPDX-License-Identifier: MIT */
/* Places temporaries in one arena, so that the plan holds for every size of the inputs. */
#ifndef BZ_ASSEMBLE_PLAN_H
#define BZ_ASSEMBLE_PLAN_H

#include "compiler/codegen/module.h"

struct bz_plan {
	const struct bz_expr *bytes;
	const struct bz_expr *
		*offsets; /* by storage id, on cache lines; NULL if not in the arena */
};

/* Plans the temporaries of @launches, which are some of @module's, in order. Raises. */
struct bz_plan bz_plan_memory(const struct bz_module *module, const struct bz_launch *launches,
			      size_t count);

#endif
