// SPDX-License-Identifier: MIT
#include "firmware-stubs/cpu/isa.h"

#include <stdio.h>
#include <string.h>

#define BF16_SUFFIX "+bf16"
#define PORTABLE_SUFFIX "+portable"

static const struct {
	const char *target, *description;
} isas[BZ_ISA_COUNT] = {
	[BZ_ISA_BASELINE] = { "cpu:baseline", "any x86-64 processor, 128-bit vectors" },
	[BZ_ISA_AVX2] = { "cpu:avx2", "x86-64-v3, 256-bit vectors" },
	[BZ_ISA_AVX_VNNI] = { "cpu:avxvnni", "x86-64-v3 with AVX-VNNI, for 8-bit models" },
	[BZ_ISA_AVX512] = { "cpu:avx512", "x86-64-v4, 512-bit vectors" },
	[BZ_ISA_AVX512_VNNI] = { "cpu:avx512vnni", "x86-64-v4 with VNNI, for 8-bit models" },
	[BZ_ISA_AVX512_BF16] = { "cpu:avx512bf16", "x86-64-v4 with VNNI and bfloat16" },
	[BZ_ISA_NEON] = { "cpu:neon", "any AArch64 processor, 128-bit vectors" },
	[BZ_ISA_NEON_DOT] = { "cpu:neondot", "AArch64 with dot products, for 8-bit models" },
	[BZ_ISA_NEON_I8MM] = { "cpu:neoni8mm", "AArch64 with i8mm, for 8-bit models" },
	[BZ_ISA_NEON_BF16] = { "cpu:neonbf16", "AArch64 with i8mm and bfloat16" },
};

const char *bz_isa_target(enum bz_isa isa)
{
	return isas[isa].target;
}

const char *bz_isa_description(enum bz_isa isa)
{
	return isas[isa].description;
}

static bool take_suffix(const char **rest, const char *suffix)
{
	bool is_there = !strncmp(*rest, suffix, strlen(suffix));

	*rest += is_there ? strlen(suffix) : 0;
	return is_there;
}

bool bz_cpu_target_parse(const char *name, struct bz_cpu_target *target)
{
	for (enum bz_isa isa = 0; isa < BZ_ISA_COUNT; isa++) {
		const char *rest = name;

		if (!take_suffix(&rest, isas[isa].target))
			continue;
		target->isa = isa;
		target->bf16 = take_suffix(&rest, BF16_SUFFIX);
		target->portable = take_suffix(&rest, PORTABLE_SUFFIX);
		if (!*rest)
			return true;
	}
	return false;
}

void bz_cpu_target_name(struct bz_cpu_target target, char name[BZ_TARGET_BYTES])
{
	snprintf(name, BZ_TARGET_BYTES, "%s%s%s", isas[target.isa].target,
		 target.bf16 ? BF16_SUFFIX : "", target.portable ? PORTABLE_SUFFIX : "");
}
