/* SPDX-License-Identifier: MIT */
#ifndef BZ_ONNX_IMPORT_H
#define BZ_ONNX_IMPORT_H

#include "compiler/eval/eval.h"
#include "runtime/source.h"

/* NULL if input @name has no pin. */
struct bz_onnx_pin *bz_onnx_find_pin(const struct bz_onnx_source *source, const char *name);

/* One without data, unless there is one already. */
void bz_onnx_add_pin(struct bz_onnx_source *source, const char *name);

/* The optional int64 input that a model with random operators gets. */
#define BZ_ONNX_SEED "random_seed"

/* Lowers an ONNX model to primitives. Errors name the node or field, but not the file. */
struct bz_graph *bz_onnx_import(struct bz_arena *arena, struct bz_onnx_source *source);

#endif
