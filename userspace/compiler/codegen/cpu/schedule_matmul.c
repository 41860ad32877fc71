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
#include "compiler/codegen/cpu/tasks.h"

#define MIN_BLOCK_ROWS 64
#define MAX_BLOCK_ROWS 512

/* A task of one row takes up to this many panels, provided that this many tasks remain. */
#define MOST_PANELS 4
#define FEWEST_TASKS 8

static bool is_batch(const struct bz_matmul *m, const struct bz_axis *axis)
{
	return axis != m->columns && m->b->axes & bz_axis_bit(axis);
}

static const struct bz_loop *outer_loop(const struct bz_matmul *m)
{
	return &m->nest.body->group->space.outer;
}

/* Prepacked panels lie in order, batch by batch. */
static void enter_prepacked_panel(struct bz_matmul *m, bz_kir_ref number, bool written)
{
	struct bz_kir *k = m->k;
	bz_kir_ref batch = bz_kir_index(k, 0);

	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis))
			batch = bz_kir_advance(k, m->nest.counters[(*axis)->number], batch,
					       bz_kir_size(k, (*axis)->extent));
	bz_matmul_enter_panel(
		m, number, bz_kir_buffer(k, NULL, written),
		bz_kir_binary(k, BZ_OP_MUL,
			      bz_kir_advance(k, number, batch, bz_kir_size(k, m->panel_count)),
			      bz_kir_size(k, m->panel_elements)));
}

/* Opens the task loop over the batches, then @blocks of rows, then tasks of @width columns. */
static void begin_tasks(struct bz_matmul *m, struct bz_grid *grid, const struct bz_expr *blocks,
			int width, const struct bz_expr *work)
{
	int at = 0;

	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis))
			bz_grid_add(grid, (*axis)->extent);
	bz_grid_add(grid, blocks);
	bz_grid_add(grid, bz_expr_ceil_div(m->columns->extent, bz_expr_int(m->k->exprs, width)));
	bz_grid_begin(m->k, m->nest.target, grid, work);
	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis))
			bz_nest_bind(&m->nest, *axis, grid->point[at++]);
}

static void describe_axis(struct bz_panels *panels, const struct bz_matmul *m,
			  const struct bz_axis *axis)
{
	struct bz_panel_axis *described = &panels->axes[panels->rank++];

	bz_expr_constant(axis->extent, &described->extent);
	bz_expr_constant(bz_index_stride(m->b->index, axis), &described->stride);
}

/* Returns NULL unless B is plain memory, so that packing it can be undone. */
static const struct bz_panels *describe_panels(const struct bz_matmul *m)
{
	const struct bz_formula *b = m->b;
	struct bz_numbering batches =
		bz_number_axes(outer_loop(m), b->axes & ~bz_axis_bit(m->columns));
	struct bz_panels panels = {
		.element_bytes = (uint32_t)bz_dtypes[b->dtype].size,
		.width = (uint32_t)m->tile_columns,
		.group = m->is_int8 ? BZ_INT8_PER_STEP : 1,
		.k_rank = (uint16_t)m->k_axes.count,
	};

	if (b->kind != BZ_FORMULA_LOAD || b->operands[BZ_SHIFT] || b->operands[BZ_GUARD] ||
	    1 + m->k_axes.count + batches.count > BRAZE_MAX_RANK)
		return NULL;
	describe_axis(&panels, m, m->columns);
	for (size_t i = 0; i < m->k_axes.count; i++)
		describe_axis(&panels, m, m->k_axes.axes[i]);
	for (size_t i = 0; i < batches.count; i++)
		describe_axis(&panels, m, batches.axes[i]);
	return bz_memdup(m->k->arena, &panels, sizeof(panels));
}

static void schedule_prepacking(struct bz_schedule *schedule, struct bz_matmul m)
{
	struct bz_grid grid = { 0 };

	begin_tasks(&m, &grid, bz_expr_int(m.k->exprs, 1), m.tile_columns, m.panel_elements);
	enter_prepacked_panel(&m, grid.point[grid.rank - 1], true);
	bz_matmul_pack(&m);
	bz_grid_end(m.k, &grid);
	schedule->preparation = m.k;
	schedule->panels = describe_panels(&m);
	schedule->prepacked_bytes = bz_expr_scale(bz_expr_mul(m.k->tasks, m.panel_elements),
						  (int64_t)bz_dtypes[m.vector.dtype].size);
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

	bz_matmul_init(&m, body, target, k);
	rows = block_rows(&m);
	block = bz_expr_int(k->exprs, rows);

	begin_tasks(&m, &grid, bz_expr_ceil_div(m.row_count, block), m.tile_columns,
		    bz_expr_mul(m.panel_elements,
				bz_expr_offset(bz_expr_min(m.row_count, block), BZ_MAX_TILE_ROWS)));
	if (bz_matmul_has_fixed_weights(&m)) {
		m.prefetches = true;
		enter_prepacked_panel(&m, grid.point[grid.rank - 1], false);
	} else {
		bz_matmul_enter_panel(
			&m, grid.point[grid.rank - 1], BZ_KIR_SCRATCH,
			bz_kir_size(k, bz_kir_reserve(k, m.vector.dtype, m.panel_elements)));
		bz_matmul_pack(&m);
	}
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

	bz_matmul_init(&m, body, target, k);
	panels = panels_for_one_row(&m);
	begin_tasks(&m, &grid, m.row_count, panels * m.tile_columns,
		    work_of_one_row(&m, panels * m.tile_columns));
	enter_prepacked_panel(&m, bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 1], panels),
			      false);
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
	begin_tasks(&m, &grid, m.row_count, columns, work_of_one_row(&m, columns));
	bz_nest_bind_number(&m.nest, &m.rows, bz_kir_index(k, 0));
	bz_gemv(&m, bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 1], columns));
	bz_grid_end(k, &grid);
}

struct bz_schedule bz_schedule_matmul(const struct bz_body *body, const struct bz_target *target,
				      bool decodes)
{
	struct bz_forms forms = { many_rows, .few_rows = 1 };
	struct bz_schedule schedule = { 0 };
	struct bz_matmul m;

	bz_matmul_init(&m, body, target, NULL);
	forms.rows = m.row_count;
	if (bz_matmul_has_fixed_weights(&m)) {
		if ((decodes || bz_expr_is(m.row_count, 1)) && panels_for_one_row(&m) > 1)
			forms.row_by_row = one_row_prepacked;
		schedule_prepacking(&schedule, m);
	} else if (decodes && bz_gemv_suits(&m)) {
		forms.row_by_row = one_row_unpacked;
	}
	schedule.kernel = bz_schedule_forms(&forms, body, target);
	return schedule;
}
