// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/matmul.h"

#include <math.h>

#include "base/error.h"
#include "compiler/codegen/cpu/dot.h"
#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/nest/cast.h"

/* Two pipes that take four cycles each need this many independent sums. */
#define SUMS_IN_FLIGHT 8

/* Returns the registers that A and B leave free. Without VNNI, a product needs one too. */
static int registers_for_sums(const struct bz_matmul *m, int vectors)
{
	const struct bz_target *target = m->nest.target;

	if (m->small_weights)
		return target->registers - (vectors + 3);
	if (m->widens)
		return target->registers - (vectors + 2);
	return target->registers - (vectors + 1);
}

void bz_matmul_set_tile(struct bz_matmul *m, int rows, int vectors)
{
	m->tile_rows = rows;
	m->tile_vectors = vectors;
	m->tile_columns = vectors * m->vector.lanes;
	m->panel_count =
		bz_expr_ceil_div(m->columns->extent, bz_expr_int(m->k->exprs, m->tile_columns));
	m->panel_elements = bz_expr_scale(m->steps, m->tile_columns);
}

/* Picks the register tile that wastes least on loads and on columns of padding. */
static void choose_tile(struct bz_matmul *m)
{
	double columns = BZ_MAX(bz_expr_estimate(m->columns->extent), 1), best = 0;
	int most = bz_axis_is_fixed(m->columns) ? BZ_MAX_TILE_VECTORS : 2;

	for (int vectors = 1; vectors <= most; vectors++) {
		int rows = BZ_MIN(registers_for_sums(m, vectors) / vectors, BZ_MAX_TILE_ROWS);
		double width = vectors * m->vector.lanes, sums = rows * vectors;
		double yield = columns / (ceil(columns / width) * width) * sums /
			       (sums + (rows + 2 * vectors) / 4.0);

		if (yield > best) {
			best = yield;
			bz_matmul_set_tile(m, rows, vectors);
		}
	}
}

static int64_t equal_block(int64_t extent, int64_t most)
{
	return (extent - 1) / ((extent - 1) / most + 1) + 1;
}

/* Cuts the fastest axis that takes a chain of additions past its limit. */
static void block_k(struct bz_matmul *m)
{
	int64_t room = BZ_K_BLOCK;

	for (size_t i = 0; !m->is_int8 && i < m->k_axes.count; i++) {
		int64_t extent = BZ_MAX(bz_expr_range(m->k_axes.axes[i]->extent).high, 1);

		if (extent > room) {
			m->blocked_axis = i;
			m->block_extent = equal_block(extent, room);
			return;
		}
		room /= extent;
	}
}

void bz_matmul_init(struct bz_matmul *m, const struct bz_body *body, const struct bz_target *target,
		    struct bz_kir *k)
{
	const struct bz_formula *matmul = body->matmul;

	*m = (struct bz_matmul){
		.a = matmul->operands[0],
		.b = matmul->operands[1],
		.columns = body->group->columns,
		.rows = bz_number_axes(
			&body->group->space.outer,
			~(matmul->operands[1]->axes | bz_axis_bit(body->group->columns))),
		.k_axes = bz_number_axes(matmul->loop, bz_loop_axes(matmul->loop)),
		.vector = { matmul->dtype,
			    target->vector_bytes / (int)bz_dtypes[matmul->dtype].size },
		.is_int8 = matmul->dtype == BRAZE_INT32,
	};
	bz_assert(matmul->dtype == BRAZE_FLOAT32 || matmul->dtype == BRAZE_FLOAT64 ||
		  m->a->dtype == BRAZE_UINT8);
	bz_nest_init_in(&m->nest, body, target, k);
	m->k = m->nest.kir;
	m->packed = m->vector;
	m->nest.lanes[m->columns->number] = m->vector.lanes;
	m->row_count = bz_numbering_extent(m->k->exprs, &m->rows);
	m->steps = bz_numbering_extent(m->k->exprs, &m->k_axes);
	m->per_step = m->is_int8 ? BZ_INT8_PER_STEP : 1;
	m->steps = bz_expr_floor_div(m->steps, bz_expr_int(m->k->exprs, m->per_step));
	m->small_weights = target->dots[BZ_DOT_U8_S8_TO_S16] && bz_matmul_has_small_weights(m);
	m->widens = m->is_int8 && !m->small_weights && !bz_target_dots_bytes(target);
	choose_tile(m);
	block_k(m);
}

