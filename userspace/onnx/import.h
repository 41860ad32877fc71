/* SPDX-License-Identifier: MIT */
#ifndef BZ_ONNX_IMPORT_H
#define BZ_ONNX_IMPORT_H

#include "graph/graph.h"

/*
 * Lowers the ONNX model in @file, which is not trusted, to primitives. Weights point into @file,
 * so it must outlive the graph. Errors name the node or field, but not the file.
 */
struct bz_graph *bz_onnx_import(struct bz_arena *arena, struct bz_span file);

#endif
