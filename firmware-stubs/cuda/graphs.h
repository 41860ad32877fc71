/* SPDX-License-Identifier: MIT */
/*
 * CUDA graphs for series of launches that recur. A graph goes by its kernels alone, and the nodes
 * whose sizes or addresses have changed are updated in place, so one serves a whole sequence.
 *
 * Graphs are built node by node, for a capture would make a device-wide wait in any other thread
 * fail. cuBLASLt can only be captured, so its calls lie between graphs.
 */
#ifndef BZ_FIRMWARE_CUDA_GRAPHS_H
#define BZ_FIRMWARE_CUDA_GRAPHS_H

#include "base/hash.h"
#include "firmware-stubs/cuda/launch.h"

#define BZ_MAX_GRAPHS 64

/* These launches lie end to end, and have their candidates. */
struct bz_series {
	struct bz_cuda_launch *first, *end;
};

/* A zeroed one is empty. The calls need the context to be current. */
struct bz_graphs {
	struct bz_graph_slot {
		struct bz_digest key;
		uint64_t last_use; /* It is zero if the slot is free. */
		CUresult failure;
		/* These are NULL until the second use. */
		CUgraph graph;
		CUgraphExec executable;
		CUgraphNode *nodes;
		struct bz_cuda_launch *launches; /* The nodes have these parameters. */
	} slots[BZ_MAX_GRAPHS];
	uint64_t uses;
};

/* Launches @series, which has no call of cuBLASLt, as a graph if it has been seen before. */
CUresult bz_graphs_launch(struct bz_graphs *graphs, struct bz_launcher *launcher,
			  struct bz_series series);

/* Counts @series as seen, although it was launched piecemeal. */
void bz_graphs_note(struct bz_graphs *graphs, struct bz_series series);

void bz_graphs_release(struct bz_graphs *graphs);

#endif
