// SPDX-License-Identifier: MIT
#include "compiler/fusion/levels.h"

static const char *only_addressing(const struct bz_candidate *c)
{
	return bz_is_addressing(c) ? NULL : "fusion is off";
}

static const char *never_twice(const struct bz_candidate *c __attribute__((unused)),
			       const struct bz_demand *demand)
{
	return demand->groups > 1 ? "several groups read it" : NULL;
}

static const char *twice_if_it_pays(const struct bz_candidate *c, const struct bz_demand *demand)
{
	if ((demand->packed && demand->groups == 1) ||
	    bz_recomputing_pays(&c->setup->target->costs, c->group->space.exprs, c->node->results,
				c->estimate, demand))
		return NULL;
	return "computing it again would cost more than storing it";
}

/* What no level may do, since no kernel could, or its result would be wrong. */
static bz_fusion_rule *const shared_rules[] = {
	bz_group_has_capacity, bz_stays_on_device, bz_fits_store, bz_fits_serial_work, NULL,
};

static bz_fusion_rule *const no_rules[] = { only_addressing, NULL };
static bz_fusion_rule *const basic_rules[] = { bz_fits_basic, NULL };
static bz_fusion_rule *const loop_rules[] = {
	bz_fits_loop,
	bz_fits_contraction_operand,
	bz_reduction_fits_rows,
	bz_contraction_fits_tiles,
	NULL,
};
static bz_fusion_rule *const full_rules[] = {
	bz_fits_contraction_operand, bz_reduction_fits_rows, bz_contraction_fits_tiles,
	bz_requantises_in_epilogue,  bz_fits_library,	     NULL,
};

const struct bz_level bz_levels[BZ_FUSION_LEVEL_COUNT] = {
	[BZ_FUSION_FULL] = { "full", full_rules, twice_if_it_pays, .merges_siblings = true,
			     .finds_attention = true, .transposes_weights = true },
	[BZ_FUSION_LOOP] = { "loop", loop_rules, bz_twice_if_cheap, .outputs_matvecs = true },
	[BZ_FUSION_BASIC] = { "basic", basic_rules, never_twice, .merges_siblings = false },
	[BZ_FUSION_NONE] = { "none", no_rules, never_twice, .merges_siblings = false },
};

static const char *first_objection(bz_fusion_rule *const *rule, const struct bz_candidate *c)
{
	const char *refusal = NULL;

	for (; *rule && !refusal; rule++)
		refusal = (*rule)(c);
	return refusal;
}

const char *bz_rules_refusal(const struct bz_candidate *candidate)
{
	return first_objection(shared_rules, candidate) ?:
		       first_objection(bz_levels[candidate->setup->options.level].rules, candidate);
}
