// SPDX-License-Identifier: MIT
/*
 * The round before kernel selection. A value with no placement goes to the device of the basic
 * group that it falls in, which saves a transfer within the group.
 */
#include "compiler/fusion/fusion.h"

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
	struct bz_fusion_setup setup = { *options, &unknown, .before_selection = true };
	struct bz_fusion *fusion;

	if (options->level == BZ_FUSION_NONE || !has_placements(graph))
		return false;
	setup.options.level = BZ_FUSION_BASIC;
	fusion = bz_fuse(graph, &setup);
	bz_vec_each(group, &fusion->groups) {
		bz_vec_each(member, &(*group)->members) {
			struct bz_node *node = (*member)->node;

			if (!node->results->placement && !bz_is_view(node))
				node->results->placement = (*group)->placement;
		}
	}
	return true;
}
