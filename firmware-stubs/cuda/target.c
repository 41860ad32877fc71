// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "cuda:sm_"
#define TF32_SUFFIX "+tf32"
#define MAX_DIGITS 3

bool bz_cuda_target_parse(const char *name, struct bz_cuda_target *target)
{
	size_t digits;

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	name += strlen(PREFIX);
	digits = strspn(name, "0123456789");
	if (digits > MAX_DIGITS || *name == '0')
		return false;
	target->sm = digits ? (int)strtol(name, NULL, 10) : 0;
	target->tf32 = !strcmp(name + digits, TF32_SUFFIX);
	return target->sm >= BZ_CUDA_OLDEST_SM && (target->tf32 || !name[digits]);
}

void bz_cuda_target_name(struct bz_cuda_target target, char name[BZ_TARGET_BYTES])
{
	snprintf(name, BZ_TARGET_BYTES, PREFIX "%d%s", target.sm, target.tf32 ? TF32_SUFFIX : "");
}

bool bz_target_runs_on(const char *code, const char *engine)
{
	struct bz_cuda_target needed, offered;

	if (bz_cuda_target_parse(code, &needed) && bz_cuda_target_parse(engine, &offered))
		return needed.sm <= offered.sm;
	return !strcmp(code, engine);
}
