/* SPDX-License-Identifier: MIT */
/* Finds braze's device nodes. libdrm's own enumeration knows nothing of accelerators. */
#ifndef BZ_RUNTIME_DEVICE_NODE_DISCOVER_H
#define BZ_RUNTIME_DEVICE_NODE_DISCOVER_H

#include <braze/braze.h>

#include "base/arena.h"
#include "firmware-stubs/node.h"

/* Opens the node at @path for as long as it takes to list its @gpus. */
struct braze_error *bz_node_probe(const char *path, struct bz_gpus *gpus);

enum bz_node_filter {
	BZ_NODES_WITH_GPU,
	BZ_NODES_WITHOUT_GPU,
	BZ_NODES_UNUSABLE,
};

/* Returns the path of the first node that passes @filter, or NULL, and gives its @gpus. Raises. */
const char *bz_find_node(enum bz_node_filter filter, struct bz_arena *arena, struct bz_gpus *gpus);

/* As braze_list_devices(). */
void bz_list_nodes(enum bz_node_filter filter,
		   void (*visit)(const struct braze_device *device, void *context), void *context);

#endif
