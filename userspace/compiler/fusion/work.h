/* SPDX-License-Identifier: MIT */
/* What a finished group has to do. */
#ifndef BZ_FUSION_WORK_H
#define BZ_FUSION_WORK_H

#include "compiler/fusion/group.h"

/* To and from memory, counting each value once and no more of it than the group reaches. */
const struct bz_expr *bz_group_bytes(struct bz_group *group);

/* Counts the simple operations of ops.h. A matmul has two per term. */
const struct bz_expr *bz_group_operations(struct bz_group *group);

#endif
