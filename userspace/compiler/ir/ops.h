/* SPDX-License-Identifier: MIT */
/*
 * The primitives. Front ends lower everything to these, and this table defines what they mean:
 * the evaluator and the generated code both follow it.
 *
 * Nothing broadcasts or converts implicitly. Integers wrap. No arithmetic traps: where the source
 * framework raises, its front end adds a check. A float16 or bfloat16 operation is the float32 one,
 * rounded once.
 */
#ifndef BZ_IR_OPS_H
#define BZ_IR_OPS_H

#include "base/dtype.h"

enum bz_op_kind {
	BZ_KIND_SOURCE,	     /* no operands */
	BZ_KIND_ELEMENTWISE, /* operands of the result's shape */
	BZ_KIND_INDEX_MAP,   /* moves elements and computes nothing */
	BZ_KIND_REDUCTION,
	BZ_KIND_CONTRACTION,
	BZ_KIND_SERIAL,	 /* an element depends on those before it */
	BZ_KIND_EFFECT,	 /* does something besides giving its result */
	BZ_KIND_CONTROL, /* is done between kernels; see control.h */
};

#define BZ_VARIADIC (-1)

/* X(enumerator, name, kind, operands, classes of the data operands, cost in simple operations) */
/* clang-format off */
#define BZ_OPS(X)                                                                             \
	X(CONSTANT, "constant", SOURCE, 0, ANY, 0)                                            \
	/* int64: each element's position along `axis` */                                     \
	X(IOTA, "iota", SOURCE, 0, ANY, 1)                                                    \
	/* int64, of a fixed shape: the values of `sizes` */                                  \
	X(SIZES, "sizes", SOURCE, 0, ANY, 0)                                                  \
                                                                                              \
	X(COPY, "copy", ELEMENTWISE, 1, ANY, 0)                                               \
	/*                                                                                    \
	 * To bool: x != 0. Float to integer: truncates and saturates, NaN gives 0. To a      \
	 * float: nearest, ties to even; through float32 if the result is a 16-bit float.     \
	 */                                                                                   \
	X(CAST, "cast", ELEMENTWISE, 1, ANY, 1)                                               \
	/* The same bits, in another type of the same size. */                                \
	X(BITCAST, "bitcast", ELEMENTWISE, 1, NUMBER, 1)                                      \
	X(NEG, "neg", ELEMENTWISE, 1, NUMBER, 1)                                              \
	X(ABS, "abs", ELEMENTWISE, 1, NUMBER, 1)                                              \
	X(NOT, "not", ELEMENTWISE, 1, BITS, 1)                                                \
	X(FLOOR, "floor", ELEMENTWISE, 1, FLOAT, 1)                                           \
	X(CEIL, "ceil", ELEMENTWISE, 1, FLOAT, 1)                                             \
	/* ties to even */                                                                    \
	X(ROUND, "round", ELEMENTWISE, 1, FLOAT, 1)                                           \
	X(SQRT, "sqrt", ELEMENTWISE, 1, FLOAT, 12)                                            \
	X(EXP, "exp", ELEMENTWISE, 1, FLOAT, 14)                                              \
	X(LOG, "log", ELEMENTWISE, 1, FLOAT, 24)                                              \
	X(TANH, "tanh", ELEMENTWISE, 1, FLOAT, 24)                                            \
	X(ERF, "erf", ELEMENTWISE, 1, FLOAT, 24)                                              \
	X(SIN, "sin", ELEMENTWISE, 1, FLOAT, 40)                                              \
	X(COS, "cos", ELEMENTWISE, 1, FLOAT, 40)                                              \
	X(ADD, "add", ELEMENTWISE, 2, NUMBER, 1)                                              \
	X(SUB, "sub", ELEMENTWISE, 2, NUMBER, 1)                                              \
	X(MUL, "mul", ELEMENTWISE, 2, NUMBER, 1)                                              \
	/* Integers: div and rem truncate, floor_div and mod floor; dividing by 0 gives 0. */ \
	X(DIV, "div", ELEMENTWISE, 2, NUMBER, 8)                                              \
	X(REM, "rem", ELEMENTWISE, 2, NUMBER, 400)                                            \
	X(FLOOR_DIV, "floor_div", ELEMENTWISE, 2, INTEGER, 100)                               \
	X(MOD, "mod", ELEMENTWISE, 2, INTEGER, 100)                                           \
	/* as C's pow() */                                                                    \
	X(POW, "pow", ELEMENTWISE, 2, FLOAT, 90)                                              \
	/* NaN if either is; of two equal operands (zeros of either sign), the first */       \
	X(MIN, "min", ELEMENTWISE, 2, ANY, 2)                                                 \
	X(MAX, "max", ELEMENTWISE, 2, ANY, 2)                                                 \
	X(AND, "and", ELEMENTWISE, 2, BITS, 1)                                                \
	X(OR, "or", ELEMENTWISE, 2, BITS, 1)                                                  \
	X(XOR, "xor", ELEMENTWISE, 2, BITS, 1)                                                \
	/* The count is read as unsigned; past the width, only the fill (0 or sign) stays. */ \
	X(SHL, "shl", ELEMENTWISE, 2, INTEGER, 2)                                             \
	X(SHR, "shr", ELEMENTWISE, 2, INTEGER, 2)                                             \
	/* Comparisons give bool; with a NaN, only `ne` is true. */                           \
	X(EQ, "eq", ELEMENTWISE, 2, ANY, 1)                                                   \
	X(NE, "ne", ELEMENTWISE, 2, ANY, 1)                                                   \
	X(LT, "lt", ELEMENTWISE, 2, NUMBER, 1)                                                \
	X(LE, "le", ELEMENTWISE, 2, NUMBER, 1)                                                \
	/* condition, if true, if false */                                                    \
	X(SELECT, "select", ELEMENTWISE, 3, ANY, 1)                                           \
	/*                                                                                    \
	 * Each check gives its operand. The run fails if an output depends on an element     \
	 * that is false, zero or negative, respectively; it may fail for any other such one. \
	 */                                                                                   \
	X(CHECK, "check", ELEMENTWISE, 1, BOOL, 1)                                            \
	X(CHECK_DIVISOR, "check_divisor", ELEMENTWISE, 1, INTEGER, 1)                         \
	X(CHECK_INDEX, "check_index", ELEMENTWISE, 1, SIGNED, 1)                              \
                                                                                              \
	/* Operand axis i becomes axis `axes[i]`, ascending; it has that size, or size 1. */  \
	X(BROADCAST, "broadcast", INDEX_MAP, 1, ANY, 0)                                       \
	/*                                                                                    \
	 * The rank stays. Each axis has the result's size or size 1, and only the run tells  \
	 * which: an axis of size 1 is read with a stride of zero.                            \
	 */                                                                                   \
	X(DYNAMIC_BROADCAST, "dynamic_broadcast", INDEX_MAP, 1, ANY, 0)                       \
	/* The same elements in the same row-major order. */                                  \
	X(RESHAPE, "reshape", INDEX_MAP, 1, ANY, 0)                                           \
	/* Result axis i is operand axis `axes[i]`. */                                        \
	X(TRANSPOSE, "transpose", INDEX_MAP, 1, ANY, 0)                                       \
	/* Position p of axis i is `starts[i]` + p * `steps[i]`; a negative step reverses. */ \
	X(SLICE, "slice", INDEX_MAP, 1, ANY, 0)                                               \
	/*                                                                                    \
	 * Position p of result axis i moves p * `steps[i]`, which is positive, along operand \
	 * axis `axes[i]`. The moves along one axis add up, so windows may overlap.           \
	 */                                                                                   \
	X(WINDOW, "window", INDEX_MAP, 1, ANY, 0)                                             \
	/*                                                                                    \
	 * data, fill (rank 0). The data begins at `starts[i]`, which may be negative; what   \
	 * falls outside the result is cut off, and the rest of the result is the fill.       \
	 */                                                                                   \
	X(PAD, "pad", INDEX_MAP, 2, ANY, 2)                                                   \
	X(CONCAT, "concat", INDEX_MAP, BZ_VARIADIC, ANY, 2)                                   \
	/*                                                                                    \
	 * data, then int64 indices of the result's shape. Data axis i follows result axis    \
	 * `axes[i]` (distinct, and no longer than the data's), or the next index operand     \
	 * where that is BZ_INDEXED. A negative index counts from the end; one out of range   \
	 * fails the run.                                                                     \
	 */                                                                                   \
	X(GATHER, "gather", INDEX_MAP, BZ_VARIADIC, ANY, 4)                                   \
                                                                                              \
	/*                                                                                    \
	 * Folds away the axes in `reduced` with `combiner`: add, mul, min or max, in any     \
	 * order. No elements give 0, 1, and the type's highest and lowest (infinite) value.  \
	 */                                                                                   \
	X(REDUCE, "reduce", REDUCTION, 1, ANY, 1)                                             \
	/* [batch…, rows…, k] by [batch…, k, n] gives [batch…, rows…, n]. */                  \
	/* The three have one type, but for uint8 by int8, which gives int32. */              \
	/* Where all factors are bfloat16 values, subnormal ones and sums may count as 0. */  \
	X(CONTRACT, "contract", CONTRACTION, 2, NUMBER, 1)                                    \
	/*                                                                                    \
	 * x [rows…, k], fields [n, bytes], scales [n, blocks], zeros [n, blocks or more].    \
	 * Gives [rows…, n]: x by a block-quantised matrix. A row of the uint8 fields holds   \
	 * k unsigned numbers of 2, 4 or 8 bits, lowest first, in equal blocks. A weight is   \
	 * (field - zero) * scale. The zeros may be uint8, and the rest is float32.           \
	 */                                                                                   \
	X(BLOCK_CONTRACT, "block_contract", CONTRACTION, 4, FLOAT, 1)                         \
	/* The same, after x has been rounded to int8 as block_contract.h defines. */         \
	X(BLOCK_CONTRACT_INT8, "block_contract_int8", CONTRACTION, 4, FLOAT, 1)               \
                                                                                              \
	/* Each element folded, as by reduce, with those before it on `axis`. */              \
	X(SCAN, "scan", SERIAL, 1, ANY, 1)                                                    \
	/* int64: the positions on `axis` by ascending element; equal ones keep their order. */\
	X(ARGSORT, "argsort", SERIAL, 1, INTEGER, 100)                                        \
	/*                                                                                    \
	 * data, updates, then int64 indices of the updates' shape. Gives the data after each \
	 * update, in row-major order, has met the element that gather would read for it:     \
	 * `combiner` is copy, which replaces, or one of reduce's. An axis of the data that   \
	 * follows one of the updates has the same size.                                      \
	 */                                                                                   \
	X(SCATTER, "scatter", SERIAL, BZ_VARIADIC, ANY, 4)                                    \
                                                                                              \
	/*                                                                                    \
	 * target, source. Overwrites the target's memory, and gives the target. Reshape,     \
	 * transpose, slice, broadcast, profile and write give views of their first operand's \
	 * memory; every other value, and every parameter of a block, has memory of its own.  \
	 */                                                                                   \
	X(WRITE, "write", EFFECT, 2, ANY, 0)                                                  \
	/*                                                                                    \
	 * input, source. As a write to that `slice` of the input, but made when all else has \
	 * been computed. Gives the source.                                                   \
	 */                                                                                   \
	X(STORE, "store", EFFECT, 2, ANY, 0)                                                  \
	/* Gives its operand, and counts its shapes. One with no operand cannot be read. */   \
	X(PROFILE, "profile", EFFECT, 1, ANY, 0)                                              \
                                                                                              \
	X(RANGE, "range", CONTROL, 1, INTEGER, 0)                                             \
	X(IF, "if", CONTROL, 1, ANY, 0)                                                       \
	X(LOOP, "loop", CONTROL, BZ_VARIADIC, ANY, 0)                                         \
	X(REGION, "region", CONTROL, 0, ANY, 0)
