// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/instructions.h"

#include "compiler/codegen/cuda/threads.h"

/* This many neighbouring lanes share a row of C. */
#define QUAD 4

const struct bz_mma_instruction bz_mma_instructions[] = {
	{ BRAZE_FLOAT16, BRAZE_FLOAT16, BRAZE_FLOAT32, BZ_MMA_M, BZ_MMA_N, 16, "bz_mma_float16" },
	{ BRAZE_BFLOAT16, BRAZE_BFLOAT16, BRAZE_FLOAT32, BZ_MMA_M, BZ_MMA_N, 16,
	  "bz_mma_bfloat16" },
	{ BRAZE_UINT8, BRAZE_INT8, BRAZE_INT32, BZ_MMA_M, BZ_MMA_N, 32, "bz_mma_int8" },
};

const struct bz_mma_instruction *bz_find_mma(enum braze_dtype a, enum braze_dtype b)
{
	for (size_t i = 0; i < BZ_COUNT_OF(bz_mma_instructions); i++)
		if (bz_mma_instructions[i].a == a && bz_mma_instructions[i].b == b)
			return &bz_mma_instructions[i];
	return NULL;
}

bz_kir_ref bz_mma_pair(struct bz_kir *k, bz_kir_ref sums, int half)
{
	return bz_kir_shuffle(k, sums, sums, (int[]){ 2 * half, 2 * half + 1 }, 2);
}

bz_kir_ref bz_mma(struct bz_kir *k, const struct bz_mma_instruction *mma, bz_kir_ref a,
		  bz_kir_ref b, int half, bz_kir_ref c)
{
	return bz_kir_add(
		k, (struct bz_kir_value){ BZ_KIR_MMA, c->type, .number = mma - bz_mma_instructions,
					  .operands = { a, bz_mma_pair(k, b, half), c } });
}

bz_kir_ref bz_mma_row(struct bz_kir *k)
{
	return bz_cuda_digit(k, QUAD, BZ_MMA_M / 2);
}

bz_kir_ref bz_mma_column(struct bz_kir *k)
{
	return bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, 1, QUAD), 2);
}

void bz_commit_copies(struct bz_kir *k)
{
	bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_COMMIT_COPIES, .type = { BRAZE_BOOL, 1 } });
}

void bz_await_copies(struct bz_kir *k, int pending)
{
	bz_kir_add(k, (struct bz_kir_value){
			      BZ_KIR_WAIT_COPIES, { BRAZE_BOOL, 1 }, .number = pending });
	bz_kir_barrier(k);
}
