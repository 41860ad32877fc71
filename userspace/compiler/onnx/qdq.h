/* SPDX-License-Identifier: MIT */
/*
 * Runs the layers of a QDQ model on integers. Such a model spells an int8 layer as a float32 one
 * whose operands both come from DequantizeLinear:
 *
 *	Conv(DequantizeLinear(x, s, a), DequantizeLinear(w, t, b))  ->  Σ (x - a)(w - b) * (s * t)
 *
 * The float32 operands are then dead code. The bias and the next QuantizeLinear need no rule,
 * because fusion makes them the epilogue.
 */
#ifndef BZ_ONNX_QDQ_H
#define BZ_ONNX_QDQ_H

#include "compiler/compose/quantised.h"
#include "compiler/onnx/call.h"

/* What a DequantizeLinear has read. The scale and zero point are scalars, or lie along @axis. */
struct bz_onnx_dequantised {
	struct bz_quantised parts;
	int axis;
};

/* Remembers the operands of @call, a DequantizeLinear that has been lowered and folded. */
void bz_onnx_note_dequantised(const struct bz_onnx_call *call);

/* These return NULL unless the first two inputs are dequantised bytes whose sums fit int32. */
struct bz_value *bz_onnx_qdq_convolution(const struct bz_onnx_call *call);
struct bz_value *bz_onnx_qdq_matmul(const struct bz_onnx_call *call, bool transposes_a,
				    bool transposes_b);

#endif
