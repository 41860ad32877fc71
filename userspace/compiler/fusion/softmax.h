/* SPDX-License-Identifier: MIT */
/*
 * Recognises a row group that is a softmax: exp(x - row max) / row sum, where x is any elementwise
 * work, perhaps with zeros for the rows that would be NaN. Attention can then skip masked
 * positions, and use an online softmax.
 */
#ifndef BZ_FUSION_SOFTMAX_H
#define BZ_FUSION_SOFTMAX_H

#include "compiler/fusion/group.h"

/* Matches @group along the one axis of @row. The result's members are NULL if it is no softmax. */
struct bz_softmax bz_match_softmax(const struct bz_group *group, const struct bz_loop *row);

#endif
