/* SPDX-License-Identifier: MIT */
/* The names of CUDA targets: "cuda:sm_NN", and "cuda:sm_NN+tf32". */
#ifndef BZ_FIRMWARE_CUDA_TARGET_H
#define BZ_FIRMWARE_CUDA_TARGET_H

#include <stdbool.h>

#define BZ_CUDA_OLDEST_SM 80
#define BZ_TARGET_BYTES 32

/* Code is source, so it also runs on every later architecture. */
struct bz_cuda_target {
	int sm; /* ten times the compute capability */
	bool tf32;
};

/* False if @name is no CUDA target, or one before BZ_CUDA_OLDEST_SM. */
bool bz_cuda_target_parse(const char *name, struct bz_cuda_target *target);

void bz_cuda_target_name(struct bz_cuda_target target, char name[BZ_TARGET_BYTES]);

/* Whether code for the target @code runs on an @engine, of any kind, that names that target. */
bool bz_target_runs_on(const char *code, const char *engine);

#endif
