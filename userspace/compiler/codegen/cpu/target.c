// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/target.h"

#define KIB 1024.0

/* With as much again in operands, this overflows most last-level caches. */
#define STREAMING_BYTES (24 << 20)

#define TAILORING { .tasks = 32, .task_elements = 1 << 15, .task_columns = 64 }

#define X86_64_V4                                                                                \
	.placement = BZ_PLACE_CPU, .llvm_cpu = "x86-64-v4", .vector_bytes = 64, .registers = 32, \
	.has_fma = true, .has_rounding = true, .has_float16 = true, .has_scale = true,           \
	.prices = { .byte = 1.6, .launch = 96e3, .cache_bytes = 1024 * KIB },                    \
	.streaming_bytes = STREAMING_BYTES, .tailoring = TAILORING

/*
 * A core does about two vector operations a cycle and moves about 20 bytes a cycle to and from the
 * shared cache, and a launch takes about 3,000 cycles. The caches are the smallest in common use.
 */
const struct bz_target bz_cpu_targets[BZ_ISA_COUNT] = {
	[BZ_ISA_BASELINE] = {
		.placement = BZ_PLACE_CPU,
		.llvm_cpu = "x86-64",
		.llvm_dot = "llvm.x86.sse2.pmadd.wd",
		.vector_bytes = 16,
		.registers = 16,
		.prices = { .byte = 0.4, .launch = 24e3, .cache_bytes = 256 * KIB },
		.streaming_bytes = STREAMING_BYTES,
		.tailoring = TAILORING,
	},
	[BZ_ISA_AVX2] = {
		.placement = BZ_PLACE_CPU,
		.llvm_cpu = "x86-64-v3",
		.llvm_dot = "llvm.x86.avx2.pmadd.wd",
		.llvm_small_dot = "llvm.x86.avx2.pmadd.ub.sw",
		.vector_bytes = 32,
		.registers = 16,
		.has_fma = true,
		.has_rounding = true,
		.has_float16 = true,
		.prices = { .byte = 0.8, .launch = 48e3, .cache_bytes = 512 * KIB },
		.streaming_bytes = STREAMING_BYTES,
		.tailoring = TAILORING,
	},
	[BZ_ISA_AVX512] = {
		X86_64_V4,
		.llvm_dot = "llvm.x86.avx512.pmaddw.d.512",
		.llvm_small_dot = "llvm.x86.avx512.pmaddubs.w.512",
	},
	[BZ_ISA_AVX512_VNNI] = {
		X86_64_V4,
		.llvm_features = "+avx512vnni",
		.llvm_dot = "llvm.x86.avx512.vpdpbusd.512",
		.has_byte_dot = true,
	},
	[BZ_ISA_NEON] = {
		.placement = BZ_PLACE_CPU,
		.architecture = BZ_AARCH64,
		.llvm_cpu = "generic",
		.llvm_features = "+neon",
		.llvm_dot = "llvm.aarch64.neon.saddlp",
		.vector_bytes = 16,
		.registers = 32,
		.has_fma = true,
		.has_rounding = true,
		.has_float16 = true,
		.prices = { .byte = 0.4, .launch = 24e3, .cache_bytes = 512 * KIB },
		.streaming_bytes = STREAMING_BYTES,
		.tailoring = TAILORING,
	},
};
