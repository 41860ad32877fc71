/* SPDX-License-Identifier: MIT */
/* All that the schedules know of a processor. Code depends on this alone, not on the host. */
#ifndef BZ_CODEGEN_TARGET_H
#define BZ_CODEGEN_TARGET_H

#include "fusion/cost.h"

struct bz_target {
	const char *llvm_cpu;
	int vector_bytes;
	int registers;
	bool has_fma;
	bool has_rounding; /* floor, ceil and round */
	bool has_float16;  /* conversions */
	bool has_scale;	   /* BZ_KIR_SCALE, on whole float32 vectors */
	struct bz_prices prices;
};

/* In one register of float32s. */
static inline int bz_target_lanes(const struct bz_target *target)
{
	return target->vector_bytes / 4;
}

#endif
