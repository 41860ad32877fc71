/* SPDX-License-Identifier: MIT */
/* For tests that run on "cuda". */
#ifndef BZ_TESTS_GPU_FIXTURE_H
#define BZ_TESTS_GPU_FIXTURE_H

#include "tests/stand-in/stand_in.h"

/*
 * Loads the stand-in from beside the test program, so that braze finds it in place of NVIDIA's
 * libraries. With BRAZE_TEST_GPU=1 it loads nothing and returns NULL: the tests get the real GPU.
 */
const struct stand_in_counts *use_test_gpu(void);

/* Also holds a real GPU's context, which the driver would otherwise make anew for every model. */
void use_test_gpu_throughout(void);

/* Loads the stand-in's NVML even beside a real GPU, for tests that dictate NVML's answers. */
void use_stand_in_nvml(void);

/* Fills bz_cuda and bz_blas now, so that a call which a test replaces there stays replaced. */
void load_blas(void);

/* Skips the test, and says why, on a kernel such as gVisor's where brazed's sandbox cannot exist.
 */
void skip_without_landlock(void);

#endif
