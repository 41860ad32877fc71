// SPDX-License-Identifier: MIT
/*
 * A task multiplies a block of rows by one panel of a block-quantised matrix. Panels vary fastest,
 * so a thread streams its weights in order, and rounds a block of rows once for all of its tasks.
 */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/block_float.h"
#include "compiler/codegen/cpu/block_int8.h"
#include "compiler/codegen/cpu/forms.h"
#include "compiler/codegen/cpu/matmul_panels.h"

/* Rounded rows are a block of their own in the cache, and dequantising a panel needs more. */
#define INT8_BLOCK_ROWS 32
#define FLOAT_BLOCK_ROWS 192

/* One row waits for memory, which serves a core faster from this many places at once. */
#define STREAMS 2

static bool rounds_rows(const struct bz_body *body)
{
	return body->group->matmul->op == BZ_OP_BLOCK_CONTRACT_INT8;
}

/* Returns a matmul that only serves to pack @operand, and to find its panels. */
static struct bz_matmul part_of(struct bz_matmul m, size_t operand)
{
	const struct bz_loop *loop = m.nest.body->group->weight_loops[operand - BZ_BLOCK_FIELDS];

	m.b = m.nest.body->matmul->operands[operand];
	m.is_int8 = operand == BZ_BLOCK_FIELDS;
	m.per_step = m.is_int8 ? BZ_INT8_PER_STEP : 1;
	m.vector.dtype = m.is_int8 ? BRAZE_INT32 : m.b->dtype;
	m.k_axes = bz_number_axes(loop, bz_loop_axes(loop));
	m.steps = bz_expr_floor_div(bz_numbering_extent(m.k->exprs, &m.k_axes),
				    bz_expr_int(m.k->exprs, m.per_step));
	bz_matmul_set_tile(&m, m.tile_rows, m.tile_vectors);
	return m;
}

/* Adds to the kernel @k, or for NULL begins one. */
static void init(struct bz_block_matmul *b, const struct bz_body *body,
		 const struct bz_target *target, struct bz_kir *k)
{
	*b = (struct bz_block_matmul){ .layout = bz_block_layout_of(body->group->matmul) };
	bz_matmul_init(&b->m, body, target, k);
	if (rounds_rows(body))
		bz_choose_int8_tile(&b->m);
	b->fields = part_of(b->m, BZ_BLOCK_FIELDS);
	b->scales = part_of(b->m, BZ_BLOCK_SCALES);
	b->zeros = part_of(b->m, BZ_BLOCK_ZEROS);
}

/* Returns the operand that preparation @number would pack, or NULL if it needs no panels. */
static struct bz_matmul *packed_part(struct bz_block_matmul *b, size_t number)
{
	struct bz_matmul *parts[] = { &b->fields, &b->scales,
				      bz_has_one_zero(b) ? NULL : &b->zeros };

	return parts[number];
}

static void enter_panel(struct bz_block_matmul *b, bz_kir_ref number)
{
	for (size_t i = 0; i < BZ_MAX_PREPARATIONS; i++)
		if (packed_part(b, i))
			bz_matmul_fetch_panel(packed_part(b, i), number, i);
	bz_matmul_enter_panel(&b->m, number, b->fields.panel_buffer, b->fields.panel);
}

struct task {
	struct bz_grid grid;
	bz_kir_ref panel, first_row, end_row;
};

static void begin_task(struct bz_block_matmul *b, struct task *task, int64_t rows)
{
	struct bz_matmul *m = &b->m;
	struct bz_kir *k = m->k;
	const struct bz_expr *block = bz_expr_int(k->exprs, rows);

	bz_matmul_begin_tasks(m, &task->grid, bz_expr_ceil_div(m->row_count, block),
			      m->tile_columns,
			      bz_expr_mul(m->panel_elements,
					  bz_expr_offset(bz_expr_min(m->row_count, block), 1)));
	task->panel = task->grid.point[1];
	task->first_row = bz_kir_with(k, BZ_OP_MUL, task->grid.point[0], (double)rows);
	task->end_row = bz_block_end(k, task->first_row, rows, m->row_count);
	enter_panel(b, task->panel);
}

static void end_task(struct bz_block_matmul *b, struct task *task)
{
	bz_matmul_multiply(&b->m, task->first_row, task->end_row);
	bz_grid_end(b->m.k, &task->grid);
}

