/* SPDX-License-Identifier: MIT */
/* The engine that runs generated machine code on this process's threads. */
#ifndef BZ_FIRMWARE_CPU_ENGINE_H
#define BZ_FIRMWARE_CPU_ENGINE_H

#include "firmware-stubs/engine.h"

/* Code that names no number of threads gets @threads, from 1 to BZ_MAX_THREADS. */
struct braze_error *bz_cpu_backend_open(int threads, struct bz_backend **backend);

#endif
