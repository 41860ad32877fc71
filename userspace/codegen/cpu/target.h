/* SPDX-License-Identifier: MIT */
/* All that the schedules know of a processor. Code depends on this alone, not on the host. */
#ifndef BZ_CODEGEN_CPU_TARGET_H
#define BZ_CODEGEN_CPU_TARGET_H

#include "firmware-stubs/cpu/isa.h"
#include "fusion/cost.h"

struct bz_cpu_target {
	const char *llvm_cpu;
	int vector_bytes;
	int registers;
	bool has_fma;
	bool has_rounding; /* floor, ceil and round */
	bool has_float16;  /* conversions */
	bool has_scale;	   /* BZ_KIR_SCALE, on whole float32 vectors */
	struct bz_prices prices;
};

extern const struct bz_cpu_target bz_cpu_targets[BZ_ISA_COUNT];

/* In one register of float32s. */
static inline int bz_target_lanes(const struct bz_cpu_target *target)
{
	return target->vector_bytes / 4;
}

#endif
