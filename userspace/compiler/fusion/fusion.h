/* SPDX-License-Identifier: MIT */
#ifndef BZ_FUSION_FUSION_H
#define BZ_FUSION_FUSION_H

#include "compiler/fusion/rules.h"

struct bz_decision {
	const struct bz_node *producer, *consumer;
	bool fused;
	const char *reason;
};

struct bz_fusion {
	struct bz_graph *graph;
	enum bz_fusion_level level;
	BZ_VEC(struct bz_group *) groups;     /* in the order that they run */
	BZ_VEC(struct bz_decision) decisions; /* in the order of their producers */
};

/* Divides @graph's body into groups. Its nodes are left as they are. */
struct bz_fusion *bz_fuse(struct bz_graph *graph, const struct bz_fusion_setup *setup);

/* Gives each unplaced value the device of its group in the first round. Returns false if idle. */
bool bz_place_by_groups(struct bz_graph *graph, const struct bz_fusion_options *options);

/* Marks, by value, the first round's groups that @target computes in 16 bits. May return NULL. */
const bool *bz_find_half_groups(struct bz_graph *graph, const struct bz_fusion_options *options,
				const struct bz_target *target);

#endif
