/* SPDX-License-Identifier: MIT */
/* The engine that runs generated machine code on this process's threads. */
#ifndef BZ_FIRMWARE_CPU_ENGINE_H
#define BZ_FIRMWARE_CPU_ENGINE_H

#include "firmware-stubs/engine.h"

/* Copies the code object @code. @threads is from 1 to BZ_MAX_THREADS. */
struct braze_error *bz_cpu_engine_open(struct bz_span code, int threads, struct bz_engine **engine);

#endif
