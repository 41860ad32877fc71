/* SPDX-License-Identifier: MIT */
/* What a model's file says about itself. */
#ifndef BZ_COMPILER_ONNX_METADATA_H
#define BZ_COMPILER_ONNX_METADATA_H

#include "runtime/source.h"

/* Fills in the metadata of @source from its file. */
void bz_onnx_read_metadata(struct bz_onnx_source *source);

#endif
