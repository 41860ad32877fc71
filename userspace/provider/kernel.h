/* SPDX-License-Identifier: MIT */
/* A partition that braze has compiled, as the kernel of ONNX Runtime's fused node. */
#ifndef BZ_PROVIDER_KERNEL_H
#define BZ_PROVIDER_KERNEL_H

#include <braze/braze.h>

#include "provider/ort.h"

/*
 * The kernel goes with @arena, and keeps nothing of @graph or @fused_node. @checked is as in
 * bz_export_request. Raises.
 */
OrtNodeComputeInfo *bz_kernel_new(struct bz_arena *arena, const OrtGraph *graph,
				  const OrtNode *fused_node, const struct bz_map *checked,
				  const struct braze_options *options, const OrtLogger *logger);

#endif
