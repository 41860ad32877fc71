// SPDX-License-Identifier: MIT
/*
 * A task multiplies a block of rows by one panel of columns.
 *
 * The right operand is packed: a panel holds, for each step of the inner axis, its columns side by
 * side. Weights are packed once, by a kernel of their own; anything else by the task that needs
 * it. The left operand is read where it lies, one element at a time into all lanes. A tile of a
 * few rows keeps its sums in registers for the whole inner axis, and drops them in scratch memory,
 * where a loop finishes them with the epilogue. Unrolling that too would triple the compile time.
 */
#include "codegen/cpu/schedule.h"

#include <math.h>

#include "base/error.h"
#include "codegen/cpu/tasks.h"
#include "codegen/nest/nest.h"
#include "graph/known.h"

#define MAX_TILE_ROWS 8 /* each may need an address register */
#define MAX_TILE_VECTORS 4
#define MIN_BLOCK_ROWS 64
#define MAX_BLOCK_ROWS 512

struct matmul {
	struct bz_nest nest;
	struct bz_kir *k;
	const struct bz_formula *left, *right;
	const struct bz_axis *rows; /* NULL if there is one row */
	const struct bz_axis *columns, *depth;
	const struct bz_expr *row_count, *panel_count, *panel_elements;
	struct bz_kir_type vector;
	int tile_rows, tile_vectors, tile_columns;
	bool prepared;

	/* Of the current task */
	int64_t panel_buffer;
	bz_kir_ref panel, first_column, end_column;
	bz_kir_ref sums;	      /* where the tile, or its current row, is in scratch memory */
	bz_kir_ref ahead, ahead_step; /* where the current tile prefetches */
};

static bool is_batch(const struct matmul *m, const struct bz_axis *axis)
{
	return axis != m->rows && axis != m->columns;
}

static const struct bz_loop *outer_loop(const struct matmul *m)
{
	return &m->nest.body->group->space.outer;
}

static bool is_fixed(const struct bz_axis *axis)
{
	return bz_expr_constant(axis->extent, &(int64_t){ 0 });
}

/* Such weights are widened a panel at a time, on every run. */
static bool reads_quantised(const struct matmul *m)
{
	const struct bz_body *body = m->nest.body;
	bool *read = bz_body_marks(body);

	read[m->right->id] = true;
	for (size_t i = m->right->id + 1; i-- > 0;) {
		const struct bz_formula *f = body->formulas.items[i];

		if (read[i] && f->memory && bz_is_quantised(f->memory))
			return true;
		if (read[i])
			bz_formula_mark_operands(f, read);
	}
	return false;
}

static void classify_axes(struct matmul *m)
{
	m->prepared = m->right->fixed && !reads_quantised(m) && is_fixed(m->depth) &&
		      is_fixed(m->columns);
	bz_vec_each(axis, &outer_loop(m)->axes)
		if (m->right->axes & bz_axis_bit(*axis))
			m->prepared &= is_fixed(*axis);
	m->rows = bz_product_rows(m->nest.body);
	m->row_count = m->rows ? m->rows->extent : bz_expr_int(m->k->exprs, 1);
}

/* The tile that wastes least: on loads beside its multiplications, and on columns of padding. */
static void choose_tile(struct matmul *m)
{
	double columns = BZ_MAX(bz_expr_estimate(m->columns->extent), 1), best = 0;
	int most = is_fixed(m->columns) ? MAX_TILE_VECTORS : 2;

	for (int vectors = 1; vectors <= most; vectors++) {
		int rows =
			BZ_MIN((m->nest.target->registers - vectors - 1) / vectors, MAX_TILE_ROWS);
		double width = vectors * m->vector.lanes, sums = rows * vectors;
		double yield = columns / (ceil(columns / width) * width) * sums /
			       (sums + (rows + 2 * vectors) / 4.0);

		if (yield > best) {
			best = yield;
			m->tile_rows = rows;
			m->tile_vectors = vectors;
		}
	}
	m->tile_columns = m->tile_vectors * m->vector.lanes;
	m->panel_count =
		bz_expr_ceil_div(m->columns->extent, bz_expr_int(m->k->exprs, m->tile_columns));
	m->panel_elements = bz_expr_scale(m->depth->extent, m->tile_columns);
}

static void init(struct matmul *m, const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_formula *product = body->product;

	*m = (struct matmul){
		.left = product->operands[0],
		.right = product->operands[1],
		.columns = body->group->columns,
		.depth = product->loop->axes.items[0],
		.vector = { product->dtype,
			    target->vector_bytes / (int)bz_dtypes[product->dtype].size },
	};
	bz_assert(product->dtype == BRAZE_FLOAT32 || product->dtype == BRAZE_FLOAT64);
	bz_nest_init(&m->nest, body, target);
	m->k = m->nest.kir;
	m->nest.lanes[m->columns->number] = m->vector.lanes;
	classify_axes(m);
	choose_tile(m);
}

