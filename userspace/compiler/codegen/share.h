/* SPDX-License-Identifier: MIT */
/*
 * Lets kernels that differ only in their sizes share one compilation, as the layers of a
 * convolutional network do. The sizes in which they differ become arguments.
 */
#ifndef BZ_COMPILER_CODEGEN_SHARE_H
#define BZ_COMPILER_CODEGEN_SHARE_H

#include "compiler/codegen/kir.h"

/* Rewrites such @kernels so that their instructions are equal. */
void bz_share_kernels(struct bz_arena *arena, struct bz_kir *const *kernels, size_t count);

/* Makes an argument of every size, for a kernel whose speed matters little. */
void bz_generalise_kernel(struct bz_kir *k);

#endif
