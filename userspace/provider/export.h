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

struct bz_export_request {
	const OrtGraph *graph; /* It gives the opsets. */
	bz_ort_nodes nodes;
	bz_ort_values outputs;
	/* It has the names of the model's own inputs, whose shapes ONNX Runtime checks. */
	const struct bz_map *checked;
	int guessed_rank; /* Unless it is BZ_NO_GUESS, inputs of unknown rank are declared with it.
			   */
};

/* Raises if a node has something that cannot be written. */
struct bz_exported bz_export(struct bz_arena *arena, const struct bz_export_request *request);

#endif
