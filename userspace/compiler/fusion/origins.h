/* SPDX-License-Identifier: MIT */
/* Which nodes of the source model a kernel is credited to, in reports, profiles and traces. */
#ifndef BZ_FUSION_ORIGINS_H
#define BZ_FUSION_ORIGINS_H

#include "compiler/fusion/fusion.h"

typedef BZ_VEC(const char *) bz_origins;

/* Returns, for each value's id, whether more than one kernel computes that value. */
const bool *bz_find_recomputed(const struct bz_fusion *fusion);

/*
 * Returns the names of the source nodes in @group's kernel, each once. Those that only this kernel
 * computes come first, so a list that is cut short still tells the layers of a model apart.
 */
bz_origins bz_kernel_origins(struct bz_arena *arena, const struct bz_group *group,
			     const bool *recomputed);

#endif
