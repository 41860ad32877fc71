// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/matmul_panels.h"

static bool is_batch(const struct bz_matmul *m, const struct bz_axis *axis)
{
	return axis != m->columns && m->b->axes & bz_axis_bit(axis);
}

static const struct bz_loop *outer_loop(const struct bz_matmul *m)
{
	return &m->nest.body->group->space.outer;
}

/* Prepacked panels lie in order, batch by batch. */
static void enter_prepacked_panel(struct bz_matmul *m, bz_kir_ref number, int64_t buffer)
{
	struct bz_kir *k = m->k;
	bz_kir_ref batch = bz_kir_index(k, 0);

	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis))
			batch = bz_kir_advance(k, m->nest.counters[(*axis)->number], batch,
					       bz_kir_size(k, (*axis)->extent));
	bz_matmul_enter_panel(
		m, number, buffer,
		bz_kir_binary(k, BZ_OP_MUL,
			      bz_kir_advance(k, number, batch, bz_kir_size(k, m->panel_count)),
			      bz_kir_size(k, m->panel_elements)));
}

void bz_matmul_fetch_panel(struct bz_matmul *m, bz_kir_ref number, size_t preparation)
{
	struct bz_kir *k = m->k;

	if (bz_matmul_has_fixed_weights(m)) {
		enter_prepacked_panel(m, number, bz_kir_prepacked(k, preparation, false));
		return;
	}
	bz_matmul_enter_panel(
		m, number, BZ_KIR_SCRATCH,
		bz_kir_size(k, bz_kir_reserve(k, m->vector.dtype, m->panel_elements)));
	bz_matmul_pack(m);
}

void bz_matmul_begin_tasks(struct bz_matmul *m, struct bz_grid *grid, const struct bz_expr *blocks,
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
		.group = (uint32_t)m->per_step,
		.k_rank = (uint16_t)m->k_axes.count,
	};

	if (b->kind != BZ_FORMULA_LOAD || b->operands[BZ_SHIFT] || b->operands[BZ_GUARD] ||
	    (m->per_step > 1 && !m->is_int8 && b->dtype != BRAZE_BFLOAT16) ||
	    1 + m->k_axes.count + batches.count > BRAZE_MAX_RANK)
		return NULL;
	describe_axis(&panels, m, m->columns);
	for (size_t i = 0; i < m->k_axes.count; i++)
		describe_axis(&panels, m, m->k_axes.axes[i]);
	for (size_t i = 0; i < batches.count; i++)
		describe_axis(&panels, m, batches.axes[i]);
	return bz_memdup(m->k->arena, &panels, sizeof(panels));
}

struct bz_preparation bz_matmul_preparation(struct bz_matmul m)
{
	struct bz_grid grid = { 0 };

	bz_matmul_begin_tasks(&m, &grid, bz_expr_int(m.k->exprs, 1), m.tile_columns,
			      m.panel_elements);
	enter_prepacked_panel(&m, grid.point[grid.rank - 1], bz_kir_prepacked(m.k, 0, true));
	bz_matmul_pack(&m);
	bz_grid_end(m.k, &grid);
	return (struct bz_preparation){ m.k,
					bz_expr_scale(bz_expr_mul(m.k->tasks, m.panel_elements),
						      (int64_t)bz_dtypes[m.packed.dtype].size),
					describe_panels(&m) };
}
