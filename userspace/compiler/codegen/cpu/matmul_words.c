// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/matmul_words.h"

#include <limits.h>

#include "compiler/codegen/cpu/matmul_panels.h"
#include "compiler/codegen/nest/cast.h"

/* These many rows and columns make the copies of B and of A cheap beside the products. */
#define FEWEST_ROWS 56
#define MOST_ROWS 256
#define FEWEST_COLUMNS 64
#define MOST_COLUMNS 256

/* A task takes more than the fewest columns only while this many tasks remain. */
#define FEWEST_TASKS 16

struct word_matmul {
	struct bz_matmul m;	 /* This comes first, so that the microkernel finds the rest. */
	enum braze_dtype copied; /* The copy of A has this type. */
	int words;		 /* A step of K takes this many int32s of a row or a column. */
	bz_kir_ref first_row;
	const struct bz_expr *copy_of_a, *wide_panel; /* These count int32s of scratch memory. */
	bz_kir_ref run; /* The elements along K's fastest axis are being copied to here. */
};

static const struct bz_expr *row_words(const struct word_matmul *t)
{
	return bz_expr_scale(t->m.steps, t->words);
}

/* Returns the offset @words, which counts int32s, in elements of the copy of A. */
static bz_kir_ref in_elements(const struct word_matmul *t, bz_kir_ref words)
{
	return bz_kir_binary(t->m.k, BZ_OP_MUL, words,
			     bz_kir_index(t->m.k, t->m.per_step / t->words));
}

static bz_kir_ref copy_of_row(const struct word_matmul *t, bz_kir_ref row)
{
	struct bz_kir *k = t->m.k;

	return bz_kir_advance(k, bz_kir_size(k, t->copy_of_a),
			      bz_kir_binary(k, BZ_OP_SUB, row, t->first_row),
			      bz_kir_size(k, row_words(t)));
}

/* Masked loads of bytes are slow, so a fixed axis takes a vector that divides it. */
static int lanes_to_copy(const struct word_matmul *t, const struct bz_axis *axis)
{
	int lanes = BZ_MIN(t->m.nest.target->vector_bytes / (int)bz_dtypes[t->copied].size,
			   BZ_MAX_LANES);
	int64_t extent = t->m.per_step;

	bz_expr_constant(axis->extent, &extent);
	while (extent % lanes)
		lanes /= 2;
	return lanes;
}

static void copy_vector(struct bz_nest *nest, void *context)
{
	const struct word_matmul *t = context;
	int axis = t->m.k_axes.axes[0]->number;
	struct bz_kir *k = nest->kir;
	bz_kir_ref x = bz_kir_splat(k, bz_nest_value(nest, t->m.a), nest->lanes[axis]);

	bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_binary(k, BZ_OP_ADD, t->run, nest->counters[axis]),
		     nest->scope.mask, bz_lower_cast(k, nest->target, x, t->copied));
}

static void copy_rows(struct word_matmul *t, bz_kir_ref end)
{
	struct bz_matmul *m = &t->m;
	struct bz_kir *k = m->k;
	const struct bz_axis *fastest = m->k_axes.axes[0];
	bz_kir_ref zero = bz_kir_index(k, 0), row = bz_kir_loop(k, t->first_row, end, 1), at = zero;
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->rows, row);

	for (size_t i = m->k_axes.count; i-- > 1;) {
		const struct bz_axis *axis = m->k_axes.axes[i];
		bz_kir_ref extent = bz_kir_size(k, axis->extent);
		bz_kir_ref counter = bz_kir_loop(k, zero, extent, 1);

		bz_nest_bind(&m->nest, axis, counter);
		at = bz_kir_advance(k, counter, at, extent);
	}
	t->run = bz_kir_advance(k, in_elements(t, copy_of_row(t, row)), at,
				bz_kir_size(k, fastest->extent));
	m->nest.lanes[fastest->number] = lanes_to_copy(t, fastest);
	bz_nest_along(&m->nest, fastest, zero, bz_kir_size(k, fastest->extent), copy_vector, t);
	m->nest.lanes[fastest->number] = 1;
	m->nest.scope = outside;
	for (size_t i = 0; i < m->k_axes.count; i++)
		bz_kir_end(k);
}