void bz_matmul_reshape(struct bz_matmul *m, int64_t rows, int64_t steps)
{
	m->row_count = bz_expr_int(m->k->exprs, rows);
	m->steps = bz_expr_int(m->k->exprs, steps);
	m->panel_elements = bz_expr_scale(m->steps, m->tile_columns);
	m->blocked_axis = 0;
	m->block_extent = steps > BZ_K_BLOCK ? equal_block(steps, BZ_K_BLOCK) : 0;
}

void bz_matmul_enter_panel(struct bz_matmul *m, bz_kir_ref number, int64_t buffer,
			   bz_kir_ref offset)
{
	m->panel_buffer = buffer;
	m->panel = offset;
	m->first_column = bz_kir_with(m->k, BZ_OP_MUL, number, m->tile_columns);
	m->end_column = bz_block_end(m->k, m->first_column, m->tile_columns, m->columns->extent);
}

bz_kir_ref bz_matmul_sum_offset(struct bz_matmul *m)
{
	return bz_kir_binary(m->k, BZ_OP_ADD, m->sums,
			     bz_kir_binary(m->k, BZ_OP_SUB, m->nest.counters[m->columns->number],
					   m->first_column));
}

/* The tiles of a task share the fetching of the next panel, each spreading its part evenly. */
static void prefetch(struct bz_matmul *m, bz_kir_ref step, int rows)
{
	int line = BZ_CACHE_LINE / (int)bz_dtypes[m->packed.dtype].size;
	int64_t count, tiles = rows < m->tile_rows ? 1 : 2;
	struct bz_kir *k = m->k;

	if (bz_expr_constant(m->row_count, &count))
		tiles = BZ_MAX((count + m->tile_rows - 1) / m->tile_rows, 1);
	for (int64_t i = 0; i * line * tiles < m->tile_columns; i++) {
		bz_kir_ref offset = bz_kir_advance(k, m->ahead, step, m->ahead_step);

		bz_kir_prefetch(k, m->panel_buffer, m->packed.dtype,
				bz_kir_offset(k, offset, i * line));
	}
}

/* K has a loop for each of its axes, unless the operands are found by the step's number alone. */
static bool is_flat(const struct bz_matmul *m)
{
	return m->per_step > 1 || m->scratch_a;
}

static size_t count_loops(const struct bz_matmul *m)
{
	return is_flat(m) ? 1 : m->k_axes.count;
}

static void clear_sums(struct bz_matmul *m, bz_kir_ref *sums, int count)
{
	for (int i = 0; i < count; i++)
		sums[i] = bz_kir_variable(m->k,
					  bz_kir_literal(m->k, m->vector, (union bz_scalar){ 0 }));
}

/* The loop counts blocks, for kernels whose loops have different steps could not be shared. */
static bz_kir_ref begin_blocks(struct bz_kir *k, bz_kir_ref end, int64_t block)
{
	bz_kir_ref count =
		bz_kir_with(k, BZ_OP_DIV, bz_kir_offset(k, end, block - 1), (double)block);

	return bz_kir_with(k, BZ_OP_MUL, bz_kir_loop(k, bz_kir_index(k, 0), count, 1),
			   (double)block);
}

/* Opens the loops over K, with new @sums for each of its blocks, and returns the step's number. */
static bz_kir_ref begin_steps(struct bz_matmul *m, bz_kir_ref *sums, int count)
{
	struct bz_kir *k = m->k;
	bz_kir_ref zero = bz_kir_index(k, 0), step = zero;

	if (!m->block_extent)
		clear_sums(m, sums, count);
	for (size_t i = count_loops(m); i-- > 0;) {
		const struct bz_axis *axis = is_flat(m) ? NULL : m->k_axes.axes[i];
		bz_kir_ref extent = bz_kir_size(k, axis ? axis->extent : m->steps), counter;
		bz_kir_ref start = zero, end = axis ? bz_nest_end(&m->nest, axis) : extent;

		if (m->block_extent && i == m->blocked_axis) {
			start = begin_blocks(k, end, m->block_extent);
			end = bz_kir_min(k, bz_kir_offset(k, start, m->block_extent), end);
			clear_sums(m, sums, count);
		}
		counter = bz_kir_loop(k, start, end, 1);
		bz_nest_bind(&m->nest, axis, counter);
		step = bz_kir_advance(k, counter, step, extent);
	}
	return step;
}

