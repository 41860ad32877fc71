/* SPDX-License-Identifier: MIT */
/*
 * Keeps a model from holding its weights twice, as the file had them and prepacked.
 *
 * The pages of a weight that no run reads go back to the kernel as soon as it has been packed.
 * Whatever needs the original later, such as saving or compiling a variant, has it unpacked first.
 */
#ifndef BZ_RUNTIME_WEIGHTS_H
#define BZ_RUNTIME_WEIGHTS_H

#include "runtime/program/program.h"

struct bz_weights;

/*
 * Plans this for an @executable whose stages will all be prepared on the CPU, in order. The
 * program's segments must be private, writable pages that nothing else is using. Raises.
 */
struct bz_weights *bz_weights_plan(struct bz_arena *arena, const struct bz_program *program,
				   const struct bz_executable *executable);

/*
 * Reports that @stage's commands before @next, or for zero all of them, have written to @prepared,
 * which lasts as long as the plan.
 */
void bz_weights_release(struct bz_weights *weights, const struct bz_executable *stage,
			const char *prepared, uint32_t next);

/* Makes the segments whole again, for good. Any thread may call it. It accepts NULL. */
void bz_weights_restore(struct bz_weights *weights);

#endif
