/* SPDX-License-Identifier: MIT */
/*
 * ONNX's multidirectional broadcasting, for symbolic sizes that may turn out to be 1.
 *
 * Such an operand is read through a dynamic_broadcast, with a stride that the run sets to zero or
 * leaves alone. The exception is the result of a matmul or convolution: read like that, it would
 * lose its epilogue, and attention would not be matched. The optimistic import therefore guards
 * that such a result has the full size, and leaves the other runs to the general import.
 */
#ifndef BZ_COMPILER_ONNX_BROADCAST_H
#define BZ_COMPILER_ONNX_BROADCAST_H

#include "compiler/onnx/call.h"

/*
 * Replaces the @count @operands with values whose symbolic sizes agree. It leaves literal 1s,
 * missing axes and the last @matrix_axes of each operand to the operator.
 */
void bz_onnx_broadcast(const struct bz_onnx_call *call, struct bz_value **operands, size_t count,
		       int matrix_axes);

/* Returns whether @x follows from the result of a matmul or convolution, element for element. */
bool bz_onnx_follows_matmul(const struct bz_value *x);

/* Broadcasts @x against @shape, as Expand does. */
struct bz_value *bz_onnx_expand(const struct bz_onnx_call *call, struct bz_value *x,
				const struct bz_shape *shape);

#endif
