/* SPDX-License-Identifier: MIT */
/* Writes some nodes of ONNX Runtime's graph as an ONNX model, which is how braze takes them. */
#ifndef BZ_PROVIDER_EXPORT_H
#define BZ_PROVIDER_EXPORT_H

#include <braze/onnx.h>

#include "provider/ort.h"

struct bz_exported {
	/* Large initializers are external data, which stays in ONNX Runtime's memory. */
	BZ_VEC(struct braze_file) files;
	bz_ort_values inputs; /* The nodes read these, which are neither made there nor constant. */
};

#define BZ_NO_GUESS (-1)

/*
 * @graph gives the opsets. An input whose rank is unknown is declared with @guessed_rank, unless
 * that is BZ_NO_GUESS. Raises if a node has something that cannot be written.
 */
struct bz_exported bz_export(struct bz_arena *arena, const OrtGraph *graph,
			     const bz_ort_nodes *nodes, const bz_ort_values *outputs,
			     int guessed_rank);

#endif
