/* SPDX-License-Identifier: MIT */
#ifndef BZ_FUSION_FUSION_H
#define BZ_FUSION_FUSION_H

#include "fusion/cost.h"
#include "fusion/group.h"
#include "fusion/level.h"

struct bz_decision {
	const struct bz_node *producer, *consumer;
	bool fused;
	const char *reason;
};

struct bz_fusion {
	struct bz_graph *graph;
	BZ_VEC(struct bz_group *) groups;     /* in the order that they run */
	BZ_VEC(struct bz_decision) decisions; /* in the order of their producers */
};

/* Divides @graph into groups. Its nodes are left as they are. */
struct bz_fusion *bz_fuse(struct bz_graph *graph, enum bz_fusion_level level,
			  const struct bz_prices *prices);

/*
 * JSON: { "nodes": the source model's count,
 *         "kernels": [{ "name", "kind", "ops": […], "nodes": [source nodes] }…],
 *         "decisions": [{ "producer", "consumer", "fused", "reason" }…] }
 */
const char *bz_fusion_report(const struct bz_fusion *fusion);

#endif
