/* SPDX-License-Identifier: MIT */
/* How the numbers of tasks and threads become points of a group's axes. */
#ifndef BZ_CODEGEN_CUDA_THREADS_H
#define BZ_CODEGEN_CUDA_THREADS_H

#include "compiler/codegen/nest/numbering.h"

#define BZ_CUDA_BLOCK 256

/* Numbers @loop. If @fastest is one of its axes, it varies fastest, in steps of its lanes. */
struct bz_numbering bz_cuda_number_loop(const struct bz_nest *nest, const struct bz_loop *loop,
					const struct bz_axis *fastest);

/* Returns the greatest power of two, up to @most, that is certain to divide @size. */
int bz_cuda_even_part(const struct bz_expr *size, int most);

/* Returns @value in each of @lanes, as @dtype. */
bz_kir_ref bz_cuda_number(struct bz_kir *k, enum braze_dtype dtype, int lanes, double value);

/* Whether @counter is within @extent, or NULL if that is certain as @step divides it. */
bz_kir_ref bz_cuda_within(struct bz_kir *k, bz_kir_ref counter, const struct bz_expr *extent,
			  const struct bz_expr *step);

/* As bz_kir_if() and bz_kir_end(), where a @condition of NULL always holds. */
void bz_cuda_if(struct bz_kir *k, bz_kir_ref condition);
void bz_cuda_end_if(struct bz_kir *k, bz_kir_ref condition);

bz_kir_ref bz_cuda_task(struct bz_kir *k);

/* Gives @k enough tasks for @count threads, and returns the thread's number among them all. */
bz_kir_ref bz_cuda_grid_thread(struct bz_kir *k, const struct bz_expr *count);

/* The thread's number divided by @unit, modulo @count unless that is NULL. An int64. */
bz_kir_ref bz_cuda_thread(struct bz_kir *k, const struct bz_expr *unit,
			  const struct bz_expr *count);

/* The same, for constants. A @count of zero is no modulus. */
bz_kir_ref bz_cuda_digit(struct bz_kir *k, int unit, int count);

/* @own of the thread whose number differs by the bit @distance. The whole warp must be here. */
static inline bz_kir_ref bz_cuda_shuffle_xor(struct bz_kir *k, bz_kir_ref own, int distance)
{
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_WARP_SHUFFLE, own->type,
						    .number = distance, .operands = { own } });
}

/* Waits as a barrier does, and returns whether @condition holds in any of the block's threads. */
static inline bz_kir_ref bz_cuda_any_thread(struct bz_kir *k, bz_kir_ref condition)
{
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_BARRIER_ANY, condition->type,
						    .operands = { condition } });
}

/* The bytes that the group moves with a stride of one along @axis. An estimate. */
double bz_cuda_traffic(const struct bz_body *body, const struct bz_axis *axis);

/* Of @loop's own axes, the one with the most such traffic, or else its last. NULL if it has none.
 */
const struct bz_axis *bz_cuda_fastest_axis(const struct bz_body *body, const struct bz_loop *loop);

/* How many elements along @axis a thread should take at a time. */
int bz_cuda_lanes(const struct bz_body *body, const struct bz_axis *axis);

#endif
