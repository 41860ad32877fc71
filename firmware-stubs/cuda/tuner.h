/* SPDX-License-Identifier: MIT */
/*
 * The autotuner, which chooses among a kernel's forms and cuBLASLt. A candidate is used only once
 * it has matched the plain form on this GPU, at sizes of the same class. The context must be
 * current.
 */
#ifndef BZ_FIRMWARE_CUDA_TUNER_H
#define BZ_FIRMWARE_CUDA_TUNER_H

#include "firmware-stubs/cuda/launch.h"

/* Sets the candidate of @launch if that is settled, and returns whether it is. */
bool bz_recall_form(struct bz_launcher *launcher, struct bz_cuda_launch *launch);

/*
 * Sets it in any case, by the code cache or else by checking and timing, which waits for the GPU.
 * All earlier launches must be on the stream.
 */
struct braze_error *bz_choose_form(struct bz_launcher *launcher, struct bz_cuda_launch *launch);

#endif
