/* SPDX-License-Identifier: MIT */
/* Where a model runs, and how its code is made to run there. */
#ifndef BZ_RUNTIME_MODEL_SITE_H
#define BZ_RUNTIME_MODEL_SITE_H

#include "runtime/executor/runner.h"

struct bz_site {
	struct bz_device *device; /* It is NULL for a model that is only compiled. */
	struct bz_device *cpu;	  /* It runs the CPU's code in this process. A node has none. */
	struct bz_gpus gpus;	  /* These are a node's. */
	int threads;
	bool no_fallback;
};

/* It is a program, with the executables of it that a site runs. */
struct bz_compiled {
	struct bz_program program;
	const struct bz_executable *executable;	    /* On a node, this is the CPU's. */
	const struct bz_executable *gpu_executable; /* It is for a node's GPU, or NULL. */

	/* Loading sets these. */
	struct bz_runner *runner;
	struct bz_runner **stages;
};

/*
 * Loads @compiled until @arena is released. Unless @weights is NULL, the originals of those that
 * the CPU packs are released, and it gets the means to have them back. Raises.
 */
void bz_site_load(const struct bz_site *site, struct bz_arena *arena, struct bz_compiled *compiled,
		  struct bz_weights **weights);

#endif
