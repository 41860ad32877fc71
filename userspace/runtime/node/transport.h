/* SPDX-License-Identifier: MIT */
/* The transport that submits jobs to the driver, through a device node. */
#ifndef BZ_RUNTIME_NODE_TRANSPORT_H
#define BZ_RUNTIME_NODE_TRANSPORT_H

#include "firmware-stubs/node.h"
#include "runtime/transport.h"

struct bz_node_options {
	const char *path; /* lasts as long as the transport */
	struct bz_gpus gpus;
	int threads;
	int priority; /* a DRM_BRAZE_PRIORITY_* class */
	bool no_fallback;
};

/* @cpu and @gpu are executables of @program, and runs are bound for @cpu. @gpu may be NULL. Raises.
 */
struct bz_transport *bz_node_transport(struct bz_arena *arena, const struct bz_program *program,
				       const struct bz_executable *cpu,
				       const struct bz_executable *gpu,
				       const struct bz_node_options *options);

#endif
