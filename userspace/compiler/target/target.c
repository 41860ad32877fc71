// SPDX-License-Identifier: MIT
#include "compiler/target/target.h"

#include "base/error.h"
#include "compiler/eval/known.h"
#include "firmware-stubs/cpu/isa.h"
#include "firmware-stubs/cuda/abi.h"
#include "firmware-stubs/cuda/target.h"

#define KIB 1024.0

/* The bfloat16 tile adds up all of K in one chain, whose error stays small up to here. */
#define LONGEST_BFLOAT16_SUM 65536

/*
 * A core does about two vector operations a cycle and moves about 20 bytes a cycle to and from the
 * shared cache, and a launch takes about 3,000 cycles. The caches are the smallest in common use.
 * Results of 24 MiB, with as much again in operands, overflow most last-level caches.
 */
#define CPU(bytes, cache_kib)                                                          \
	.placement = BZ_PLACE_CPU, .vector_bytes = (bytes),                            \
	.costs = { .byte = (bytes) / 40.0,                                             \
		   .launch = (bytes) * 1500,                                           \
		   .cache_bytes = (cache_kib) * KIB },                                 \
	.parallelism = { .tasks = 32, .task_elements = 1 << 15, .task_columns = 64 },  \
	.streaming_bytes = 24 << 20, .has_block_int8 = true, .prepacks_weights = true, \
	.shares_kernels = true

#define X86_64_V4                                                                 \
	CPU(64, 1024), .llvm_cpu = "x86-64-v4", .registers = 32, .has_fma = true, \
		.has_rounding = true, .has_float16 = true, .has_scale = true

#define X86_64_V3                                                                \
	CPU(32, 512), .llvm_cpu = "x86-64-v3", .registers = 16, .has_fma = true, \
		.has_rounding = true, .has_float16 = true

#define AARCH64                                                                     \
	CPU(16, 512), .family = BZ_AARCH64, .llvm_cpu = "generic", .registers = 32, \
		.has_fma = true, .has_rounding = true, .has_float16 = true

#define VNNI_512 [BZ_DOT_U8_S8] = "llvm.x86.avx512.vpdpbusd.512"
#define I8MM [BZ_DOT_U8_S8] = "llvm.aarch64.neon.usdot"

static const struct bz_target cpus[BZ_ISA_COUNT] = {
	[BZ_ISA_BASELINE] = {
		CPU(16, 256),
		.llvm_cpu = "x86-64",
		.dots = { [BZ_DOT_S16] = "llvm.x86.sse2.pmadd.wd" },
		.registers = 16,
	},
	[BZ_ISA_AVX2] = {
		X86_64_V3,
		.dots = { [BZ_DOT_S16] = "llvm.x86.avx2.pmadd.wd",
			  [BZ_DOT_U8_S8_TO_S16] = "llvm.x86.avx2.pmadd.ub.sw" },
	},
	[BZ_ISA_AVX_VNNI] = {
		X86_64_V3,
		.llvm_features = "+avxvnni",
		.dots = { [BZ_DOT_U8_S8] = "llvm.x86.avx512.vpdpbusd.256" },
	},
	[BZ_ISA_AVX512] = {
		X86_64_V4,
		.dots = { [BZ_DOT_S16] = "llvm.x86.avx512.pmaddw.d.512",
			  [BZ_DOT_U8_S8_TO_S16] = "llvm.x86.avx512.pmaddubs.w.512" },
	},
	[BZ_ISA_AVX512_VNNI] = { X86_64_V4, .llvm_features = "+avx512vnni", .dots = { VNNI_512 } },
	[BZ_ISA_AVX512_BF16] = {
		X86_64_V4,
		.llvm_features = "+avx512vnni,+avx512bf16",
		.dots = { VNNI_512, [BZ_DOT_BF16] = "llvm.x86.avx512bf16.dpbf16ps.512" },
	},
	[BZ_ISA_NEON] = { AARCH64, .llvm_features = "+neon" },
	[BZ_ISA_NEON_DOT] = {
		AARCH64,
		.llvm_features = "+neon,+dotprod",
		.dots = { [BZ_DOT_S8_S8] = "llvm.aarch64.neon.sdot" },
	},
	[BZ_ISA_NEON_I8MM] = { AARCH64, .llvm_features = "+neon,+i8mm", .dots = { I8MM } },
	[BZ_ISA_NEON_BF16] = {
		AARCH64,
		.llvm_features = "+neon,+i8mm,+bf16",
		.dots = { I8MM, [BZ_DOT_BF16] = "llvm.aarch64.neon.bfdot" },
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
	.has_tensor_cores = true, .splits_sorts = true, .needs_online_softmax = true,     \
	.library_work = 1 << 22, .nested_reduce_limit = 32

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

static bool find_cpu(const char *name, struct bz_target *target)
{
	const struct bz_target *host = &cpus[BZ_ISA_AVX2];
	struct bz_cpu_target cpu;

	if (!bz_cpu_target_parse(name, &cpu))
		return false;
	*target = cpus[cpu.isa];
	target->name = name;
	target->allows_bf16 = cpu.bf16;
	target->is_portable = cpu.portable;
	if (cpu.portable) {
		target->family = host->family;
		target->llvm_cpu = host->llvm_cpu;
		target->llvm_features = host->llvm_features;
		target->has_scale = host->has_scale;
	}
	return true;
}

bool bz_target_find(const char *name, struct bz_target *target)
{
	return find_cpu(name, target) || find_gpu(name, target);
}

const struct bz_target *bz_target_named(struct bz_arena *arena, const char *name)
{
	struct bz_target *target = bz_new(arena, struct bz_target);

	bz_assert(bz_target_find(name, target));
	return target;
}

static bool holds_bfloat16(const struct bz_value *x)
{
	while (x->node && bz_ops[x->node->op].kind == BZ_KIND_INDEX_MAP &&
	       (x->node->operand_count == 1 ||
		(x->node->op == BZ_OP_PAD && bz_is_all_zeros(bz_operand(x->node, 1)))))
		x = bz_operand(x->node, 0);
	return bz_made_by(x, BZ_OP_CAST) && bz_operand(x->node, 0)->dtype == BRAZE_BFLOAT16;
}

bool bz_target_dots_bfloat16(const struct bz_target *target, const struct bz_node *node)
{
	const struct bz_value *a = bz_operand(node, 0), *b = bz_operand(node, 1);
	int64_t depth;

	return target->dots[BZ_DOT_BF16] && node->op == BZ_OP_CONTRACT &&
	       a->dtype == BRAZE_FLOAT32 &&
	       bz_expr_constant(a->shape.dims[a->shape.rank - 1], &depth) && depth &&
	       depth % bz_dots[BZ_DOT_BF16].k == 0 && depth <= LONGEST_BFLOAT16_SUM &&
	       (target->allows_bf16 || (holds_bfloat16(a) && holds_bfloat16(b)));
}
