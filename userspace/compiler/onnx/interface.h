/* SPDX-License-Identifier: MIT */
/*
 * A model's inputs and outputs. Their declared shapes are taken at their word until a run departs
 * from them. A sequence or an optional has a port for each of its parts: see container.h.
 */
#ifndef BZ_COMPILER_ONNX_INTERFACE_H
#define BZ_COMPILER_ONNX_INTERFACE_H

#include "compiler/onnx/scope.h"

/* These take the scope of the model's own @graph. */
void bz_onnx_declare_inputs(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph);
void bz_onnx_declare_outputs(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph);

/* Fills in the source's ports, for an import that got past the inputs and then lacked a pin. */
void bz_onnx_describe_ports(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph);

#endif