/* Closes those loops, and leaves the totals of the @sums at @offset in scratch memory. */
static void end_steps(struct bz_matmul *m, const bz_kir_ref *sums, int count, bz_kir_ref offset)
{
	size_t loops = count_loops(m);
	size_t within = m->block_extent ? m->blocked_axis + 1 : loops;
	struct bz_kir *k = m->k;

	for (size_t i = 0; i < within; i++)
		bz_kir_end(k);
	for (int i = 0; i < count; i++) {
		bz_kir_ref at = bz_kir_offset(k, offset, (int64_t)i * m->vector.lanes);
		bz_kir_ref sum = bz_kir_get(k, sums[i]);

		if (m->block_extent)
			sum = bz_kir_binary(k, BZ_OP_ADD, sum,
					    bz_kir_load(k, BZ_KIR_SCRATCH, m->vector, at, NULL));
		bz_kir_store(k, BZ_KIR_SCRATCH, at, NULL, sum);
	}
	for (size_t i = within; i < loops + (m->block_extent != 0); i++)
		bz_kir_end(k);
}

bz_kir_ref bz_matmul_row(const struct bz_matmul *m, bz_kir_ref first, int number)
{
	bz_kir_ref row = bz_kir_offset(m->k, first, number);

	if (!number)
		return row;
	if (m->last_row)
		return bz_kir_min(m->k, row, m->last_row);
	/* Otherwise LLVM gets from row to row by additions, in every step, to save registers. */
	return bz_kir_add(m->k,
			  (struct bz_kir_value){ BZ_KIR_OPAQUE, row->type, .operands = { row } });
}

bz_kir_ref bz_matmul_accumulate(const struct bz_matmul *m, bz_kir_ref a, bz_kir_ref b,
				bz_kir_ref sum)
{
	const struct bz_target *target = m->nest.target;

	if (m->per_step == 1)
		return bz_kir_muladd(m->k, a, b, sum);
	if (!m->is_int8 || m->takes_pairs)
		return bz_dot(m->k, target, m->is_int8 ? BZ_DOT_S16 : BZ_DOT_BF16, a, b, sum);
	return bz_dot_bytes(m->k, target, a, b, sum, m->small_weights ? BZ_SMALL_B : BZ_ANY_BYTES);
}

static bz_kir_ref vector_of_b(struct bz_matmul *m, bz_kir_ref offset)
{
	bz_kir_ref b = bz_kir_load(m->k, m->panel_buffer, m->packed, offset, NULL);

	return m->per_step > 1 ? b : bz_lower_cast(m->k, m->nest.target, b, m->vector.dtype);
}

static bz_kir_ref element_of_a(struct bz_matmul *m, bz_kir_ref row, bz_kir_ref step)
{
	struct bz_kir *k = m->k;
	struct bz_scope outside;
	bz_kir_ref x;

	if (m->scratch_a) {
		x = bz_kir_advance(k, m->scratch_a, row, bz_kir_size(k, m->steps));
		return bz_kir_load(k, BZ_KIR_SCRATCH, (struct bz_kir_type){ m->vector.dtype, 1 },
				   bz_kir_binary(k, BZ_OP_ADD, x, step), NULL);
	}
	outside = bz_nest_bind_number(&m->nest, &m->rows, row);
	x = m->per_step > 1 ? bz_matmul_operand(m, m->a, step) : bz_nest_value(&m->nest, m->a);
	m->nest.scope = outside;
	return x;
}

/* Multiplies @rows rows from @first on, and leaves their sums from row @slot of the tile on. */
static void multiply(struct bz_matmul *m, bz_kir_ref first, bz_kir_ref slot, int rows)
{
	bz_kir_ref sums[BZ_MAX_TILE_ROWS * BZ_MAX_TILE_VECTORS] = { 0 }, b[BZ_MAX_TILE_VECTORS];
	bz_kir_ref width = bz_kir_index(m->k, m->tile_columns), step, at;
	int vectors = m->tile_vectors, lanes = m->vector.lanes;
	struct bz_scope outside = m->nest.scope;
	struct bz_kir *k = m->k;

	first = bz_kir_binary(k, BZ_OP_ADD, first, slot);
	if (m->microkernel) {
		m->microkernel(m, first, rows, bz_kir_advance(k, m->sums, slot, width));
		return;
	}
	step = begin_steps(m, sums, rows * vectors);
	at = bz_kir_advance(k, m->panel, step, width);
	for (int j = 0; j < vectors; j++)
		b[j] = vector_of_b(m, bz_kir_offset(k, at, (int64_t)j * lanes));
	if (m->prefetches)
		prefetch(m, step, rows);
	for (int i = 0; i < rows; i++) {
		bz_kir_ref a = element_of_a(m, bz_matmul_row(m, first, i), step);
		bz_kir_ref *row = &sums[(ptrdiff_t)i * vectors];

		for (int j = 0; j < vectors; j++)
			bz_kir_set(k, row[j],
				   bz_matmul_accumulate(m, a, b[j], bz_kir_get(k, row[j])));
	}
	m->nest.scope = outside;
	end_steps(m, sums, rows * vectors, bz_kir_advance(k, m->sums, slot, width));
}

