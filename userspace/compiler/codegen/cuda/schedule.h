/* SPDX-License-Identifier: MIT */
/* The GPU's schedules. Each fills in a nest that has just been initialised. */
#ifndef BZ_CODEGEN_CUDA_SCHEDULE_H
#define BZ_CODEGEN_CUDA_SCHEDULE_H

#include "compiler/codegen/nest/nest.h"
#include "firmware-stubs/cuda/abi.h"

/* For loop and row groups. */
void bz_cuda_schedule_loops(struct bz_nest *nest);

/* For a loop group that reads across the rows that it writes. Does nothing and is false if not. */
bool bz_cuda_schedule_transpose(struct bz_nest *nest);

/* For serial groups. */
void bz_cuda_schedule_serial(struct bz_nest *nest);

/* For output groups. */
void bz_cuda_schedule_matmul(struct bz_nest *nest);

/* For the last group of attention, with the two before it. */
void bz_cuda_schedule_attention(struct bz_nest *nest);

/* Describes the scheduled output group in @kernel, if a library call would do the same. */
void bz_cuda_describe_gemm(struct bz_nest *nest, struct bz_cuda_kernel *kernel);

#endif
