/* SPDX-License-Identifier: MIT */
/* Lists the machine's GPUs. It starts CUDA, which cannot try again after a failure. */
#ifndef BZ_BRAZED_SURVEY_H
#define BZ_BRAZED_SURVEY_H

#include "firmware-stubs/cuda/backend.h"

/* The driver has room for this many engines. */
#define BZ_MAX_GPUS 16

#define BZ_GPU_INFORMATION "/proc/driver/nvidia/gpus/*/information"

struct bz_gpu_identity {
	struct bz_cuda_gpu cuda;
	char uuid[48]; /* It is as nvidia-smi prints it, or empty. */
	int minor;     /* Its device is /dev/nvidiaMINOR. It is negative if that is not known. */
};

struct bz_survey {
	int count;
	struct bz_gpu_identity gpus[BZ_MAX_GPUS];
};

struct braze_error *bz_survey_take(struct bz_survey *survey);

/* Looks for @uuid in the files that match @pattern. Returns the device's minor number, or -1. */
int bz_find_minor(const char *pattern, const char *uuid);

/* Returns whether @name is the GPU's number, or the start of its UUID. */
bool bz_gpu_is_named(const struct bz_gpu_identity *gpu, const char *name);

#endif
