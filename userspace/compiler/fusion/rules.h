/* SPDX-License-Identifier: MIT */
/* What may join a group. levels.c says which rules each level follows. */
#ifndef BZ_FUSION_RULES_H
#define BZ_FUSION_RULES_H

#include "compiler/fusion/cost.h"
#include "compiler/fusion/group.h"
#include "compiler/fusion/options.h"

/* One round of fusion. */
struct bz_fusion_setup {
	struct bz_fusion_options options;
	const struct bz_target *target; /* Values with no placement of their own go there. */
	bool before_selection;	  /* This is the first round, whose groups become no kernels. */
	const bool *in_attention; /* It marks the matmuls that end up in attention, or is NULL. */
};

/* A node that a group reads, and might take in. */
struct bz_candidate {
	const struct bz_fusion_setup *setup;
	struct bz_node *node;
	const struct bz_estimate *estimate;
	struct bz_group *group;
	BZ_VEC(struct bz_read *) reads;	   /* all of the group's */
	BZ_VEC(struct bz_read *) distinct; /* the first at each access: one per would-be member */
	const char *refusal;		   /* why it stays out, or NULL */
};

/* Returns its objection, or NULL. */
typedef const char *bz_fusion_rule(const struct bz_candidate *c);

/* In rules.c. */
bz_fusion_rule bz_group_has_capacity, bz_stays_on_device, bz_fits_store, bz_fits_serial_work;
bz_fusion_rule bz_fits_contraction_operand, bz_reduction_fits_rows, bz_contraction_fits_tiles;
bz_fusion_rule bz_requantises_in_epilogue;

/* In basic_rule.c, loop_rule.c and gemm.c. */
bz_fusion_rule bz_fits_basic, bz_fits_loop, bz_fits_library;

/* The level `loop`'s view on computing a value more than once. */
const char *bz_twice_if_cheap(const struct bz_candidate *c, const struct bz_demand *demand);

/* Whether @node is a product with a result of rank 2 and one row or column, in either spelling. */
bool bz_is_matvec(const struct bz_node *node);

/* Whether @node only changes which elements of its operand are read. */
bool bz_is_view(const struct bz_node *node);

/* Whether other runtimes would launch nothing for the node either, so that it joins at any level.
 */
bool bz_is_addressing(const struct bz_candidate *c);

static inline enum bz_placement bz_placement_of(const struct bz_fusion_setup *setup,
						const struct bz_node *node)
{
	return node->results->placement ? node->results->placement : setup->target->placement;
}

#endif