static void int8_rows(struct bz_kir *k, const struct bz_body *body, const struct bz_target *target)
{
	struct bz_block_matmul b;
	struct task task = { 0 };
	const struct bz_expr *rows;

	init(&b, body, target, k);
	rows = bz_expr_min(b.m.row_count, bz_expr_int(k->exprs, INT8_BLOCK_ROWS));
	b.m.microkernel = bz_int8_microkernel;
	b.m.exact_rows = true;
	b.rounded = bz_kir_size(
		k, bz_kir_reserve(k, BRAZE_INT32, bz_expr_scale(rows, bz_rounded_row_length(&b))));
	begin_task(&b, &task, INT8_BLOCK_ROWS);
	b.first_row = task.first_row;
	bz_unless_in_scratch(k, task.first_row);
	bz_round_rows(&b, task.end_row);
	bz_kir_end(k);
	end_task(&b, &task);
}

/* Stream i has the i-th share of the panels. One that runs out repeats the last, and drops its
 * sums. */
static void one_int8_row(struct bz_kir *k, const struct bz_body *body,
			 const struct bz_target *target)
{
	struct bz_block_matmul *b = bz_new_array(k->arena, struct bz_block_matmul, STREAMS);
	const struct bz_expr *share, *width;
	bz_kir_ref numbers[STREAMS], last;
	struct bz_grid grid = { 0 };

	init(b, body, target, k);
	width = bz_expr_int(k->exprs, b->m.tile_columns);
	share = bz_expr_ceil_div(b->m.panel_count, bz_expr_int(k->exprs, STREAMS));
	last = bz_kir_size(k, bz_expr_offset(b->m.panel_count, -1));
	b->first_row = bz_kir_index(k, 0);
	b->rounded = bz_kir_size(
		k, bz_kir_reserve(k, BRAZE_INT32, bz_expr_int(k->exprs, bz_rounded_row_length(b))));
	bz_grid_add(&grid, b->m.row_count);
	bz_grid_add(&grid, share);
	bz_grid_begin(k, target, &grid, bz_expr_scale(b->m.panel_elements, 2 * STREAMS));
	bz_unless_in_scratch(k, b->first_row);
	bz_round_rows(b, bz_kir_index(k, 1));
	bz_kir_end(k);

	for (int i = STREAMS; i-- > 0;) {
		b[i] = b[0];
		numbers[i] =
			bz_kir_advance(k, grid.point[1], bz_kir_index(k, i), bz_kir_size(k, share));
		enter_panel(&b[i], bz_kir_min(k, numbers[i], last));
		b[i].m.sums = bz_kir_size(k, bz_kir_reserve(k, BRAZE_FLOAT32, width));
		bz_matmul_clear(&b[i].m, BZ_KIR_SCRATCH, b[i].m.sums, bz_kir_size(k, width));
	}
	bz_int8_row_times_panels(b, STREAMS);
	for (int i = 0; i < STREAMS; i++) {
		bz_kir_if(k, bz_kir_binary(k, BZ_OP_LE, numbers[i], last));
		bz_nest_bind_number(&b[i].m.nest, &b[i].m.rows, b->first_row);
		bz_matmul_finish_row(&b[i].m);
		bz_kir_end(k);
	}
	bz_grid_end(k, &grid);
}

static void float_rows(struct bz_kir *k, const struct bz_body *body, const struct bz_target *target)
{
	struct bz_block_matmul b;
	struct task task = { 0 };

	init(&b, body, target, k);
	begin_task(&b, &task, (int64_t)bz_round_up(FLOAT_BLOCK_ROWS, (size_t)b.m.tile_rows));
	bz_dequantise_panel(&b, task.panel);
	end_task(&b, &task);
}

static void one_float_row(struct bz_kir *k, const struct bz_body *body,
			  const struct bz_target *target)
{
	struct bz_block_matmul b;
	struct task task = { 0 };

	init(&b, body, target, k);
	b.m.microkernel = bz_float_row_microkernel;
	b.m.tile_rows = 1;
	begin_task(&b, &task, 1);
	end_task(&b, &task);
}

struct bz_schedule bz_schedule_block_matmul(const struct bz_body *body,
					    const struct bz_target *target)
{
	struct bz_forms forms = { float_rows, one_float_row, .few_rows = 1 };
	struct bz_schedule schedule = { 0 };
	struct bz_block_matmul b;

	for (size_t i = 0; i < BZ_MAX_PREPARATIONS; i++) {
		init(&b, body, target, NULL);
		if (packed_part(&b, i) && bz_matmul_has_fixed_weights(packed_part(&b, i)))
			schedule.preparations[i] = bz_matmul_preparation(*packed_part(&b, i));
	}
	if (rounds_rows(body))
		forms = (struct bz_forms){ int8_rows, one_int8_row, .few_rows = 1 };
	forms.rows = b.m.row_count;
	schedule.kernel = bz_schedule_forms(&forms, body, target);
	return schedule;
}
