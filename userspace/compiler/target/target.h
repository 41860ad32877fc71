/* SPDX-License-Identifier: MIT */
/*
 * The target description: all that the passes, fusion and the schedules know of a processor. They
 * ask for features and costs, never for a target's name, so generated code does not depend on the
 * host and a new processor is a new entry in target.c.
 */
#ifndef BZ_COMPILER_TARGET_TARGET_H
#define BZ_COMPILER_TARGET_TARGET_H

#include "compiler/ir/graph.h"
#include "compiler/target/dot.h"

enum bz_cpu_family {
	BZ_X86_64,
	BZ_AARCH64,
};

/* The unit of cost is one simple operation on one element. */
struct bz_cost_model {
	double byte;	    /* This is the cost of moving a byte to or from the shared cache. */
	double launch;	    /* This is the cost of one more kernel. */
	double cache_bytes; /* A core keeps this much close, and reads it again at no cost. */
};

/* These say when a reduction of a few long rows is split into parts that run in parallel. */
struct bz_parallelism {
	int64_t tasks;	       /* This many tasks keep the processor busy. */
	int64_t task_elements; /* Fewer elements are not worth a task. */
	int64_t task_columns;  /* One task reduces this many columns side by side. */
};

struct bz_target {
	const char *name; /* Code objects carry this name. */
	struct bz_cost_model costs;
	struct bz_parallelism parallelism;

	enum bz_placement placement;
	enum bz_cpu_family family; /* Only a CPU has one. */
	int vector_bytes;
	int registers;		 /* A CPU has this many vector registers. */
	int64_t streaming_bytes; /* A CPU writes results this large with non-temporal stores. */

	bool has_fma;
	bool has_rounding; /* Floor, ceil and round are instructions. */
	bool has_float16;  /* Conversions to and from float16 are instructions. */
	bool has_bfloat16; /* Conversion to bfloat16 is an instruction. */
	bool has_maths;	   /* Kernels can call exp, log and the rest, at every float type. */
	bool has_scale;	   /* BZ_KIR_SCALE works on whole float32 vectors. */

	/* By 16-bit float type, this says whether add, sub and mul are instructions. */
	bool has_arithmetic[BZ_DTYPE_COUNT];

	bool has_block_int8;	/* A schedule rounds the x of block_contract_int8 itself. */
	bool has_tensor_cores;	/* Matmuls of 16-bit floats are far faster if left in that type. */
	bool splits_sorts;	/* One task is far too little for a long line. */
	bool prepacks_weights;	/* Constant weights are packed into panels on loading. */
	bool shares_kernels;	/* Kernels that differ only in their sizes are compiled once. */
	bool merges_matmuls;	/* One wide matmul is faster than several that share A. */
	bool converts_operands; /* A matmul widens and pads its operands at no cost. */
	bool needs_online_softmax; /* Attention cannot hold whole rows of scores. */
	bool allows_tf32;	   /* The BLAS library may round float32 operands to TF32. */
	bool allows_bf16;	   /* A matmul may round float32 operands to bfloat16. */
	bool is_portable;	   /* The instructions in `dots` are spelt out all the same. */
	double library_work;	   /* BLAS gets matmuls of this many multiplications; 0 is none. */
	int64_t nested_reduce_limit; /* A nested reduction has at most this many terms; 0 is any. */

	/* These tell LLVM about a CPU. */
	const char *llvm_cpu, *llvm_features;
	const char *dots[BZ_DOT_COUNT]; /* Each matrix instruction that it has is this intrinsic. */
};

/* Returns false if no target is called @name. The description keeps the pointer @name. */
bool bz_target_find(const char *name, struct bz_target *target);

/* The same, for a name that is known. The description lives in @arena. */
const struct bz_target *bz_target_named(struct bz_arena *arena, const char *name);

/* Returns whether @target does @op in the 16-bit float type @dtype, without widening it. */
static inline bool bz_target_computes_in_half(const struct bz_target *target, enum bz_op op,
					      enum braze_dtype dtype)
{
	return (op == BZ_OP_ADD || op == BZ_OP_SUB || op == BZ_OP_MUL) &&
	       target->has_arithmetic[dtype];
}

static inline bool bz_target_dots_bytes(const struct bz_target *target)
{
	return target->dots[BZ_DOT_U8_S8] || target->dots[BZ_DOT_S8_S8];
}

/* Returns whether @target may and can do the contraction @node with its bfloat16 instruction. */
bool bz_target_dots_bfloat16(const struct bz_target *target, const struct bz_node *node);

/* Returns how many float32 elements a vector register holds. */
static inline int bz_target_lanes(const struct bz_target *target)
{
	return target->vector_bytes / 4;
}

#endif
