/* SPDX-License-Identifier: MIT */
/*
 * Kernel IR: typed vector instructions in nested regions, close to what a machine has.
 *
 * The builder merges equal pure instructions and hoists them out of loops as they are made, so a
 * back end runs no optimiser. Loads, stores and variables stay where they are put. Only variables
 * carry anything from one iteration to the next, or out of a region.
 */
#ifndef BZ_CODEGEN_KIR_H
#define BZ_CODEGEN_KIR_H

#include "base/vec.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/scalar.h"

/* One lane is a scalar. Bool is a predicate: it never reaches memory. */
struct bz_kir_type {
	enum braze_dtype dtype;
	int lanes;
};

/* X(enumerator, name, pure) */
#define BZ_KIR_KINDS(X)                                                                            \
	/* `literal`, in every lane */                                                             \
	X(LITERAL, "literal", true)                                                                \
	/* int64: size argument `number`, and the range of tasks to run */                         \
	X(SIZE, "size", true)                                                                      \
	X(FIRST_TASK, "first_task", true)                                                          \
	X(END_TASK, "end_task", true)                                                              \
	/* uint32: which of its task's `threads` this is */                                        \
	X(THREAD, "thread", true)                                                                  \
	/* each lane's number */                                                                   \
	X(LANES, "lanes", true)                                                                    \
	X(SPLAT, "splat", true)                                                                    \
	/* lane `number` of a vector; a vector with that lane replaced */                          \
	X(EXTRACT, "extract", true)                                                                \
	X(INSERT, "insert", true)                                                                  \
	/* whether any lane of a predicate holds; only on a CPU */                                 \
	X(ANY, "any", true)                                                                        \
	/* lanes `pattern` of two vectors laid end to end; -1 is any value */                      \
	X(SHUFFLE, "shuffle", true)                                                                \
	/*                                                                                         \
	 * `op` as the machine has it: no min, max, floor_div or mod, and the maths library        \
	 * only if the target has it. A divisor must not be 0 or overflow, nor a shift pass the    \
	 * width.                                                                                  \
	 */                                                                                        \
	X(APPLY, "apply", true)                                                                    \
	X(MULADD, "muladd", true)                                                                  \
	/* matrix instruction `number`, an enum bz_dot, on two vectors of int32s; plus c if any */ \
	X(DOT, "dot", true)                                                                        \
	/* an integer or an x86 vector as it is, of whose origin LLVM may make no use */           \
	X(OPAQUE, "opaque", true)                                                                  \
	/* a * 2^b for a whole float b; only where the target has it */                            \
	X(SCALE, "scale", true)                                                                    \
	/* to another type, for values that it can hold; to the same bits in another type */       \
	X(CONVERT, "convert", true)                                                                \
	X(BITCAST, "bitcast", true)                                                                \
	/* routine `number` of two float64 scalars */                                              \
	X(CALL, "call", true)                                                                      \
	/*                                                                                         \
	 * offset, mask or NULL, and for a store its value. The offset counts elements from the    \
	 * start of buffer `number`: one for consecutive lanes, or a vector with one per lane.     \
	 * A lane that is masked off touches no memory, and loads as zero.                         \
	 */                                                                                        \
	X(LOAD, "load", false)                                                                     \
	X(STORE, "store", false)                                                                   \
	/* offset, condition, value: a store that, if the condition holds, may pass the caches by  \
	 */                                                                                        \
	X(STREAM, "stream", false)                                                                 \
	/* int64: read and write the `memo` of a CPU's call */                                     \
	X(GET_MEMO, "get_memo", false)                                                             \
	X(SET_MEMO, "set_memo", false)                                                             \
	/* offset; the address need not be valid */                                                \
	X(PREFETCH, "prefetch", false)                                                             \
	/* first value | variable | variable, value */                                             \
	X(VARIABLE, "variable", false)                                                             \
	X(GET, "get", false)                                                                       \
	X(SET, "set", false)                                                                       \
	/* start, end: runs `body` in steps of `number`; its own value is the counter */           \
	X(LOOP, "loop", false)                                                                     \
	/* condition: runs `body`, or else any `otherwise`; `number` is 1 if it mostly holds */    \
	X(IF, "if", false)                                                                         \
	/* waits until all of the task's threads are here */                                       \
	X(BARRIER, "barrier", false)                                                               \
	/* the value in thread (own ^ `number`) of a warp; all of its threads must be here */      \
	X(WARP_SHUFFLE, "warp_shuffle", false)                                                     \
	/* bool: waits as a barrier does, and gives whether the operand holds in any thread */     \
	X(BARRIER_ANY, "barrier_any", false)                                                       \
	/* a, b, c: a warp's fragments of a * b + c, by the GPU's matrix instruction `number` */   \
	X(MMA, "mma", false)                                                                       \
	/* a row's byte offset in scratch memory: ldmatrix.x4, transposed if `number` is one */    \
	X(LOAD_MATRIX, "load_matrix", false)                                                       \
	/* byte offset in scratch memory, offset in buffer `number`, condition or NULL: begins */  \
	/* to copy 16 bytes, or zeros if the condition fails */                                    \
	X(COPY_ASYNC, "copy_async", false)                                                         \
	/* makes a group of the copies so far; waits for all groups but the latest `number` */     \
	X(COMMIT_COPIES, "commit_copies", false)                                                   \
	X(WAIT_COPIES, "wait_copies", false)                                                       \
	/* uint32: two float32s, rounded to the 16-bit type `number`, with the first one low */    \
	X(PAIR, "pair", true)                                                                      \
	/* a GPU's 2^a, which is within 2 ulp but flushes subnormal results to zero */             \
	X(EXP2, "exp2", true)                                                                      \
	/* condition, index, extent: if true, reports check `number`; a lone thread returns */     \
	X(FAIL_IF, "fail_if", false)

