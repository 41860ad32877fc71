/* SPDX-License-Identifier: MIT */
/*
 * Keeps a model from holding its weights twice, as the file had them and prepacked.
 *
 * The pages of a weight that no run reads go back to the kernel as soon as it has been packed.
 * Whatever needs the originals later, such as saving or compiling a variant, borrows them: they are
 * unpacked for as long as that takes.
 */
#ifndef BZ_RUNTIME_DEVICE_WEIGHTS_H
#define BZ_RUNTIME_DEVICE_WEIGHTS_H

#include "firmware-stubs/processor.h"
#include "runtime/program/program.h"

struct bz_weights;

/*
 * Plans this for an @executable whose stages will all be loaded on the CPU, in order. The program's
 * segments must be private, writable pages that nothing else is using, and its commands checked.
 * Raises.
 */
struct bz_weights *bz_weights_plan(struct bz_arena *arena, const struct bz_program *program,
				   const struct bz_executable *executable);

/* Reports that @stage's first preparing @commands have written to @cache, which outlasts the plan.
 */
void bz_weights_release(struct bz_weights *weights, const struct bz_executable *stage,
			const struct bz_cache_map *cache, size_t commands);

/* Any thread may call the rest, and @weights may be NULL. They raise. */

/* Makes the segments whole until @arena is released. */
void bz_weights_borrow(struct bz_weights *weights, struct bz_arena *arena);

/* Keeps, for good, those of the borrowed weights that the runs of another @executable read. */
void bz_weights_keep(struct bz_weights *weights, struct bz_arena *scratch,
		     const struct bz_program *program, const struct bz_executable *executable);

#endif
