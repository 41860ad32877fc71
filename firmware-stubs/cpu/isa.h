/* SPDX-License-Identifier: MIT */
#ifndef BZ_FIRMWARE_CPU_ISA_H
#define BZ_FIRMWARE_CPU_ISA_H

#include <stdbool.h>

#include "firmware-stubs/cuda/target.h"

/* Later instruction sets are preferred. A processor may have one without all the earlier ones. */
enum bz_isa {
	BZ_ISA_BASELINE,
	BZ_ISA_AVX2,
	BZ_ISA_AVX_VNNI,
	BZ_ISA_AVX512,
	BZ_ISA_AVX512_VNNI,
	BZ_ISA_AVX512_BF16,
	BZ_ISA_NEON,
	BZ_ISA_NEON_DOT,
	BZ_ISA_NEON_I8MM,
	BZ_ISA_NEON_BF16,
	BZ_ISA_COUNT
};

const char *bz_isa_description(enum bz_isa isa);

/* The name of its code objects, such as "cpu:avx2". */
const char *bz_isa_target(enum bz_isa isa);

/* Whether this processor and operating system can run it. */
bool bz_isa_available(enum bz_isa isa);

/* It is named as its instruction set is, with "+bf16" and "+portable" after that if they are set.
 */
struct bz_cpu_target {
	enum bz_isa isa;
	bool bf16; /* Matmuls may round float32 factors to bfloat16. */

	/*
	 * The code has the instruction set's schedules, but is made of plain AVX2, with the matrix
	 * instructions spelt out. So tests can try every schedule on one processor.
	 */
	bool portable;
};

/* Returns false if @name is no CPU target. */
bool bz_cpu_target_parse(const char *name, struct bz_cpu_target *target);

void bz_cpu_target_name(struct bz_cpu_target target, char name[BZ_TARGET_BYTES]);

static inline bool bz_cpu_target_runs_here(struct bz_cpu_target target)
{
	return bz_isa_available(target.portable ? BZ_ISA_AVX2 : target.isa);
}

#endif
