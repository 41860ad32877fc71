/* SPDX-License-Identifier: MIT */
/* Code objects from handwritten CUDA C. */
#ifndef BZ_TESTS_CUDA_CODE_H
#define BZ_TESTS_CUDA_CODE_H

#include "base/arena.h"
#include "firmware-stubs/cuda/abi.h"

/*
 * One kernel for cuda:sm_80, called `test`. Its @body sees `fault`, `command`, `float *a, *b, *c,
 * *d`, `long long n`, and `i`, the thread's position in the grid. Zeros in @kernel get defaults.
 */
struct bz_span cuda_code(struct bz_arena *arena, struct bz_cuda_kernel kernel, const char *body);

#define CUDA_CODE_THREADS 64
#define CUDA_CODE_BUFFERS 4

#endif
