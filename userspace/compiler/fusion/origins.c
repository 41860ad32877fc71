// SPDX-License-Identifier: MIT
#include "compiler/fusion/origins.h"

#include <string.h>

struct listing {
	struct bz_arena *arena;
	const bool *recomputed;
	bz_origins origins;
	struct bz_map listed;
};

const bool *bz_find_recomputed(const struct bz_fusion *fusion)
{
	const struct bz_graph *graph = fusion->graph;
	bool *recomputed = bz_new_array(graph->arena, bool, graph->value_count);
	const struct bz_group **holders =
		bz_new_array(graph->arena, const struct bz_group *, graph->value_count);

	bz_vec_each(kernel, &fusion->groups) {
		for (const struct bz_group *part = *kernel; part && !(*kernel)->feeds;
		     part = part->feeder) {
			bz_vec_each(member, &part->members) {
				size_t id = (*member)->node->results->id;

				recomputed[id] |= holders[id] && holders[id] != *kernel;
				holders[id] = *kernel;
			}
		}
	}
	return recomputed;
}

static void add_origin(struct listing *listing, struct bz_node *node)
{
	void **seen;

	if (!node || !node->origin)
		return;
	seen = bz_map_slot(listing->arena, &listing->listed, node->origin, strlen(node->origin));
	if (!*seen)
		bz_vec_push(listing->arena, &listing->origins, node->origin);
	*seen = node;
}

static void add_members(struct listing *listing, const struct bz_group *group, bool recomputed)
{
	if (group->feeder)
		add_members(listing, group->feeder, recomputed);
	for (size_t i = group->members.count; i-- > 0;) {
		const struct bz_member *member = group->members.items[i];

		if ((listing->recomputed[member->node->results->id] && !member->stored) ==
		    recomputed)
			add_origin(listing, member->node);
	}
}

bz_origins bz_kernel_origins(struct bz_arena *arena, const struct bz_group *group,
			     const bool *recomputed)
{
	struct listing listing = { arena, .recomputed = recomputed };
	const struct bz_node *root = bz_group_root(group);

	add_members(&listing, group, false);
	/* A root that a pass has merged from several nodes is credited to its readers. */
	if (!root->origin)
		bz_each_use(use, root->results)
			add_origin(&listing, use->node);
	add_members(&listing, group, true);
	return listing.origins;
}
