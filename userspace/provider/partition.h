/* SPDX-License-Identifier: MIT */
/* Chooses the nodes that braze takes, and groups them into partitions. */
#ifndef BZ_PROVIDER_PARTITION_H
#define BZ_PROVIDER_PARTITION_H

#include "provider/ort.h"

struct bz_partition_request {
	const OrtGraph *graph;
	const OrtLogger *logger;      /* It is told why each node is left to ONNX Runtime. */
	const struct bz_map *checked; /* This is as in bz_export_request. */
	/* If not, nodes with subgraphs stay with ONNX Runtime, and so do their insides. */
	bool takes_control_flow;
};

typedef BZ_VEC(bz_ort_nodes) bz_partitions;

/* No path leaves a partition and enters it again, and braze has accepted each as a whole. */
bz_partitions bz_choose_partitions(struct bz_arena *arena,
				   const struct bz_partition_request *request);

#endif
