/* SPDX-License-Identifier: MIT */
/* Loading, as the parts of the C interface share it. */
#ifndef BZ_API_LOAD_H
#define BZ_API_LOAD_H

#include <braze/onnx.h>

struct bz_graph;

/* It is as braze_model_load(). It changes @graph, and keeps nothing of it. */
struct braze_error *bz_model_from_graph(struct bz_graph *graph, const struct braze_options *options,
					struct braze_model **model);

/* It is braze_onnx_load(), for arguments that have been checked. */
struct braze_error *bz_model_from_files(const struct braze_file *files, size_t count,
					const struct braze_options *options,
					struct braze_model **model);

#endif