static void enter_panel(struct matmul *m, bz_kir_ref number)
{
	m->first_column = bz_kir_with(m->k, BZ_OP_MUL, number, m->tile_columns);
	m->end_column = bz_block_end(m->k, m->first_column, m->tile_columns, m->columns->extent);
}

/* Prepared panels lie in order, batch by batch of the batches that the weights have. */
static void enter_prepared_panel(struct matmul *m, bz_kir_ref number, bool written)
{
	struct bz_kir *k = m->k;
	bz_kir_ref batch = bz_kir_index(k, 0);

	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis) && m->right->axes & bz_axis_bit(*axis))
			batch = bz_kir_advance(k, m->nest.counters[(*axis)->number], batch,
					       bz_kir_size(k, (*axis)->extent));
	enter_panel(m, number);
	m->panel_buffer = bz_kir_buffer(k, NULL, written);
	m->panel = bz_kir_binary(k, BZ_OP_MUL,
				 bz_kir_advance(k, number, batch, bz_kir_size(k, m->panel_count)),
				 bz_kir_size(k, m->panel_elements));
}

static bz_kir_ref column_in_panel(struct matmul *m)
{
	return bz_kir_binary(m->k, BZ_OP_SUB, m->nest.counters[m->columns->number],
			     m->first_column);
}

static bz_kir_ref begin_depth(struct matmul *m)
{
	return bz_kir_loop(m->k, bz_kir_index(m->k, 0), bz_kir_size(m->k, m->depth->extent), 1);
}

static void pack_vector(struct bz_nest *nest, void *context)
{
	struct matmul *m = context;
	struct bz_kir *k = m->k;
	bz_kir_ref start = bz_kir_binary(k, BZ_OP_ADD, m->panel, column_in_panel(m));
	bz_kir_ref step = begin_depth(m), value;
	struct bz_scope outside = bz_nest_bind(nest, m->depth, step);

	value = bz_kir_splat(k, bz_nest_value(nest, m->right), m->vector.lanes);
	if (nest->scope.mask)
		value = bz_kir_select(k, nest->scope.mask, value, bz_kir_like(k, value, 0));
	bz_kir_store(k, m->panel_buffer,
		     bz_kir_advance(k, start, step, bz_kir_index(k, m->tile_columns)), NULL, value);
	nest->scope = outside;
	bz_kir_end(k);
}

static void pack_panel(struct matmul *m)
{
	struct bz_kir *k = m->k;
	bz_kir_ref width = bz_kir_binary(k, BZ_OP_SUB, m->end_column, m->first_column), at;

	/* The padding's sums are thrown away, but leftovers there could be slow subnormals. */
	bz_kir_if(k, bz_kir_with(k, BZ_OP_LE, width, m->tile_columns - m->vector.lanes));
	at = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, m->panel_elements), m->vector.lanes);
	bz_kir_store(k, m->panel_buffer, bz_kir_binary(k, BZ_OP_ADD, m->panel, at), NULL,
		     bz_kir_literal(k, m->vector, (union bz_scalar){ 0 }));
	bz_kir_end(k);
	bz_kir_end(k);
	bz_nest_along(&m->nest, m->columns, m->first_column, m->end_column, pack_vector, m);
}

/* Opens the task loop over the batch axes in @batches, then @blocks of rows, then the panels. */
static void begin_tasks(struct matmul *m, struct bz_grid *grid, bz_axes batches,
			const struct bz_expr *blocks, const struct bz_expr *work)
{
	int at = 0;

	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis) && batches & bz_axis_bit(*axis))
			bz_grid_add(grid, (*axis)->extent);
	bz_grid_add(grid, blocks);
	bz_grid_add(grid, m->panel_count);
	bz_grid_begin(m->k, m->nest.target, grid, work);
	bz_vec_each(axis, &outer_loop(m)->axes)
		if (is_batch(m, *axis) && batches & bz_axis_bit(*axis))
			bz_nest_bind(&m->nest, *axis, grid->point[at++]);
}

static void schedule_preparation(struct bz_schedule *schedule, const struct bz_body *body,
				 const struct bz_target *target)
{
	struct bz_grid grid = { 0 };
	struct matmul m;

	init(&m, body, target);
	begin_tasks(&m, &grid, m.right->axes, bz_expr_int(m.k->exprs, 1), m.panel_elements);
	enter_prepared_panel(&m, grid.point[grid.rank - 1], true);
	pack_panel(&m);
	bz_grid_end(m.k, &grid);
	schedule->preparation = m.k;
	schedule->prepared_bytes = bz_expr_scale(bz_expr_mul(m.k->tasks, m.panel_elements),
						 (int64_t)bz_dtypes[m.vector.dtype].size);
}

