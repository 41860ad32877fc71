/* SPDX-License-Identifier: MIT */
/* Shows that a GPU works, by compiling a kernel, running it and checking its result. */
#ifndef BZ_BRAZED_PROOF_H
#define BZ_BRAZED_PROOF_H

#include "firmware-stubs/engine.h"

struct braze_error *bz_prove_backend(struct bz_backend *backend);

#endif