bz_kir_ref bz_widen_pair(struct bz_kir *k, bz_kir_ref words, int pair)
{
	int lanes = 2 * words->type.lanes, pattern[BZ_MAX_LANES];
	bz_kir_ref halves = bz_kir_reinterpret(k, words, BRAZE_INT16);

	/* Both halves of a lane take the pair. The lower one then moves its lower byte up. */
	for (int i = 0; i < lanes; i++)
		pattern[i] = (i & ~1) + pair;
	halves = bz_kir_shuffle(k, halves, halves, pattern, lanes);
	for (int i = 0; i < lanes; i++)
		pattern[i] = i & 1 ? lanes + i : i;
	halves = bz_kir_shuffle(k, bz_kir_with(k, BZ_OP_SHL, halves, CHAR_BIT), halves, pattern,
				lanes);
	return bz_kir_with(k, BZ_OP_SHR, halves, CHAR_BIT);
}

static void widen_panel(struct word_matmul *t)
{
	struct bz_matmul *m = &t->m;
	struct bz_kir *k = m->k;
	bz_kir_ref at = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, m->panel_elements),
				    m->tile_columns);
	bz_kir_ref from = bz_kir_binary(k, BZ_OP_ADD, m->panel, at);
	bz_kir_ref to = bz_kir_advance(k, bz_kir_size(k, t->wide_panel), at, bz_kir_index(k, 2));

	for (int column = 0; column < m->tile_columns; column += m->vector.lanes) {
		bz_kir_ref words = bz_kir_load(k, m->panel_buffer, m->vector,
					       bz_kir_offset(k, from, column), NULL);

		for (int pair = 0; pair < 2; pair++)
			bz_kir_store(
				k, BZ_KIR_SCRATCH,
				bz_kir_offset(k, to, (int64_t)pair * m->tile_columns + column),
				NULL,
				bz_kir_reinterpret(k, bz_widen_pair(k, words, pair), BRAZE_INT32));
	}
	bz_kir_end(k);
}

static void microkernel(struct bz_matmul *m, bz_kir_ref first, int rows, bz_kir_ref tile)
{
	const struct word_matmul *t = (const struct word_matmul *)m;
	bz_kir_ref sums[BZ_MAX_TILE_ROWS * BZ_MAX_TILE_VECTORS] = { 0 }, b[BZ_MAX_TILE_VECTORS];
	int vectors = m->tile_vectors, lanes = m->vector.lanes;
	struct bz_kir *k = m->k;
	bz_kir_ref word, at, stride = bz_kir_size(k, row_words(t));

	for (int i = 0; i < rows * vectors; i++)
		sums[i] = bz_kir_variable(k, bz_kir_literal(k, m->vector, (union bz_scalar){ 0 }));
	word = bz_kir_loop(k, bz_kir_index(k, 0), stride, 1);
	at = bz_kir_advance(k, m->widens ? bz_kir_size(k, t->wide_panel) : m->panel, word,
			    bz_kir_index(k, m->tile_columns));
	for (int j = 0; j < vectors; j++)
		b[j] = bz_kir_load(k, m->widens ? BZ_KIR_SCRATCH : m->panel_buffer, m->packed,
				   bz_kir_offset(k, at, (int64_t)j * lanes), NULL);
	if (m->prefetches)
		bz_kir_prefetch(k, m->panel_buffer, m->vector.dtype,
				bz_kir_advance(k, m->ahead, word, m->ahead_step));
	for (int i = 0; i < rows; i++) {
		bz_kir_ref a = copy_of_row(t, bz_matmul_row(m, first, i));
		bz_kir_ref *own = &sums[(ptrdiff_t)i * vectors];

		a = bz_kir_load(k, BZ_KIR_SCRATCH, (struct bz_kir_type){ BRAZE_INT32, 1 },
				bz_kir_binary(k, BZ_OP_ADD, a, word), NULL);
		for (int j = 0; j < vectors; j++)
			bz_kir_set(k, own[j],
				   bz_matmul_accumulate(m, a, b[j], bz_kir_get(k, own[j])));
	}
	bz_kir_end(k);
	for (int i = 0; i < rows * vectors; i++)
		bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_offset(k, tile, (int64_t)i * lanes), NULL,
			     bz_kir_get(k, sums[i]));
}

