/* SPDX-License-Identifier: MIT */
/*
 * Finds attention among finished groups: a matmul, any work along its rows, and a second matmul
 * that sums along those rows. Such a chain needs only a few rows in memory at a time.
 */
#ifndef BZ_FUSION_ATTENTION_H
#define BZ_FUSION_ATTENTION_H

#include "compiler/fusion/fusion.h"

/* Links each chain through `feeder`, and moves its groups together, to where the last one runs. */
void bz_find_attention(struct bz_fusion *fusion, const struct bz_target *target);

/* Marks, by value, the matmuls of those chains. Returns NULL if there are none. */
const bool *bz_attention_matmuls(const struct bz_fusion *fusion);

/*
 * Lists the axes of @group's outer loop other than its columns in @axes, from the one that @index
 * walks fastest. Returns how many, or zero unless they number dense rows of @length in that way.
 */
size_t bz_row_order(const struct bz_group *group, const struct bz_expr *index,
		    const struct bz_expr *length, const struct bz_axis **axes);

#endif
