/* SPDX-License-Identifier: MIT */
#ifndef BZ_ONNX_IMPORT_H
#define BZ_ONNX_IMPORT_H

#include "compiler/eval/eval.h"
#include "runtime/source.h"

/* Returns the pin that makes a constant of the input @name, or NULL. */
struct bz_onnx_pin *bz_onnx_find_pin(const struct bz_onnx_source *source, const char *name);

/* Pins the input @name, or makes its pin one of this @kind. The pin keeps any value that it has. */
struct bz_onnx_pin *bz_onnx_add_pin(struct bz_onnx_source *source, const char *name,
				    enum bz_pin_kind kind);

/* The optional int64 input that a model with random operators gets. */
#define BZ_ONNX_SEED "random_seed"

/* Lowers an ONNX model to primitives. Errors name the node or field, but not the file. */
struct bz_graph *bz_onnx_import(struct bz_arena *arena, struct bz_onnx_source *source);

#endif
