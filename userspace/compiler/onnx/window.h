/* SPDX-License-Identifier: MIT */
/* The attributes that convolutions and pooling share. */
#ifndef BZ_ONNX_WINDOW_H
#define BZ_ONNX_WINDOW_H

#include "compiler/compose/quantised.h"
#include "compiler/compose/window.h"
#include "compiler/onnx/list.h"

/*
 * Returns the windows over the spatial axes of @x. The kernel is that of @weights, or for NULL
 * kernel_shape.
 */
struct bz_windows bz_onnx_read_windows(const struct bz_onnx_call *call, const struct bz_value *x,
				       const struct bz_value *weights);

/* The int32 convolution of the bytes @x and @w, plus the int32 @bias unless that is NULL. */
struct bz_value *bz_onnx_convolve_bytes(const struct bz_onnx_call *call,
					const struct bz_quantised *x, const struct bz_quantised *w,
					struct bz_value *bias);

#endif