/* Returns how many copied rows stay in the core's cache beside a panel. */
static int64_t block_rows(const struct word_matmul *t)
{
	double row_bytes = BZ_MAX(bz_expr_estimate(row_words(t)), 1) * sizeof(int32_t);
	double rows = t->m.nest.target->costs.cache_bytes * 0.4 / row_bytes;

	return (int64_t)bz_round_up((size_t)BZ_MIN(BZ_MAX(rows, FEWEST_ROWS), MOST_ROWS),
				    (size_t)t->m.tile_rows);
}

static int panels_per_task(const struct bz_matmul *m, const struct bz_expr *blocks)
{
	int64_t columns = bz_expr_range(m->columns->extent).low;
	int64_t parts = (FEWEST_TASKS - 1) / BZ_MAX(bz_expr_range(blocks).low, 1) + 1;

	columns = BZ_MIN(BZ_MAX(columns / parts, FEWEST_COLUMNS), MOST_COLUMNS);
	return (int)(columns + m->tile_columns - 1) / m->tile_columns;
}

void bz_multiply_words(struct bz_matmul *begun)
{
	struct word_matmul t = { *begun, begun->widens ? BRAZE_INT16 : bz_matmul_factor(begun),
				 .words = begun->widens ? 2 : 1 };
	struct bz_matmul *m = &t.m;
	struct bz_kir *k = m->k;
	int64_t rows = block_rows(&t);
	const struct bz_expr *block = bz_expr_int(k->exprs, rows);
	const struct bz_expr *blocks = bz_expr_ceil_div(m->row_count, block);
	int panels = panels_per_task(m, blocks);
	struct bz_grid grid = { 0 };
	bz_kir_ref end, panel;

	block = bz_expr_min(m->row_count, block);
	m->microkernel = microkernel;
	m->sets_sums = true;
	m->takes_pairs = m->widens;
	m->prefetches = bz_matmul_has_fixed_weights(m);
	t.copy_of_a = bz_kir_reserve(k, BRAZE_INT32, bz_expr_mul(block, row_words(&t)));
	if (m->widens)
		t.wide_panel = bz_kir_reserve(k, BRAZE_INT32, bz_expr_scale(m->panel_elements, 2));

	bz_matmul_begin_tasks(m, &grid, blocks, panels * m->tile_columns,
			      bz_expr_mul(bz_expr_scale(m->panel_elements, panels),
					  bz_expr_offset(block, BZ_MAX_TILE_ROWS)));
	t.first_row = bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 2], (double)rows);
	end = bz_block_end(k, t.first_row, rows, m->row_count);
	bz_unless_in_scratch(k, bz_grid_number(k, &grid, grid.rank - 1));
	copy_rows(&t, end);
	bz_kir_end(k);

	panel = bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 1], panels);
	panel = bz_kir_loop(k, panel, bz_block_end(k, panel, panels, m->panel_count), 1);
	bz_matmul_fetch_panel(m, panel, 0);
	if (m->widens)
		widen_panel(&t);
	bz_matmul_multiply(m, t.first_row, end);
	bz_kir_end(k);
	bz_grid_end(k, &grid);
}