/* A lower tile would only wait for the latency of its sums. */
static int low_tile_rows(const struct bz_matmul *m)
{
	return BZ_MIN((SUMS_IN_FLIGHT + m->tile_vectors - 1) / m->tile_vectors, m->tile_rows);
}

/* The last of these tiles may reach past the @rows. It then repeats the last row. */
static void multiply_by_low_tiles(struct bz_matmul *m, bz_kir_ref first, bz_kir_ref rows)
{
	struct bz_kir *k = m->k;
	int height = low_tile_rows(m);

	m->last_row = bz_kir_offset(k, bz_kir_binary(k, BZ_OP_ADD, first, rows), -1);
	multiply(m, first, bz_kir_loop(k, bz_kir_index(k, 0), rows, height), height);
	bz_kir_end(k);
	m->last_row = NULL;
}

static void multiply_by_powers_of_two(struct bz_matmul *m, bz_kir_ref first, bz_kir_ref rows)
{
	struct bz_kir *k = m->k;

	for (int part = 1; part < m->tile_rows; part *= 2) {
		bz_kir_if(k, bz_kir_with(k, BZ_OP_NE, bz_kir_with(k, BZ_OP_AND, rows, part), 0));
		multiply(m, first, bz_kir_with(k, BZ_OP_AND, rows, part - 1), part);
		bz_kir_end(k);
	}
}

/* A last tile of unknown height is made of lower ones. One such height compiles sooner than
 * several. */
static void multiply_tile(struct bz_matmul *m, bz_kir_ref first, bz_kir_ref rows)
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
	else if (m->exact_rows)
		multiply_by_powers_of_two(m, first, rows);
	else
		multiply_by_low_tiles(m, first, rows);
	bz_kir_end(k);
}

static void finish_vector(struct bz_nest *nest, void *context)
{
	struct bz_matmul *m = context;
	struct bz_kir_type type = { m->vector.dtype, nest->lanes[m->columns->number] };
	bz_kir_ref at = bz_matmul_sum_offset(m);

	nest->scope.values[nest->body->matmul->id] =
		bz_kir_load(m->k, BZ_KIR_SCRATCH, type, at, NULL);
	bz_nest_store_all(nest, NULL);
}

/* Requantising is a long chain that ends in narrow bytes, so it gains by two vectors at a time. */
static int epilogue_lanes(const struct bz_matmul *m)
{
	int lanes = 2 * m->vector.lanes;
	int64_t columns;

	return m->is_int8 && m->tile_columns % lanes == 0 &&
			       bz_expr_constant(m->columns->extent, &columns) &&
			       columns % lanes == 0 ?
		       lanes :
		       m->vector.lanes;
}

void bz_matmul_finish_row(struct bz_matmul *m)
{
	int *lanes = &m->nest.lanes[m->columns->number];

	bz_nest_hoist_stores(&m->nest);
	*lanes = epilogue_lanes(m);
	bz_nest_along(&m->nest, m->columns, m->first_column, m->end_column, finish_vector, m);
	*lanes = m->vector.lanes;
}

static void finish_tile(struct bz_matmul *m, bz_kir_ref first, bz_kir_ref rows)
{
	struct bz_kir *k = m->k;
	bz_kir_ref tile = m->sums, row = bz_kir_loop(k, bz_kir_index(k, 0), rows, 1);
	struct bz_scope outside =
		bz_nest_bind_number(&m->nest, &m->rows, bz_kir_binary(k, BZ_OP_ADD, first, row));

	m->sums = bz_kir_advance(k, tile, row, bz_kir_index(k, m->tile_columns));
	bz_matmul_finish_row(m);
	m->sums = tile;
	m->nest.scope = outside;
	bz_kir_end(k);
}

/* A tile's rows lie far apart, so what its epilogue touches is fetched while it multiplies. */
static void prefetch_epilogue(struct bz_matmul *m, bz_kir_ref first, bz_kir_ref rows)
{
	const struct bz_body *body = m->nest.body;
	struct bz_kir *k = m->k;
	bz_kir_ref row = bz_kir_loop(k, first, bz_kir_binary(k, BZ_OP_ADD, first, rows), 1);
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->rows, row);

	bz_nest_bind(&m->nest, m->columns, m->first_column);
	bz_vec_each(store, &body->stores)
		bz_nest_prefetch(&m->nest, store->memory, true, store->index, m->tile_columns);
	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;

		if (f->kind == BZ_FORMULA_LOAD && f->axes == body->matmul->axes &&
		    !f->operands[BZ_SHIFT] && bz_expr_is(bz_index_stride(f->index, m->columns), 1))
			bz_nest_prefetch(&m->nest, f->memory, false, f->index, m->tile_columns);
	}
	m->nest.scope = outside;
	bz_kir_end(k);
}

