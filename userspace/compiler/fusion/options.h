/* SPDX-License-Identifier: MIT */
/* What users can set of fusion. They write it as a level and any settings: "loop,gpu=off". */
#ifndef BZ_FUSION_OPTIONS_H
#define BZ_FUSION_OPTIONS_H

#include "compiler/ir/graph.h"

/* Picks the table of rules that the fusion engine follows. */
enum bz_fusion_level {
	BZ_FUSION_FULL,
	BZ_FUSION_LOOP,
	BZ_FUSION_BASIC,
	BZ_FUSION_NONE,
	BZ_FUSION_LEVEL_COUNT
};

/* All zero is the default. */
struct bz_fusion_options {
	enum bz_fusion_level level;
	bool off[BZ_PLACE_GPU + 1]; /* by the placement of a producer */
	size_t smallest_region;
};

/* NULL gives the default. Raises. */
struct bz_fusion_options bz_fusion_options_parse(struct bz_arena *arena, const char *text);

/* Equal options get equal text. */
const char *bz_fusion_options_text(struct bz_arena *arena, const struct bz_fusion_options *options);

#endif
