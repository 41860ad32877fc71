/* SPDX-License-Identifier: MIT */
/* One engine fuses at every level. A level is a list of rules, and a view on computing twice. */
#ifndef BZ_FUSION_LEVELS_H
#define BZ_FUSION_LEVELS_H

#include "compiler/fusion/rules.h"

struct bz_level {
	const char *name;
	bz_fusion_rule *const *rules; /* ends with NULL */

	/* Why a node that all its readers would take in is better stored, or NULL. */
	const char *(*reason_to_store)(const struct bz_candidate *c,
				       const struct bz_demand *demand);
	bool merges_siblings, finds_attention, transposes_weights;
	bool outputs_matvecs; /* such a group's kind is `output`, however it is computed */
};

extern const struct bz_level bz_levels[BZ_FUSION_LEVEL_COUNT];

/* The first objection of the rules that all levels share, and then of the level's own; or NULL. */
const char *bz_rules_refusal(const struct bz_candidate *candidate);

#endif
