/* SPDX-License-Identifier: MIT */
/* NumPy's .npz files: zip archives of .npy files, stored or deflated. */
#ifndef BZ_CLI_NPZ_H
#define BZ_CLI_NPZ_H

#include "base/vec.h"
#include "cli/npy.h"

typedef BZ_VEC(struct braze_tensor) named_tensors;

bool npz_recognise(struct bz_span file);

/* Raises as npy_parse(). */
named_tensors npz_parse(struct bz_arena *arena, struct bz_span file);

#endif
