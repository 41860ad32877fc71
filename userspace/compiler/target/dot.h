/* SPDX-License-Identifier: MIT */
/*
 * The matrix instructions of CPUs. Each multiplies the `k` factors in a lane of one vector by those
 * in the same lane of another, and adds up the products. With one operand broadcast, that is a
 * 1 × k by k × lanes product, and a panel is packed with `k` steps of a column side by side.
 */
#ifndef BZ_COMPILER_TARGET_DOT_H
#define BZ_COMPILER_TARGET_DOT_H

#include "base/dtype.h"

enum bz_dot {
	BZ_DOT_U8_S8,
	BZ_DOT_S8_S8,
	BZ_DOT_U8_S8_TO_S16, /* The instruction saturates, so no sum may leave the range. */
	BZ_DOT_S16,
	BZ_DOT_BF16, /* Subnormal factors and sums count as zero. */
	BZ_DOT_COUNT
};

struct bz_dot_info {
	enum braze_dtype a, b, sum;
	int k;
};

extern const struct bz_dot_info bz_dots[BZ_DOT_COUNT];

#endif
