/* SPDX-License-Identifier: MIT */
/* All that the schedules know of a processor. Code depends on this alone, not on the host. */
#ifndef BZ_CODEGEN_TARGET_H
#define BZ_CODEGEN_TARGET_H

#include "compiler/fusion/cost.h"
#include "compiler/passes/tailor.h"

/* Of a CPU. */
enum bz_architecture {
	BZ_X86_64,
	BZ_AARCH64,
};

struct bz_target {
	enum bz_placement placement;
	enum bz_architecture architecture;
	const char *llvm_cpu, *llvm_features;
	const char *llvm_dot;	    /* the intrinsic at the heart of BZ_KIR_DOT */
	const char *llvm_small_dot; /* one for pairs of bytes, which saturates; or NULL */
	int vector_bytes;
	int registers;
	int64_t streaming_bytes; /* of results, from which a CPU stores past its caches */
	bool has_fma;
	bool has_rounding; /* floor, ceil and round */
	bool has_float16;  /* conversions */
	bool has_bfloat16; /* conversion to it */
	bool has_maths;	   /* exp, log and the rest, at every float type */
	bool allows_tf32;  /* in a library's matrix products */
	bool has_scale;	   /* BZ_KIR_SCALE, on whole float32 vectors */
	bool has_byte_dot; /* BZ_KIR_DOT is one instruction */
	struct bz_prices prices;
	struct bz_tailoring tailoring;
};

/* In one register of float32s. */
static inline int bz_target_lanes(const struct bz_target *target)
{
	return target->vector_bytes / 4;
}

#endif
