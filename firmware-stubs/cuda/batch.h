/* SPDX-License-Identifier: MIT */
/* Dispatches that are collected, and then launched together, each in the form chosen for it. */
#ifndef BZ_FIRMWARE_CUDA_BATCH_H
#define BZ_FIRMWARE_CUDA_BATCH_H

#include "firmware-stubs/cuda/engine.h"

struct bz_batch;

/* Kernels report to @fault. The context must be current. */
struct braze_error *bz_batch_open(struct bz_cuda_engine *engine, CUdeviceptr fault,
				  struct bz_batch **batch);
void bz_batch_close(struct bz_batch *batch);

/* Checks @dispatch against its kernel and the GPU's limits. It calls nothing of CUDA. */
struct braze_error *bz_batch_add(struct bz_batch *batch, const struct bz_dispatch *dispatch);

/* Empties @batch, even if it fails. Unless @stream is being captured, it may wait for a check. */
struct braze_error *bz_batch_launch(struct bz_batch *batch, CUstream stream, bool is_capturing);
void bz_batch_discard(struct bz_batch *batch);

/* Returns the first slow path that a launch has taken since the last call, or NULL. */
const struct braze_placement *bz_batch_take_slow_path(struct bz_batch *batch);

#endif
