/* SPDX-License-Identifier: MIT */
/* What may join a group, at each fusion level. */
#ifndef BZ_FUSION_RULES_H
#define BZ_FUSION_RULES_H

#include "fusion/cost.h"
#include "fusion/group.h"
#include "fusion/level.h"

/* A node that a group reads, and might take in. */
struct bz_candidate {
	struct bz_node *node;
	const struct bz_estimate *estimate;
	const struct bz_prices *prices;
	struct bz_group *group;
	BZ_VEC(struct bz_read *) reads;	   /* all of the group's */
	BZ_VEC(struct bz_read *) distinct; /* the first at each access: one per would-be member */
	const char *refusal;		   /* why it stays out, or NULL */
};

/* Follows @level's table of rules, and returns the first one's objection, or NULL. */
const char *bz_rules_refusal(enum bz_fusion_level level, const struct bz_candidate *candidate);

/* The rule that leaves large matrix products in a form that a library takes. */
const char *bz_fits_library(const struct bz_candidate *c);

/* Whether @node only changes which elements of its operand are read. */
bool bz_is_view(const struct bz_node *node);

#endif
