/* SPDX-License-Identifier: MIT */
/* Where a model runs, and how code is made to run there. */
#ifndef BZ_API_SITE_H
#define BZ_API_SITE_H

#include "runtime/node/transport.h"
#include "runtime/runner.h"
#include "runtime/weights.h"

struct bz_site {
	struct bz_node_options node; /* with no path, the model runs in-process */
	struct bz_backend *gpu;	     /* that it runs on in-process, or NULL */
	int gpu_ordinal;	     /* of that, or -1 */
	struct bz_weights *weights;  /* to release as they are packed, or NULL */
};

/* @gpu is for a node's GPU, or NULL. The runner goes with @arena. Raises. */
struct bz_runner *bz_site_open(struct bz_arena *arena, const struct bz_site *site,
			       const struct bz_program *program,
			       const struct bz_executable *executable,
			       const struct bz_executable *gpu);

#endif
