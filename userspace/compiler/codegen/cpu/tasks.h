/* SPDX-License-Identifier: MIT */
/* A kernel's outermost loop: its range of tasks, each a point of a grid. */
#ifndef BZ_CODEGEN_CPU_TASKS_H
#define BZ_CODEGEN_CPU_TASKS_H

#include "compiler/codegen/nest/nest.h"
#include "compiler/target/target.h"

struct bz_grid {
	int rank;
	const struct bz_expr *extents[BZ_MAX_AXES + 1];
	bz_kir_ref variables[BZ_MAX_AXES + 1];
	bz_kir_ref point[BZ_MAX_AXES + 1]; /* the current task's, the last varying fastest */
};

static inline void bz_grid_add(struct bz_grid *grid, const struct bz_expr *extent)
{
	grid->extents[grid->rank++] = extent;
}

/* Sets the kernel's tasks and grain, and opens the loop. @work is a task's, in simple operations.
 */
void bz_grid_begin(struct bz_kir *k, const struct bz_target *target, struct bz_grid *grid,
		   const struct bz_expr *work);
void bz_grid_end(struct bz_kir *k, const struct bz_grid *grid);

/* Numbers the current point among those of the first @rank axes of @grid. */
bz_kir_ref bz_grid_number(struct bz_kir *k, const struct bz_grid *grid, int rank);

/*
 * Neighbouring tasks often share an operand, which the first of them packs into scratch memory.
 * This opens a region that runs unless the thread's last task has packed the one with this @number.
 */
void bz_unless_in_scratch(struct bz_kir *k, bz_kir_ref number);

/* Returns the cost of one iteration of @nest's outer loop. */
const struct bz_expr *bz_work_per_point(const struct bz_nest *nest);

/* The end of the block of @size that begins at @start, on an axis of @extent. */
bz_kir_ref bz_block_end(struct bz_kir *k, bz_kir_ref start, int64_t size,
			const struct bz_expr *extent);

#endif
