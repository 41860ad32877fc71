// SPDX-License-Identifier: MIT
/* Which instruction sets this processor has. */
#include "firmware-stubs/cpu/isa.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <pthread.h>
#include <stdint.h>

/* The registers that the operating system saves on a switch, as bits of XCR0. */
#define STATE_YMM 0x06
#define STATE_ZMM 0xe6

struct features {
	uint32_t basic;	     /* leaf 1, ecx */
	uint32_t structured; /* leaf 7, ebx */
	uint32_t extended;   /* leaf 0x80000001, ecx */
	uint32_t state;
	uint32_t recent; /* leaf 7, ecx */
	uint32_t latest; /* leaf 7, subleaf 1, eax */
};

#define V3_BASIC                                                                                  \
	(bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B | bit_AVX | \
	 bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE)
#define V3_STRUCTURED (bit_AVX2 | bit_BMI | bit_BMI2)
#define V3_EXTENDED (bit_LAHF_LM | bit_LZCNT)
#define V4_STRUCTURED \
	(V3_STRUCTURED | bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL)

static const struct features needed[BZ_ISA_COUNT] = {
	[BZ_ISA_AVX2] = { V3_BASIC, V3_STRUCTURED, V3_EXTENDED, STATE_YMM, 0, 0 },
	[BZ_ISA_AVX_VNNI] = { V3_BASIC, V3_STRUCTURED, V3_EXTENDED, STATE_YMM, 0, bit_AVXVNNI },
	[BZ_ISA_AVX512] = { V3_BASIC, V4_STRUCTURED, V3_EXTENDED, STATE_ZMM, 0, 0 },
	[BZ_ISA_AVX512_VNNI] = { V3_BASIC, V4_STRUCTURED, V3_EXTENDED, STATE_ZMM, bit_AVX512VNNI,
				 0 },
	[BZ_ISA_AVX512_BF16] = { V3_BASIC, V4_STRUCTURED, V3_EXTENDED, STATE_ZMM, bit_AVX512VNNI,
				 bit_AVX512BF16 },
};

static struct features host;

/* Once only: in a virtual machine each cpuid traps. */
static void probe_host(void)
{
	unsigned int eax, ebx, ecx, edx;

	if (__get_cpuid(1, &eax, &ebx, &ecx, &edx))
		host.basic = ecx;
	if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
		host.structured = ebx;
		host.recent = ecx;
		if (eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx))
			host.latest = eax;
	}
	if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx))
		host.extended = ecx;
	if (host.basic & bit_OSXSAVE)
		__asm__ volatile("xgetbv" : "=a"(host.state), "=d"(edx) : "c"(0));
}

bool bz_isa_available(enum bz_isa isa)
{
	static pthread_once_t probed = PTHREAD_ONCE_INIT;
	const struct features *needs = &needed[isa];

	pthread_once(&probed, probe_host);
	return isa < BZ_ISA_NEON && !(needs->latest & ~host.latest) &&
	       !(needs->basic & ~host.basic) && !(needs->structured & ~host.structured) &&
	       !(needs->extended & ~host.extended) && !(needs->state & ~host.state) &&
	       !(needs->recent & ~host.recent);
}

#else

#include <sys/auxv.h>

bool bz_isa_available(enum bz_isa isa)
{
	if (isa == BZ_ISA_NEON_BF16)
		return !((HWCAP2_I8MM | HWCAP2_BF16) & ~getauxval(AT_HWCAP2));
	if (isa == BZ_ISA_NEON_I8MM)
		return getauxval(AT_HWCAP2) & HWCAP2_I8MM;
	if (isa == BZ_ISA_NEON_DOT)
		return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
	return isa == BZ_ISA_NEON;
}

#endif
