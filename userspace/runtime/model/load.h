/* SPDX-License-Identifier: MIT */
/* From a file, memory or a graph to a model that is ready to run. */
#ifndef BZ_RUNTIME_MODEL_LOAD_H
#define BZ_RUNTIME_MODEL_LOAD_H

#include "runtime/model/model.h"

/* One of the first four says what to load. */
struct bz_load {
	const char *path;
	struct bz_span memory;
	struct bz_graph *graph;		    /* Loading changes it, and keeps nothing of it. */
	const struct braze_model *original; /* Its gradient is loaded, for these inputs: */
	const char *const *wrt;
	size_t wrt_count;
	struct bz_memory_files beside; /* These hold the external data of `memory`. */

	const struct bz_compiler *compiler;
	struct braze_options options;
};

struct braze_error *bz_model_load(const struct bz_load *load, struct braze_model **model);

/* Accepts NULL. */
void bz_model_free(struct braze_model *model);

#endif
