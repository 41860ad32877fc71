/* SPDX-License-Identifier: MIT */
#ifndef BZ_FIRMWARE_CPU_ISA_H
#define BZ_FIRMWARE_CPU_ISA_H

#include <stdbool.h>

/* Instruction sets, the better ones of an architecture later. */
enum bz_isa {
	BZ_ISA_BASELINE,    /* "baseline": any x86-64 */
	BZ_ISA_AVX2,	    /* "avx2": x86-64-v3 */
	BZ_ISA_AVX512,	    /* "avx512": x86-64-v4 */
	BZ_ISA_AVX512_VNNI, /* "avx512vnni": that, and dot products of bytes */
	BZ_ISA_NEON,	    /* "neon": any AArch64 */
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
