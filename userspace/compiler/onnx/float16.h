/* SPDX-License-Identifier: MIT */
/*
 * Keeps chains of float16 and bfloat16 operators in float32, as ONNX Runtime does on a CPU.
 * Converted files rely on that: a norm's squares, or a mask added to a score, overflow in float16.
 *
 * A 16-bit result has an unrounded float32 form, which later arithmetic reads in its place. The
 * rounded value is left to matmul operands, to outputs and to what crosses a subgraph's border, and
 * an explicit Cast gives a value with no such form. Whichever of the two goes unread is dead code.
 */
#ifndef BZ_ONNX_FLOAT16_H
#define BZ_ONNX_FLOAT16_H

#include "compiler/onnx/call.h"

/* Rewrites the nodes that @call has made after @last, and with them its outputs. */
void bz_onnx_defer_rounding(struct bz_onnx_call *call, struct bz_node *last, bool is_cast);

/* Returns the unrounded float32 form of @value, or NULL. */
struct bz_value *bz_onnx_unrounded(const struct bz_onnx_call *call, const struct bz_value *value);
void bz_onnx_set_unrounded(const struct bz_onnx_call *call, const struct bz_value *value,
			   struct bz_value *unrounded);

#endif
