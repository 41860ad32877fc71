/* SPDX-License-Identifier: MIT */
/* Tensors as users save them, and in the types that a model wants. */
#ifndef BZ_CLI_TENSOR_FILE_H
#define BZ_CLI_TENSOR_FILE_H

#include "cli/npz.h"

/* Of a .npy or .npz file, or of an ONNX tensor in a .pb file. A tensor without a name has "". */
named_tensors tensor_file_read(struct bz_arena *arena, const char *path);

/* Floats may round to other floats. Raises if any other value would change, or one overflow. */
void tensor_convert(struct bz_arena *arena, struct braze_tensor *tensor, enum braze_dtype dtype);

size_t tensor_elements(const struct braze_tensor *tensor);

#endif
