/* SPDX-License-Identifier: MIT */
/* The elementary functions that other families build on. */
#ifndef BZ_ONNX_FUNCTIONS_H
#define BZ_ONNX_FUNCTIONS_H

#include "graph/compose.h"

/* log(1 + x) and exp(x) - 1, accurate near zero. */
struct bz_value *bz_onnx_log1p(struct bz_builder *b, struct bz_value *x);
struct bz_value *bz_onnx_expm1(struct bz_builder *b, struct bz_value *x);

#endif
