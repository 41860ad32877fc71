/* SPDX-License-Identifier: MIT */
#ifndef BZ_FIRMWARE_CPU_PERF_MAP_H
#define BZ_FIRMWARE_CPU_PERF_MAP_H

#include "uapi/braze_cmd.h"

/*
 * With BRAZE_PERF_MAP=1, tells perf the names of the kernels in @code, which is validated and lies
 * where it runs. A failure only leaves them unnamed.
 */
void bz_perf_map_add(const struct braze_code_header *code);

#endif
