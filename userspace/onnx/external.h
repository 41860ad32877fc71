/* SPDX-License-Identifier: MIT */
/* The files beside a model that hold its weights. */
#ifndef BZ_ONNX_EXTERNAL_H
#define BZ_ONNX_EXTERNAL_H

#include "graph/graph.h"

struct bz_onnx_files {
	struct bz_graph *graph;	  /* whose mappings list them */
	const char *model;	  /* its path, or NULL if it came from memory */
	struct bz_arena *lasting; /* owns the mappings */
	struct bz_map mapped;	  /* by location */
};

/* The contents of the file at @location, which must be within the model's folder. */
struct bz_span bz_onnx_map_external(struct bz_onnx_files *files, const char *location);

#endif