/* clang-format on */

enum bz_op {
#define X(enumerator, ...) BZ_OP_##enumerator,
	BZ_OPS(X)
#undef X
	BZ_OP_COUNT
};

struct bz_op_info {
	const char *name;
	enum bz_op_kind kind;
	int operands;
	enum bz_dtype_class classes;
	int cost;
};

extern const struct bz_op_info bz_ops[BZ_OP_COUNT];

/* The first of the operands that are indices, for gather and scatter; else beyond them all. */
static inline size_t bz_first_index(enum bz_op op)
{
	return op == BZ_OP_GATHER ? 1 : op == BZ_OP_SCATTER ? 2 : SIZE_MAX;
}

/* Whether the node, and not its operand, decides the element type. */
static inline bool bz_op_converts(enum bz_op op)
{
	return op == BZ_OP_CAST || op == BZ_OP_BITCAST;
}

static inline bool bz_op_contracts(enum bz_op op)
{
	return bz_ops[op].kind == BZ_KIND_CONTRACTION;
}

static inline bool bz_op_contracts_blocks(enum bz_op op)
{
	return op == BZ_OP_BLOCK_CONTRACT || op == BZ_OP_BLOCK_CONTRACT_INT8;
}

static inline bool bz_op_checks(enum bz_op op)
{
	return op == BZ_OP_CHECK || op == BZ_OP_CHECK_DIVISOR || op == BZ_OP_CHECK_INDEX;
}

static inline bool bz_op_compares(enum bz_op op)
{
	return op == BZ_OP_EQ || op == BZ_OP_NE || op == BZ_OP_LT || op == BZ_OP_LE;
}

#endif