void bz_matmul_clear(struct bz_matmul *m, int64_t buffer, bz_kir_ref offset, bz_kir_ref elements)
{
	struct bz_kir *k = m->k;
	bz_kir_ref at = bz_kir_loop(k, bz_kir_index(k, 0), elements, m->vector.lanes);

	bz_kir_store(k, buffer, bz_kir_binary(k, BZ_OP_ADD, offset, at), NULL,
		     bz_kir_literal(k, buffer == BZ_KIR_SCRATCH ? m->vector : m->packed,
				    (union bz_scalar){ 0 }));
	bz_kir_end(k);
}

void bz_matmul_multiply(struct bz_matmul *m, bz_kir_ref start, bz_kir_ref end)
{
	struct bz_kir *k = m->k;
	int64_t room =
		BZ_MAX((int64_t)bz_round_up((size_t)m->tile_rows - 1, (size_t)low_tile_rows(m)),
		       m->tile_rows) *
		m->tile_columns;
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
		bz_kir_binary(k, BZ_OP_MUL, m->ahead_step, bz_kir_size(k, m->steps)));
	if (m->scratch_a)
		m->sums = bz_kir_advance(k, m->result, first, bz_kir_index(k, m->tile_columns));
	else
		m->sums = bz_kir_size(
			k, bz_kir_reserve(k, m->vector.dtype, bz_expr_int(k->exprs, room)));
	if (m->block_extent || (m->microkernel && !m->sets_sums))
		bz_matmul_clear(m, BZ_KIR_SCRATCH, m->sums,
				bz_kir_index(k, (int64_t)m->tile_rows * m->tile_columns));
	if (!m->scratch_a && !m->is_int8 && !m->nest.held_result.memory)
		prefetch_epilogue(m, first, rows);
	multiply_tile(m, first, rows);
	if (!m->scratch_a)
		finish_tile(m, first, rows);
	bz_kir_end(k);
}

void bz_matmul_multiply_row(struct bz_matmul *m, int panels)
{
	bz_kir_ref sums[BZ_MAX_TILE_ROWS * BZ_MAX_TILE_VECTORS] = { 0 }, step, a, last;
	int vectors = m->tile_vectors, count = panels * vectors;
	int64_t columns = (int64_t)panels * m->tile_columns;
	struct bz_scope outside = m->nest.scope;
	struct bz_kir *k = m->k;

	m->end_column = bz_block_end(k, m->first_column, columns, m->columns->extent);
	m->sums =
		bz_kir_size(k, bz_kir_reserve(k, m->vector.dtype, bz_expr_int(k->exprs, columns)));
	if (m->block_extent)
		bz_matmul_clear(m, BZ_KIR_SCRATCH, m->sums, bz_kir_index(k, columns));
	/* The last task may have fewer panels. It repeats its last one, and drops those sums. */
	last = bz_kir_offset(k, bz_kir_binary(k, BZ_OP_SUB, m->end_column, m->first_column), -1);
	last = bz_kir_with(k, BZ_OP_DIV, last, m->tile_columns);
	step = begin_steps(m, sums, count);
	a = element_of_a(m, bz_kir_index(k, 0), step);
	for (int i = 0; i < count; i++) {
		bz_kir_ref panel = bz_kir_min(k, bz_kir_index(k, i / vectors), last);
		bz_kir_ref at =
			bz_kir_advance(k, m->panel, panel, bz_kir_size(k, m->panel_elements));

		at = bz_kir_advance(k, at, step, bz_kir_index(k, m->tile_columns));
		at = bz_kir_offset(k, at, (int64_t)(i % vectors) * m->vector.lanes);
		bz_kir_set(k, sums[i],
			   bz_matmul_accumulate(m, a, vector_of_b(m, at), bz_kir_get(k, sums[i])));
	}
	m->nest.scope = outside;
	end_steps(m, sums, count, m->sums);
	bz_nest_bind_number(&m->nest, &m->rows, bz_kir_index(k, 0));
	bz_matmul_finish_row(m);
	m->nest.scope = outside;
}
