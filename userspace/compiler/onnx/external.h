/* SPDX-License-Identifier: MIT */
/*
 * The files beside a model that hold its weights. All are read when the model is loaded, because a
 * later import, for a variant, must see the same bytes whatever has happened to the files since.
 */
#ifndef BZ_ONNX_EXTERNAL_H
#define BZ_ONNX_EXTERNAL_H

#include "compiler/ir/graph.h"
#include "runtime/source.h"

struct bz_onnx_external_data;

/* @model is the model's path, or NULL if it came from memory. @arena gets the files' contents. */
struct bz_onnx_external_data *bz_onnx_external_data_new(struct bz_arena *arena, const char *model);

/* Has @files, which are not copied, serve the locations that they are named after. */
void bz_onnx_add_external(struct bz_onnx_external_data *data, const struct bz_memory_files *files);

/*
 * Reads the file at @location, which must be within the model's folder. A failure is kept for
 * bz_onnx_external_file() to raise, since no node may need that file.
 */
void bz_onnx_read_external(struct bz_onnx_external_data *data, const char *location);

/* The external data as one graph uses it. */
struct bz_onnx_files {
	struct bz_graph *graph;
	const struct bz_onnx_external_data *data;
	struct bz_map listed; /* The files that are among the graph's mappings already. */
};

/* Returns the contents of the file that was read for @location. */
struct bz_span bz_onnx_external_file(struct bz_onnx_files *files, const char *location);

#endif
