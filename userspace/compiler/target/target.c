// SPDX-License-Identifier: MIT
#include "compiler/target/target.h"

#include <string.h>

#include "base/error.h"
#include "firmware-stubs/cuda/abi.h"
#include "firmware-stubs/cuda/target.h"

#define KIB 1024.0

/*
 * A core does about two vector operations a cycle and moves about 20 bytes a cycle to and from the
 * shared cache, and a launch takes about 3,000 cycles. The caches are the smallest in common use.
 * Results of 24 MiB, with as much again in operands, overflow most last-level caches.
 */
#define CPU(bytes, cache_kib)                                                           \
	.placement = BZ_PLACE_CPU, .vector_bytes = (bytes),                             \
	.costs = { .byte = (bytes) / 40.0,                                              \
		   .launch = (bytes) * 1500,                                            \
		   .cache_bytes = (cache_kib) * KIB },                                  \
	.parallelism = { .tasks = 32, .task_elements = 1 << 15, .task_columns = 64 },   \
	.streaming_bytes = 24 << 20, .has_int8_matmul = true, .has_block_matmul = true, \
	.prepacks_weights = true

#define X86_64_V4                                                                 \
	CPU(64, 1024), .llvm_cpu = "x86-64-v4", .registers = 32, .has_fma = true, \
		.has_rounding = true, .has_float16 = true, .has_scale = true

#define X86_64_V3                                                                \
	CPU(32, 512), .llvm_cpu = "x86-64-v3", .registers = 16, .has_fma = true, \
		.has_rounding = true, .has_float16 = true

#define AARCH64                                                                     \
	CPU(16, 512), .family = BZ_AARCH64, .llvm_cpu = "generic", .registers = 32, \
		.has_fma = true, .has_rounding = true, .has_float16 = true

static const struct bz_target cpus[] = {
	{
		"cpu:baseline",
		CPU(16, 256),
		.llvm_cpu = "x86-64",
		.llvm_dot = "llvm.x86.sse2.pmadd.wd",
		.registers = 16,
	},
	{
		"cpu:avx2",
		X86_64_V3,
		.llvm_dot = "llvm.x86.avx2.pmadd.wd",
		.llvm_small_dot = "llvm.x86.avx2.pmadd.ub.sw",
	},
	{
		"cpu:avxvnni",
		X86_64_V3,
		.llvm_features = "+avxvnni",
		.llvm_dot = "llvm.x86.avx512.vpdpbusd.256",
		.has_int8_dot = true,
	},
	{
		"cpu:avx512",
		X86_64_V4,
		.llvm_dot = "llvm.x86.avx512.pmaddw.d.512",
		.llvm_small_dot = "llvm.x86.avx512.pmaddubs.w.512",
	},
	{
		"cpu:avx512vnni",
		X86_64_V4,
		.llvm_features = "+avx512vnni",
		.llvm_dot = "llvm.x86.avx512.vpdpbusd.512",
		.has_int8_dot = true,
	},
	{
		"cpu:neon",
		AARCH64,
		.llvm_features = "+neon",
		.llvm_dot = "llvm.aarch64.neon.saddlp",
	},
	{
		"cpu:neondot",
		AARCH64,
		.llvm_features = "+neon,+dotprod",
		.llvm_dot = "llvm.aarch64.neon.sdot",
		.has_int8_dot = true,
		.dot_is_signed = true,
	},
	{
		"cpu:neoni8mm",
		AARCH64,
		.llvm_features = "+neon,+i8mm",
		.llvm_dot = "llvm.aarch64.neon.usdot",
		.has_int8_dot = true,
	},
};

/*
 * An A100 does about six operations in the time that it moves a byte, and twenty million in that
 * of a launch within a CUDA graph. It has about a hundred multiprocessors, each of which wants
 * several blocks, and keeps a row close in its registers and first cache. Later GPUs have the same
 * costs here, because none has been measured.
 */
#define GPU                                                                               \
	.placement = BZ_PLACE_GPU, .vector_bytes = BZ_CUDA_ALIGN,                         \
	.costs = { .byte = 6, .launch = 2e7, .cache_bytes = 256 * KIB },                  \
	.parallelism = { .tasks = 512, .task_elements = 1 << 13, .task_columns = 32 },    \
	.has_fma = true, .has_rounding = true, .has_float16 = true, .has_bfloat16 = true, \
	.has_maths = true, .merges_matmuls = true, .converts_operands = true,             \
	.needs_online_softmax = true, .library_work = 1 << 22, .nested_reduce_limit = 32

/* A GPU takes the last entry that is no newer than itself. */
static const struct {
	int sm;
	struct bz_target target;
} gpus[] = {
	/* Ampere and Ada */
	{ 80, { GPU, .has_arithmetic = { [BRAZE_FLOAT16] = true } } },
	/* Hopper and later */
	{ 90, { GPU, .has_arithmetic = { [BRAZE_FLOAT16] = true, [BRAZE_BFLOAT16] = true } } },
};

static bool find_gpu(const char *name, struct bz_target *target)
{
	struct bz_cuda_target gpu;

	if (!bz_cuda_target_parse(name, &gpu))
		return false;
	*target = gpus[0].target;
	for (size_t i = 1; i < BZ_COUNT_OF(gpus) && gpus[i].sm <= gpu.sm; i++)
		*target = gpus[i].target;
	target->name = name;
	target->allows_tf32 = gpu.tf32;
	return true;
}

bool bz_target_find(const char *name, struct bz_target *target)
{
	for (size_t i = 0; i < BZ_COUNT_OF(cpus); i++) {
		if (!strcmp(cpus[i].name, name)) {
			*target = cpus[i];
			return true;
		}
	}
	return find_gpu(name, target);
}

const struct bz_target *bz_target_named(struct bz_arena *arena, const char *name)
{
	struct bz_target *target = bz_new(arena, struct bz_target);

	bz_assert(bz_target_find(name, target));
	return target;
}
