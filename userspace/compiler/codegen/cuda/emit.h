/* SPDX-License-Identifier: MIT */
/*
 * Kernel IR as CUDA C. A GPU thread has no vector instructions but for loads and stores, so each
 * lane becomes a variable of its own, and instructions that only move lanes become no code at all.
 */
#ifndef BZ_CODEGEN_CUDA_EMIT_H
#define BZ_CODEGEN_CUDA_EMIT_H

#include "compiler/codegen/kir.h"
#include "firmware-stubs/cuda/abi.h"

/* What every kernel needs before it. */
extern const char bz_cuda_prelude[];

/* What a fast form needs after that. */
extern const char bz_cuda_form_prelude[];

/* Appends the function @name. @k is @kernel's plain form, or a phase of a fast one. */
void bz_cuda_emit(struct bz_text *text, const struct bz_kir *k, const char *name,
		  const struct bz_cuda_kernel *kernel);

/* The rest is shared by the emitter's own files. */
struct bz_emitter {
	struct bz_text *text;
	struct bz_arena *arena;
	const struct bz_kir *kir;
	const char ***lanes; /* by value and lane: a name or a literal */
	int *zeros;	     /* by value: how many of a scalar integer's low bits are zero */
	bool *live;	     /* by value */
	int indent;
};

void bz_emit_line(struct bz_emitter *e, const char *format, ...) BZ_PRINTF(2, 3);

/* A lane of operand @operand of @value. */
static inline const char *bz_emit_operand(const struct bz_emitter *e,
					  const struct bz_kir_value *value, int operand, int lane)
{
	return e->lanes[value->operands[operand]->id][lane];
}

/* The 16-bit floats are only moved about, as integers. */
const char *bz_cuda_type(enum braze_dtype dtype);

/* Returns the expression for one lane of a pure instruction or a warp shuffle. */
const char *bz_emit_expression(struct bz_emitter *e, const struct bz_kir_value *value, int lane);

int bz_low_zeros(const struct bz_emitter *e, const struct bz_kir_value *value);

/* A load, whose lanes have their names, or a store. */
void bz_emit_access(struct bz_emitter *e, const struct bz_kir_value *access);

#endif
