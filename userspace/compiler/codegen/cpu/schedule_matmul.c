// SPDX-License-Identifier: MIT
/*
 * A task multiplies a block of rows by one panel of columns. Weights are packed once, by a kernel
 * of their own; anything else by the task that needs it.
 *
 * A matmul of one row (GEMV) waits for memory, so it has forms of its own. With prepacked weights
 * a task streams several of the same panels at once. Any other B is not packed at all.
 */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/forms.h"
#include "compiler/codegen/cpu/gemv.h"
#include "compiler/codegen/cpu/matmul_panels.h"
#include "compiler/codegen/cpu/matmul_words.h"

#define MIN_BLOCK_ROWS 64
#define MAX_BLOCK_ROWS 512

/* A task of one row takes up to this many panels, provided that this many tasks remain. */
#define MOST_PANELS 4
#define FEWEST_TASKS 8

static void begin(struct bz_matmul *m, const struct bz_body *body, const struct bz_target *target,
		  struct bz_kir *k)
{
	bz_matmul_init(m, body, target, k);
	bz_matmul_take_halves(m);
}

/* Returns how many rows of A stay in the core's cache beside two panels of B. */
static int64_t block_rows(const struct bz_matmul *m)
{
	/* A convolution's windows overlap, so only the fastest axis is new to each row. */
	double row_bytes = BZ_MAX(bz_expr_estimate(m->k_axes.axes[0]->extent), 1) *
			   (double)bz_dtypes[m->a->dtype].size;
	double rows = m->nest.target->costs.cache_bytes * 0.4 / row_bytes;
	int64_t block = MIN_BLOCK_ROWS;

	while (block < MAX_BLOCK_ROWS && (double)block * 2 <= rows)
		block *= 2;
	return (int64_t)bz_round_up((size_t)block, (size_t)m->tile_rows);
}

static void many_rows(struct bz_kir *k, const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_expr *block;
	struct bz_grid grid = { 0 };
	struct bz_matmul m;
	bz_kir_ref start;
	int64_t rows;

	begin(&m, body, target, k);
	if (m.per_step > 1 && !bz_expr_is(m.row_count, 1)) {
		bz_multiply_words(&m);
		return;
	}
	rows = block_rows(&m);
	block = bz_expr_int(k->exprs, rows);

	bz_matmul_begin_tasks(
		&m, &grid, bz_expr_ceil_div(m.row_count, block), m.tile_columns,
		bz_expr_mul(m.panel_elements,
			    bz_expr_offset(bz_expr_min(m.row_count, block), BZ_MAX_TILE_ROWS)));
	m.prefetches = bz_matmul_has_fixed_weights(&m);
	bz_matmul_fetch_panel(&m, grid.point[grid.rank - 1], 0);
	start = bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 2], (double)rows);
	bz_matmul_multiply(&m, start, bz_block_end(k, start, rows, m.row_count));
	bz_grid_end(k, &grid);
}

/* One row does little work on each element of B, so loading it counts as much as a tile's rows. */
static const struct bz_expr *work_of_one_row(const struct bz_matmul *m, int columns)
{
	return bz_expr_scale(m->steps, (int64_t)columns * BZ_MAX_TILE_ROWS);
}

static int panels_for_one_row(const struct bz_matmul *m)
{
	int64_t panels = bz_expr_range(m->panel_count).low / FEWEST_TASKS;

	panels = BZ_MIN(panels, m->nest.target->registers / 2 / m->tile_vectors);
	return (int)BZ_MIN(panels, MOST_PANELS);
}

static void one_row_prepacked(struct bz_kir *k, const struct bz_body *body,
			      const struct bz_target *target)
{
	struct bz_grid grid = { 0 };
	struct bz_matmul m;
	int panels;

	begin(&m, body, target, k);
	panels = panels_for_one_row(&m);
	bz_matmul_begin_tasks(&m, &grid, m.row_count, panels * m.tile_columns,
			      work_of_one_row(&m, panels * m.tile_columns));
	bz_matmul_fetch_panel(&m, bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 1], panels), 0);
	bz_matmul_multiply_row(&m, panels);
	bz_grid_end(k, &grid);
}

static void one_row_unpacked(struct bz_kir *k, const struct bz_body *body,
			     const struct bz_target *target)
{
	struct bz_grid grid = { 0 };
	struct bz_matmul m;
	int columns;

	bz_matmul_init(&m, body, target, k);
	columns = bz_gemv_columns(&m);
	bz_matmul_begin_tasks(&m, &grid, m.row_count, columns, work_of_one_row(&m, columns));
	bz_gemv(&m, (struct bz_gemv_rows){ &m.rows, bz_kir_index(k, 0), 1 },
		bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 1], columns), columns);
	bz_grid_end(k, &grid);
}

struct bz_schedule bz_schedule_matmul(const struct bz_body *body, const struct bz_target *target,
				      bool decodes)
{
	struct bz_forms forms = { many_rows, .few_rows = 1 };
	struct bz_schedule schedule = { 0 };
	struct bz_matmul m;

	begin(&m, body, target, NULL);
	forms.rows = m.row_count;
	if (bz_matmul_has_fixed_weights(&m)) {
		if ((decodes || bz_expr_is(m.row_count, 1)) && panels_for_one_row(&m) > 1)
			forms.row_by_row = one_row_prepacked;
		schedule.preparations[0] = bz_matmul_preparation(m);
	} else if (decodes && bz_gemv_suits(&m)) {
		forms.row_by_row = one_row_unpacked;
	}
	schedule.kernel = bz_schedule_forms(&forms, body, target);
	return schedule;
}
