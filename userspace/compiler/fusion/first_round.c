// SPDX-License-Identifier: MIT
/*
 * The first round of fusion forms `basic` groups, without casts. They become no kernels. Instead
 * each gets one device, which saves transfers within it, and one precision, which saves casts.
 */
#include "compiler/fusion/fusion.h"

static const struct bz_fusion *first_round(struct bz_graph *graph, struct bz_fusion_options options,
					   const struct bz_target *target)
{
	options.level = BZ_FUSION_BASIC;
	return bz_fuse(graph,
		       &(struct bz_fusion_setup){ options, target, .before_selection = true });
}

static bool has_placements(const struct bz_graph *graph)
{
	bz_each_node(node, &graph->body)
		if (node->results->placement)
			return true;
	return false;
}

bool bz_place_by_groups(struct bz_graph *graph, const struct bz_fusion_options *options)
{
	static const struct bz_target unknown;
	const struct bz_fusion *fusion;

	if (options->level == BZ_FUSION_NONE || !has_placements(graph))
		return false;
	fusion = first_round(graph, *options, &unknown);
	bz_vec_each(group, &fusion->groups) {
		bz_vec_each(member, &(*group)->members) {
			struct bz_node *node = (*member)->node;

			if (!node->results->placement && !bz_is_view(node))
				node->results->placement = (*group)->placement;
		}
	}
	return true;
}

static bool can_stay_half(const struct bz_target *target, const struct bz_node *node)
{
	return bz_target_computes_in_half(target, node->op, node->results->dtype);
}

static bool any_can_stay_half(const struct bz_target *target, const struct bz_graph *graph)
{
	bz_each_node(node, &graph->body)
		if (can_stay_half(target, node))
			return true;
	return false;
}

const bool *bz_find_half_groups(struct bz_graph *graph, const struct bz_fusion_options *options,
				const struct bz_target *target)
{
	const struct bz_fusion *fusion;
	bool *stays_half;

	if (options->level == BZ_FUSION_NONE || !any_can_stay_half(target, graph))
		return NULL;
	fusion = first_round(graph, *options, target);
	stays_half = bz_new_array(graph->arena, bool, graph->value_count);
	bz_vec_each(group, &fusion->groups) {
		size_t count = 0;

		bz_vec_each(member, &(*group)->members)
			count += can_stay_half(target, (*member)->node);
		/* One node alone is no group. */
		bz_vec_each(member, &(*group)->members)
			stays_half[(*member)->node->results->id] =
				count > 1 && can_stay_half(target, (*member)->node);
	}
	return stays_half;
}
