/* SPDX-License-Identifier: MIT */
/*
 * The GPU's schedules. That of a plain form fills in a nest that has just been initialised. The
 * others offer fast forms after it, if the group suits them.
 */
#ifndef BZ_CODEGEN_CUDA_SCHEDULE_H
#define BZ_CODEGEN_CUDA_SCHEDULE_H

#include "compiler/codegen/cuda/forms.h"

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

/* These are for output groups. */
void bz_cuda_offer_gemv(struct bz_forms *forms);
void bz_cuda_offer_mma(struct bz_forms *forms);

/* These are for attention. The second is for where the first is false, and has offered nothing. */
bool bz_cuda_offer_flash(struct bz_forms *forms);
void bz_cuda_offer_split_attention(struct bz_forms *forms);

/* This is for serial groups. */
void bz_cuda_offer_scan(struct bz_forms *forms);

#endif
