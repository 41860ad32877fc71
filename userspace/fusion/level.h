/* SPDX-License-Identifier: MIT */
#ifndef BZ_FUSION_LEVEL_H
#define BZ_FUSION_LEVEL_H

/* Picks the table of rules that the fusion engine follows. */
enum bz_fusion_level {
	BZ_FUSION_FULL,
	BZ_FUSION_NONE,
	BZ_FUSION_LEVEL_COUNT
};

const char *bz_fusion_level_name(enum bz_fusion_level level);

#endif
