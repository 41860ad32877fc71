/* SPDX-License-Identifier: MIT */
/*
 * Recognises a row group that is a softmax: exp(x - top) / total, where x is any elementwise work,
 * perhaps with zeros for the rows that would be NaN. Attention can then skip what a mask closes,
 * and take a row in parts.
 */
#ifndef BZ_FUSION_SOFTMAX_H
#define BZ_FUSION_SOFTMAX_H

#include "compiler/fusion/group.h"

/* Of @group, along the single axis of @row. Its members are NULL if the group is anything else. */
struct bz_softmax bz_match_softmax(const struct bz_group *group, const struct bz_loop *row);

#endif
