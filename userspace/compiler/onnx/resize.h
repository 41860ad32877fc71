/* SPDX-License-Identifier: MIT */
#ifndef BZ_ONNX_RESIZE_H
#define BZ_ONNX_RESIZE_H

#include "compiler/onnx/call.h"

/* Lowers Resize, and the older Upsample, whose selector is true. */
struct bz_value *bz_onnx_lower_resize(struct bz_onnx_call *call);

#endif