enum bz_kir_kind {
#define X(enumerator, ...) BZ_KIR_##enumerator,
	BZ_KIR_KINDS(X)
#undef X
};

#define BZ_KIR_OPERANDS 3

/* In place of a buffer's number: scratch memory, which a task's threads share. */
#define BZ_KIR_SCRATCH (-1)

struct bz_kir_region {
	struct bz_kir_region *parent;
	struct bz_kir_value *owner; /* the loop or branch; NULL at the top */
	BZ_VEC(struct bz_kir_value *) instructions;
	int depth;
	bool closed;
};

struct bz_kir_value {
	enum bz_kir_kind kind;
	struct bz_kir_type type;
	enum bz_op op;
	int64_t number;
	union bz_scalar literal;
	const int *pattern;
	bool is_entered; /* A loop is known to have a trip. */
	struct bz_kir_value *operands[BZ_KIR_OPERANDS];

	size_t id;
	struct bz_kir_region *region; /* where the value can be used */
	struct bz_kir_region *body, *otherwise;
	BZ_VEC(struct bz_kir_value *) assigned; /* the outer variables that a loop or branch sets */
};

struct bz_kir_buffer {
	struct bz_value *value; /* This is NULL for weights that a preparation fills. */
	size_t preparation;	/* This is that preparation's number. */
	bool written;
};

/* A kernel and what a launch of it needs. The instructions alone decide the machine code. */
struct bz_kir {
	struct bz_exprs *exprs;
	struct bz_arena *arena;
	struct bz_kir_region top, *current;
	struct bz_map known;
	size_t value_count;

	BZ_VEC(struct bz_kir_buffer) buffers;
	BZ_VEC(const struct bz_expr *) sizes;
	BZ_VEC(const char *) checks;
	const struct bz_expr *tasks, *grain, *scratch_bytes;

	/* That run one task together. Zero on a CPU, where a lone thread runs a range of tasks. */
	int threads;
	bool owns_registers; /* A GPU may give it all of them, and so run one task at a time. */
	bool in_place;	     /* a buffer that is written may be one that is read */
	struct bz_span descriptor; /* what else the back end puts in the kernel's code */
	struct bz_kir *next_form;  /* A GPU's kernel has its fast forms' phases in this list. */
};

typedef struct bz_kir_value *bz_kir_ref;

struct bz_kir *bz_kir_new(struct bz_exprs *exprs);

/* Adds the instruction @model, or finds its equal. The calls below cover the usual ones. */
bz_kir_ref bz_kir_add(struct bz_kir *k, struct bz_kir_value model);

/* Whether @value follows from its operands alone, and does nothing else. */
bool bz_kir_is_pure(const struct bz_kir_value *value);

/* The numbers of a buffer and of a size argument, which are added on first use. */
int64_t bz_kir_buffer(struct bz_kir *k, struct bz_value *value, bool written);
int64_t bz_kir_prepacked(struct bz_kir *k, size_t preparation, bool written);
int64_t bz_kir_argument(struct bz_kir *k, const struct bz_expr *size);

/* Reserves scratch memory on a cache line, and returns its offset in elements of @dtype. */
const struct bz_expr *bz_kir_reserve(struct bz_kir *k, enum braze_dtype dtype,
				     const struct bz_expr *elements);

bz_kir_ref bz_kir_literal(struct bz_kir *k, struct bz_kir_type type, union bz_scalar value);
bz_kir_ref bz_kir_index(struct bz_kir *k, int64_t value);
bz_kir_ref bz_kir_size(struct bz_kir *k, const struct bz_expr *size);

