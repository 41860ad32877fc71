/* SPDX-License-Identifier: MIT */
#ifndef BZ_FIRMWARE_CUDA_STREAM_H
#define BZ_FIRMWARE_CUDA_STREAM_H

#include "firmware-stubs/engine.h"

/* The open_stream() of a struct bz_cuda_engine. */
struct braze_error *bz_cuda_stream_open(struct bz_engine *engine, struct bz_stream **stream);

#endif