/* The tiles of a task share the fetching of the next panel, each spreading its part evenly. */
static void prefetch(struct matmul *m, bz_kir_ref step, int rows)
{
	int line = BZ_CACHE_LINE / (int)bz_dtypes[m->vector.dtype].size;
	int64_t count, tiles = rows < m->tile_rows ? 1 : 2;
	struct bz_kir *k = m->k;

	if (bz_expr_constant(m->row_count, &count))
		tiles = BZ_MAX((count + m->tile_rows - 1) / m->tile_rows, 1);
	for (int64_t i = 0; i * line * tiles < m->tile_columns; i++) {
		bz_kir_ref offset = bz_kir_advance(k, m->ahead, step, m->ahead_step);

		bz_kir_add(k, (struct bz_kir_value){
				      BZ_KIR_PREFETCH, m->vector, .number = m->panel_buffer,
				      .operands = { bz_kir_offset(k, offset, i * line) } });
	}
}

/* Multiplies @rows rows from @first on, and leaves their sums from row @slot of the tile on. */
static void multiply(struct matmul *m, bz_kir_ref first, bz_kir_ref slot, int rows)
{
	bz_kir_ref sums[MAX_TILE_ROWS * MAX_TILE_VECTORS] = { 0 }, right[MAX_TILE_VECTORS];
	bz_kir_ref width = bz_kir_index(m->k, m->tile_columns), step, at;
	int vectors = m->tile_vectors, lanes = m->vector.lanes;
	struct bz_scope outside, within;
	struct bz_kir *k = m->k;

	first = bz_kir_binary(k, BZ_OP_ADD, first, slot);
	for (int i = 0; i < rows * vectors; i++)
		sums[i] = bz_kir_variable(k, bz_kir_literal(k, m->vector, (union bz_scalar){ 0 }));

	step = begin_depth(m);
	outside = bz_nest_bind(&m->nest, m->depth, step);
	at = bz_kir_advance(k, m->panel, step, width);
	for (int j = 0; j < vectors; j++)
		right[j] = bz_kir_load(k, m->panel_buffer, m->vector,
				       bz_kir_offset(k, at, (int64_t)j * lanes), NULL);
	if (m->prepared)
		prefetch(m, step, rows);
	for (int i = 0; i < rows; i++) {
		bz_kir_ref left, *row = &sums[(ptrdiff_t)i * vectors];

		within = bz_nest_bind(&m->nest, m->rows, bz_kir_offset(k, first, i));
		left = bz_nest_value(&m->nest, m->left);
		m->nest.scope = within;
		for (int j = 0; j < vectors; j++)
			bz_kir_set(k, row[j],
				   bz_kir_muladd(k, left, right[j], bz_kir_get(k, row[j])));
	}
	m->nest.scope = outside;
	bz_kir_end(k);

	at = bz_kir_advance(k, m->sums, slot, width);
	for (int i = 0; i < rows * vectors; i++)
		bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_offset(k, at, (int64_t)i * lanes), NULL,
			     bz_kir_get(k, sums[i]));
}

/* A last tile of unknown height is made of smaller ones, a power of two each. */
static void multiply_tile(struct matmul *m, bz_kir_ref first, bz_kir_ref rows)
{
	struct bz_kir *k = m->k;
	bz_kir_ref zero = bz_kir_index(k, 0);
	int64_t count = 0;
	bool fixed = bz_expr_constant(m->row_count, &count);

	if (fixed && (count < m->tile_rows || count % m->tile_rows == 0)) {
		multiply(m, first, zero, (int)BZ_MIN(count, m->tile_rows));
		return;
	}
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, rows, m->tile_rows));
	multiply(m, first, zero, m->tile_rows);
	bz_kir_else(k);
	if (fixed)
		multiply(m, first, zero, (int)(count % m->tile_rows));
	for (int part = 1; !fixed && part < m->tile_rows; part *= 2) {
		bz_kir_if(k, bz_kir_with(k, BZ_OP_NE, bz_kir_with(k, BZ_OP_AND, rows, part), 0));
		multiply(m, first, bz_kir_with(k, BZ_OP_AND, rows, part - 1), part);
		bz_kir_end(k);
	}
	bz_kir_end(k);
}