/* A scalar of @like's element type. */
bz_kir_ref bz_kir_like(struct bz_kir *k, bz_kir_ref like, double value);

/* Whether @x is an integer or bool literal; if so it is stored in @value. */
bool bz_kir_known(const struct bz_kir_value *x, int64_t *value);

/* Returns a vector as it is. */
bz_kir_ref bz_kir_splat(struct bz_kir *k, bz_kir_ref x, int lanes);
bz_kir_ref bz_kir_lanes(struct bz_kir *k, struct bz_kir_type type);
bz_kir_ref bz_kir_extract(struct bz_kir *k, bz_kir_ref x, int lane);
bz_kir_ref bz_kir_insert(struct bz_kir *k, bz_kir_ref x, int lane, bz_kir_ref element);
bz_kir_ref bz_kir_shuffle(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b, const int *pattern,
			  int lanes);
bz_kir_ref bz_kir_any(struct bz_kir *k, bz_kir_ref predicate);

/* In these, a scalar beside a vector is splatted. */
bz_kir_ref bz_kir_unary(struct bz_kir *k, enum bz_op op, bz_kir_ref x);
bz_kir_ref bz_kir_binary(struct bz_kir *k, enum bz_op op, bz_kir_ref a, bz_kir_ref b);
bz_kir_ref bz_kir_select(struct bz_kir *k, bz_kir_ref condition, bz_kir_ref a, bz_kir_ref b);
bz_kir_ref bz_kir_muladd(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b, bz_kir_ref c);

/* bz_kir_binary() with a literal on the right. */
bz_kir_ref bz_kir_with(struct bz_kir *k, enum bz_op op, bz_kir_ref a, double b);

/* @a where either is NaN. One instruction on most machines. */
bz_kir_ref bz_kir_min(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b);
bz_kir_ref bz_kir_max(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b);

/* For masks, where NULL is true. */
bz_kir_ref bz_kir_both(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b);
/* The same where a value is needed: only @mask may be NULL, and the result never is. */
bz_kir_ref bz_kir_and(struct bz_kir *k, bz_kir_ref condition, bz_kir_ref mask);

/* @base + @index * @step, of int64s. */
bz_kir_ref bz_kir_advance(struct bz_kir *k, bz_kir_ref base, bz_kir_ref index, bz_kir_ref step);
bz_kir_ref bz_kir_offset(struct bz_kir *k, bz_kir_ref base, int64_t addend);

bz_kir_ref bz_kir_convert(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype);
bz_kir_ref bz_kir_bitcast(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype);

/* The same bits as more or fewer lanes of @dtype. */
bz_kir_ref bz_kir_reinterpret(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype);

bz_kir_ref bz_kir_load(struct bz_kir *k, int64_t buffer, struct bz_kir_type type, bz_kir_ref offset,
		       bz_kir_ref mask);
void bz_kir_store(struct bz_kir *k, int64_t buffer, bz_kir_ref offset, bz_kir_ref mask,
		  bz_kir_ref value);
void bz_kir_prefetch(struct bz_kir *k, int64_t buffer, enum braze_dtype dtype, bz_kir_ref offset);

bz_kir_ref bz_kir_variable(struct bz_kir *k, bz_kir_ref first);
bz_kir_ref bz_kir_get(struct bz_kir *k, bz_kir_ref variable);
void bz_kir_set(struct bz_kir *k, bz_kir_ref variable, bz_kir_ref value);

/* Each opens a region, which bz_kir_end() closes. A loop returns its counter. */
bz_kir_ref bz_kir_loop(struct bz_kir *k, bz_kir_ref start, bz_kir_ref end, int64_t step);
void bz_kir_if(struct bz_kir *k, bz_kir_ref condition);
void bz_kir_if_likely(struct bz_kir *k, bz_kir_ref condition);
void bz_kir_else(struct bz_kir *k);
void bz_kir_end(struct bz_kir *k);

static inline void bz_kir_barrier(struct bz_kir *k)
{
	bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_BARRIER, .type = { BRAZE_BOOL, 1 } });
}

void bz_kir_print(struct bz_text *text, const struct bz_kir *k);

/* Appends @k in a few bytes an instruction. Kernels with equal keys and descriptors are equal. */
void bz_kir_key(struct bz_text *key, const struct bz_kir *k);

/* Appends up to 16 @numbers, in a byte each if they are small. */
void bz_key_append(struct bz_text *key, const int64_t *numbers, size_t count);

#define bz_key_add(key, ...)                                 \
	bz_key_append(key, (const int64_t[]){ __VA_ARGS__ }, \
		      BZ_COUNT_OF(((const int64_t[]){ __VA_ARGS__ })))

#endif
