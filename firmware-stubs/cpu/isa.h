/* SPDX-License-Identifier: MIT */
#ifndef BZ_FIRMWARE_CPU_ISA_H
#define BZ_FIRMWARE_CPU_ISA_H

#include <stdbool.h>

/* Later instruction sets are preferred. A processor may have one without all the earlier ones. */
enum bz_isa {
	BZ_ISA_BASELINE,
	BZ_ISA_AVX2,
	BZ_ISA_AVX_VNNI,
	BZ_ISA_AVX512,
	BZ_ISA_AVX512_VNNI,
	BZ_ISA_NEON,
	BZ_ISA_NEON_DOT,
	BZ_ISA_NEON_I8MM,
	BZ_ISA_COUNT
};

const char *bz_isa_description(enum bz_isa isa);

/* The name of its code objects, such as "cpu:avx2". */
const char *bz_isa_target(enum bz_isa isa);

/* The instruction set that @target names, or BZ_ISA_COUNT. */
enum bz_isa bz_isa_of_target(const char *target);

/* Whether this processor and operating system can run it. */
bool bz_isa_available(enum bz_isa isa);

#endif