static void finish_vector(struct bz_nest *nest, void *context)
{
	struct matmul *m = context;
	bz_kir_ref at = bz_kir_binary(m->k, BZ_OP_ADD, m->sums, column_in_panel(m));

	nest->scope.values[nest->body->product->id] =
		bz_kir_load(m->k, BZ_KIR_SCRATCH, m->vector, at, NULL);
	bz_nest_store_all(nest, NULL);
}

static void finish_tile(struct matmul *m, bz_kir_ref first, bz_kir_ref rows)
{
	struct bz_kir *k = m->k;
	bz_kir_ref tile = m->sums, row = bz_kir_loop(k, bz_kir_index(k, 0), rows, 1);
	struct bz_scope outside =
		bz_nest_bind(&m->nest, m->rows, bz_kir_binary(k, BZ_OP_ADD, first, row));

	bz_nest_hoist_stores(&m->nest);
	m->sums = bz_kir_advance(k, tile, row, bz_kir_index(k, m->tile_columns));
	bz_nest_along(&m->nest, m->columns, m->first_column, m->end_column, finish_vector, m);
	m->sums = tile;
	m->nest.scope = outside;
	bz_kir_end(k);
}

static void multiply_block(struct matmul *m, bz_kir_ref start, bz_kir_ref end)
{
	struct bz_kir *k = m->k;
	bz_kir_ref first, rows, tiles, tile;

	tiles = bz_kir_offset(k, bz_kir_binary(k, BZ_OP_SUB, end, start), m->tile_rows - 1);
	tiles = bz_kir_with(k, BZ_OP_DIV, tiles, m->tile_rows);
	m->ahead_step =
		bz_kir_binary(k, BZ_OP_DIV, bz_kir_offset(k, tiles, m->tile_columns - 1), tiles);

	tile = bz_kir_loop(k, bz_kir_index(k, 0), tiles, 1);
	first = bz_kir_advance(k, start, tile, bz_kir_index(k, m->tile_rows));
	rows = bz_kir_min(k, bz_kir_binary(k, BZ_OP_SUB, end, first),
			  bz_kir_index(k, m->tile_rows));
	m->ahead = bz_kir_advance(
		k, bz_kir_binary(k, BZ_OP_ADD, m->panel, bz_kir_size(k, m->panel_elements)), tile,
		bz_kir_binary(k, BZ_OP_MUL, m->ahead_step, bz_kir_size(k, m->depth->extent)));
	multiply_tile(m, first, rows);
	finish_tile(m, first, rows);
	bz_kir_end(k);
}

/* As many rows as stay in the core's cache beside two panels, while the panels pass by. */
static int64_t block_rows(const struct matmul *m)
{
	double row_bytes = BZ_MAX(bz_expr_estimate(m->depth->extent), 1) *
			   (double)bz_dtypes[m->vector.dtype].size;
	double rows = m->nest.target->prices.cache_bytes * 0.4 / row_bytes;
	int64_t block = MIN_BLOCK_ROWS;

	while (block < MAX_BLOCK_ROWS && (double)block * 2 <= rows)
		block *= 2;
	return (int64_t)bz_round_up((size_t)block, (size_t)m->tile_rows);
}

struct bz_schedule bz_schedule_matmul(const struct bz_body *body, const struct bz_target *target)
{
	struct bz_schedule schedule = { 0 };
	const struct bz_expr *block;
	struct bz_grid grid = { 0 };
	struct matmul m;
	struct bz_kir *k;
	bz_kir_ref start;
	int64_t rows;

	init(&m, body, target);
	k = schedule.kernel = m.k;
	rows = block_rows(&m);
	block = bz_expr_int(k->exprs, rows);
	m.sums = bz_kir_size(
		k, bz_kir_reserve(k, m.vector.dtype,
				  bz_expr_int(k->exprs, (int64_t)m.tile_rows * m.tile_columns)));

	begin_tasks(&m, &grid, ~(bz_axes)0, bz_expr_ceil_div(m.row_count, block),
		    bz_expr_mul(m.panel_elements,
				bz_expr_offset(bz_expr_min(m.row_count, block), MAX_TILE_ROWS)));
	if (m.prepared) {
		schedule_preparation(&schedule, body, target);
		enter_prepared_panel(&m, grid.point[grid.rank - 1], false);
	} else {
		enter_panel(&m, grid.point[grid.rank - 1]);
		m.panel_buffer = BZ_KIR_SCRATCH;
		m.panel = bz_kir_size(k, bz_kir_reserve(k, m.vector.dtype, m.panel_elements));
		pack_panel(&m);
	}
	start = bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 2], (double)rows);
	multiply_block(&m, start, bz_block_end(k, start, rows, m.row_count));
	bz_grid_end(k, &grid);
	return schedule;
}
