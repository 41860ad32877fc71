// SPDX-License-Identifier: MIT
#include "firmware-stubs/cpu/isa.h"

#include <string.h>

static const struct {
	const char *target, *description;
} isas[BZ_ISA_COUNT] = {
	[BZ_ISA_BASELINE] = { "cpu:baseline", "any x86-64 processor, 128-bit vectors" },
	[BZ_ISA_AVX2] = { "cpu:avx2", "x86-64-v3, 256-bit vectors" },
	[BZ_ISA_AVX_VNNI] = { "cpu:avxvnni", "x86-64-v3 with AVX-VNNI, for 8-bit models" },
	[BZ_ISA_AVX512] = { "cpu:avx512", "x86-64-v4, 512-bit vectors" },
	[BZ_ISA_AVX512_VNNI] = { "cpu:avx512vnni", "x86-64-v4 with VNNI, for 8-bit models" },
	[BZ_ISA_NEON] = { "cpu:neon", "any AArch64 processor, 128-bit vectors" },
	[BZ_ISA_NEON_DOT] = { "cpu:neondot", "AArch64 with dot products, for 8-bit models" },
	[BZ_ISA_NEON_I8MM] = { "cpu:neoni8mm", "AArch64 with i8mm, for 8-bit models" },
};

const char *bz_isa_target(enum bz_isa isa)
{
	return isas[isa].target;
}

const char *bz_isa_description(enum bz_isa isa)
{
	return isas[isa].description;
}

enum bz_isa bz_isa_of_target(const char *target)
{
	enum bz_isa isa = 0;

	while (isa < BZ_ISA_COUNT && strcmp(isas[isa].target, target) != 0)
		isa++;
	return isa;
}
