// SPDX-License-Identifier: MIT
/*
 * Fused attention. A task takes a few rows through Q × Kᵀ, the work along the scores, and the
 * matmul by V, so the scores stay in the core's caches. Whole rows are at hand, so that work need
 * not be a softmax, and it rounds as it would in a kernel of its own.
 *
 * The rows of all batches are numbered in order. A segment of them shares K and V, which a thread
 * packs when it comes to a new segment.
 *
 * Where the end of all of a task's rows is masked, as under a causal mask, all three steps stop
 * early.
 *
 * In decoding, a segment has one row or very few. A task then packs nothing, and takes one
 * row of each head that shares the keys and values, so that it reads the cache once for them all.
 */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/forms.h"
#include "compiler/codegen/cpu/gemv.h"
#include "compiler/codegen/cpu/row_plan.h"
#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/cpu/vectorise.h"
#include "compiler/codegen/nest/mask.h"
#include "compiler/fusion/attention.h"

/* With this many rows, a panel in the first cache serves several tiles. */
#define FEWEST_BLOCK_ROWS 24

/* Up to this many tiles of rows, reading the keys and values for each costs less than packing. */
#define FEW_TILES 4

/* This covers a head of any usual size, so V is read in one pass. */
#define GEMV_COLUMNS 256

struct phase {
	struct bz_matmul m;
	struct bz_numbering rows; /* of all batches */
	bz_kir_ref panels;	  /* in scratch memory */
};

enum {
	SCORES,
	RESULT,
	MATMULS
};

struct attention {
	struct bz_kir *k;
	struct phase matmuls[MATMULS];
	struct bz_nest middle;
	struct bz_numbering middle_rows;
	const struct bz_expr *length, *segment;
	int64_t block;
};

static void init_matmul(struct attention *a, struct phase *p, const struct bz_expr *index)
{
	struct bz_matmul *m = &p->m;

	p->rows.count = bz_row_order(m->nest.body->group, index, a->length, p->rows.axes);
	bz_assert(p->rows.count);
	m->rows = (struct bz_numbering){ { p->rows.axes[0] }, .count = 1 };
	m->row_count = a->segment;
}

static struct attention *new_attention(struct bz_kir *k, const struct bz_body *body,
				       const struct bz_target *target)
{
	const struct bz_body *middle = body->feeder, *first = middle->feeder;
	struct attention *a = bz_new(k->arena, struct attention);
	struct phase *scores = &a->matmuls[SCORES], *result = &a->matmuls[RESULT];

	a->k = k;
	bz_matmul_init(&scores->m, first, target, k);
	bz_nest_init_in(&a->middle, middle, target, a->k);
	bz_matmul_init(&result->m, body, target, a->k);
	a->length = scores->m.columns->extent;
	a->segment = body->group->segment;

	init_matmul(a, scores, first->stores.items[0].index);
	init_matmul(a, result, result->m.a->index);
	a->middle_rows.count = bz_row_order(middle->group, middle->stores.items[0].index, a->length,
					    a->middle_rows.axes);
	bz_vectorise_rows(&a->middle);
	bz_plan_rows(&a->middle);
	return a;
}

static void plan_blocks(struct attention *a)
{
	const struct bz_matmul *scores = &a->matmuls[SCORES].m, *result = &a->matmuls[RESULT].m;

	for (struct phase *p = a->matmuls; p < a->matmuls + MATMULS; p++)
		p->panels = bz_kir_size(
			a->k, bz_kir_reserve(a->k, p->m.vector.dtype,
					     bz_expr_mul(p->m.panel_count, p->m.panel_elements)));
	for (a->block = scores->tile_rows;
	     a->block < FEWEST_BLOCK_ROWS || a->block % result->tile_rows;)
		a->block += scores->tile_rows;
}

/*
 * Reserves scratch memory for the scores and the probabilities of the rows from @first_row on. If
 * the two shared it, a short row's loads would wait for the masked stores of the row before.
 */
static void hold_rows(struct attention *a, bz_kir_ref first_row)
{
	struct bz_kir *k = a->k;
	struct bz_nest *makers[] = { &a->matmuls[SCORES].m.nest, &a->middle },
		       *readers[] = { &a->middle, &a->matmuls[RESULT].m.nest };
	bz_kir_ref passed = bz_kir_binary(k, BZ_OP_MUL, first_row, bz_kir_size(k, a->length));

	for (size_t i = 0; i < BZ_COUNT_OF(makers); i++) {
		const struct bz_value *memory = makers[i]->body->stores.items[0].memory;
		const struct bz_expr *offset =
			bz_kir_reserve(k, memory->dtype, bz_expr_scale(a->length, a->block));
		struct bz_held held = { memory, bz_kir_binary(k, BZ_OP_SUB, bz_kir_size(k, offset),
							      passed) };

		makers[i]->held_result = readers[i]->held_operand = held;
	}
}

/* Multiplies @row_count rows by each of the matmul's panels, or for NULL packs the panels. */
static void each_panel(struct phase *p, bz_kir_ref first_row, bz_kir_ref row_count)
{
	struct bz_matmul *m = &p->m;
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &p->rows, first_row);
	struct bz_kir *k = m->k;
	bz_kir_ref start = m->nest.counters[p->rows.axes[0]->number];
	bz_kir_ref panels = bz_kir_size(k, m->panel_count), end = m->nest.ends[m->columns->number],
		   panel;

	if (end)
		panels = bz_kir_with(k, BZ_OP_DIV, bz_kir_offset(k, end, m->tile_columns - 1),
				     m->tile_columns);
	panel = bz_kir_loop(k, bz_kir_index(k, 0), panels, 1);
	bz_matmul_enter_panel(
		m, panel, BZ_KIR_SCRATCH,
		bz_kir_advance(k, p->panels, panel, bz_kir_size(k, m->panel_elements)));
	if (row_count)
		bz_matmul_multiply(m, start, bz_kir_binary(k, BZ_OP_ADD, start, row_count));
	else
		bz_matmul_pack(m);
	bz_kir_end(k);
	m->nest.scope = outside;
}

/* Sets the variable @fully_masked, unless it is NULL, if every score in some row is masked. */
static void map_rows(struct attention *a, bz_kir_ref first_row, bz_kir_ref row_count,
		     bz_kir_ref fully_masked)
{
	struct bz_kir *k = a->k;
	bz_kir_ref row =
		bz_kir_loop(k, first_row, bz_kir_binary(k, BZ_OP_ADD, first_row, row_count), 1);

	bz_nest_bind_number(&a->middle, &a->middle_rows, row);
	bz_nest_store_all(&a->middle, NULL);
	if (fully_masked)
		bz_kir_set(
			k, fully_masked,
			bz_kir_binary(k, BZ_OP_OR, bz_kir_get(k, fully_masked),
				      bz_is_mask_value(k, bz_nest_value(&a->middle,
									a->middle.body->row_max))));
	bz_kir_end(k);
}

static bz_kir_ref new_flag(struct bz_kir *k, bool value)
{
	return bz_kir_variable(k, bz_kir_literal(k, (struct bz_kir_type){ BRAZE_BOOL, 1 },
						 (union bz_scalar){ .natural = value }));
}

static bz_kir_ref new_lane_flags(const struct attention *a)
{
	struct bz_kir_type flags = { BRAZE_BOOL, a->matmuls[SCORES].m.vector.lanes };

	return bz_kir_variable(a->k, bz_kir_literal(a->k, flags, (union bz_scalar){ 0 }));
}

static void flag_immoderate(struct bz_kir *k, bz_kir_ref flags, bz_kir_ref x)
{
	bz_kir_set(k, flags,
		   bz_kir_binary(k, BZ_OP_OR, bz_kir_get(k, flags), bz_is_immoderate(k, x)));
}

static bz_kir_ref none_is_flagged(struct bz_kir *k, bz_kir_ref flags)
{
	return bz_kir_unary(k, BZ_OP_NOT, bz_kir_any(k, bz_kir_get(k, flags)));
}

static bz_kir_ref panels_are_moderate(struct attention *a)
{
	struct bz_kir *k = a->k;
	struct bz_kir_type vector = a->matmuls[SCORES].m.vector;
	bz_kir_ref flags = new_lane_flags(a);

	for (const struct phase *p = a->matmuls; p < a->matmuls + MATMULS; p++) {
		bz_kir_ref count =
			bz_kir_size(k, bz_expr_mul(p->m.panel_count, p->m.panel_elements));
		bz_kir_ref at = bz_kir_loop(
			k, p->panels, bz_kir_binary(k, BZ_OP_ADD, p->panels, count), vector.lanes);

		flag_immoderate(k, flags, bz_kir_load(k, BZ_KIR_SCRATCH, vector, at, NULL));
		bz_kir_end(k);
	}
	return none_is_flagged(k, flags);
}

static void flag_query_vector(struct bz_nest *nest, void *flags)
{
	flag_immoderate(nest->kir, flags, bz_nest_value(nest, nest->body->matmul->operands[0]));
}

static bz_kir_ref queries_are_moderate(struct attention *a, bz_kir_ref first_row,
				       bz_kir_ref row_count)
{
	struct phase *scores = &a->matmuls[SCORES];
	const struct bz_axis *features = scores->m.k_axes.axes[0];
	struct bz_nest *nest = &scores->m.nest;
	struct bz_scope outside = bz_nest_bind_number(nest, &scores->rows, first_row);
	struct bz_kir *k = a->k;
	bz_kir_ref flags = new_lane_flags(a), start = nest->counters[scores->rows.axes[0]->number];

	bz_nest_bind(nest, scores->rows.axes[0],
		     bz_kir_loop(k, start, bz_kir_binary(k, BZ_OP_ADD, start, row_count), 1));
	nest->lanes[features->number] = scores->m.vector.lanes;
	bz_nest_along(nest, features, bz_kir_index(k, 0), bz_kir_size(k, features->extent),
		      flag_query_vector, flags);
	nest->lanes[features->number] = 1;
	bz_kir_end(k);
	nest->scope = outside;
	return none_is_flagged(k, flags);
}

/* Keeps in each lane of the variable @context the number of its last unmasked vector. */
static void note_unmasked_lanes(struct bz_nest *nest, void *context)
{
	const struct bz_axis *axis = nest->body->row_max->loop->axes.items[0];
	struct bz_kir *k = nest->kir;
	bz_kir_ref last = context, unmasked = bz_kir_unary(k, BZ_OP_NOT, bz_is_masked(nest)),
		   number;

	number = bz_kir_with(k, BZ_OP_DIV, nest->counters[axis->number], last->type.lanes);
	unmasked = bz_kir_and(k, unmasked, nest->scope.mask);
	bz_kir_set(k, last,
		   bz_kir_select(k, unmasked, bz_kir_convert(k, number, BRAZE_INT32),
				 bz_kir_get(k, last)));
}

/*
 * Raises the variable @end past the last unmasked position of @row. A fully masked row needs all
 * positions.
 */
static void cover_row(struct attention *a, bz_kir_ref row, bz_kir_ref end)
{
	struct bz_nest *nest = &a->middle;
	const struct bz_axis *axis = nest->body->row_max->loop->axes.items[0];
	struct bz_kir_type numbers = { BRAZE_INT32, nest->lanes[axis->number] };
	struct bz_scope outside = bz_nest_bind_number(nest, &a->middle_rows, row);
	struct bz_kir *k = a->k;
	bz_kir_ref length = bz_kir_size(k, a->length);
	bz_kir_ref last =
		bz_kir_variable(k, bz_kir_literal(k, numbers, (union bz_scalar){ .integer = -1 }));

	bz_nest_along(nest, axis, bz_kir_index(k, 0), length, note_unmasked_lanes, last);
	nest->scope = outside;
	last = bz_kir_convert(k, bz_nest_fold_lanes(nest, BZ_OP_MAX, bz_kir_get(k, last)),
			      BRAZE_INT64);
	last = bz_kir_select(
		k, bz_kir_with(k, BZ_OP_LT, last, 0), length,
		bz_kir_min(k, bz_kir_with(k, BZ_OP_MUL, bz_kir_offset(k, last, 1), numbers.lanes),
			   length));
	bz_kir_set(k, end, bz_kir_max(k, bz_kir_get(k, end), last));
}

/*
 * Returns a variable that holds where the unmasked positions of all the rows end. The last row goes
 * first, because unless the mask is causal it mostly shows that nothing can be skipped.
 */
static bz_kir_ref find_end(struct attention *a, bz_kir_ref may_skip, bz_kir_ref first_row,
			   bz_kir_ref row_count)
{
	struct bz_kir *k = a->k;
	bz_kir_ref length = bz_kir_size(k, a->length);
	bz_kir_ref end = bz_kir_variable(k, bz_kir_select(k, may_skip, bz_kir_index(k, 0), length));
	bz_kir_ref last_row =
		bz_kir_offset(k, bz_kir_binary(k, BZ_OP_ADD, first_row, row_count), -1);
	bz_kir_ref back = bz_kir_loop(k, bz_kir_index(k, 0), row_count, 1);

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, bz_kir_get(k, end), length));
	cover_row(a, bz_kir_binary(k, BZ_OP_SUB, last_row, back), end);
	bz_kir_end(k);
	bz_kir_end(k);
	return end;
}

/* The queries are looked at only if there is something to skip. */
static void insist_on_moderate_queries(struct attention *a, bz_kir_ref end, bz_kir_ref first_row,
				       bz_kir_ref row_count)
{
	struct bz_kir *k = a->k;
	bz_kir_ref length = bz_kir_size(k, a->length), moderate;

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, bz_kir_get(k, end), length));
	moderate = queries_are_moderate(a, first_row, row_count);
	bz_kir_set(k, end, bz_kir_select(k, moderate, bz_kir_get(k, end), length));
	bz_kir_end(k);
}

/*
 * Computes the probabilities up to the variable @end. If a further mask turns out to cover the rest
 * of a row, the skipped positions count after all, and whole rows are computed.
 */
static void softmax_until(struct attention *a, bz_kir_ref end, bz_kir_ref first_row,
			  bz_kir_ref row_count)
{
	struct bz_matmul *scores = &a->matmuls[SCORES].m, *result = &a->matmuls[RESULT].m;
	struct bz_kir *k = a->k;
	bz_kir_ref length = bz_kir_size(k, a->length), pending = new_flag(k, true), fully_masked,
		   stop;

	bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, 2), 1);
	bz_kir_if(k, bz_kir_get(k, pending));
	stop = bz_kir_get(k, end);
	scores->nest.ends[scores->columns->number] = stop;
	a->middle.ends[a->middle.body->row_max->loop->axes.items[0]->number] = stop;
	each_panel(&a->matmuls[SCORES], first_row, row_count);
	fully_masked = new_flag(k, false);
	map_rows(a, first_row, row_count, fully_masked);
	fully_masked = bz_kir_and(k, bz_kir_get(k, fully_masked),
				  bz_kir_binary(k, BZ_OP_LT, stop, length));
	bz_kir_set(k, pending, fully_masked);
	bz_kir_set(k, end, bz_kir_select(k, fully_masked, length, stop));
	bz_kir_end(k);
	bz_kir_end(k);
	result->nest.ends[result->k_axes.axes[0]->number] = bz_kir_get(k, end);
}

/* With a single block to a segment, checking the panels would cost more than skipping saves. */
static bool can_skip(const struct attention *a)
{
	return bz_has_mask(a->middle.body) && bz_expr_range(a->segment).high > a->block &&
	       a->matmuls[SCORES].m.vector.dtype == BRAZE_FLOAT32 &&
	       a->matmuls[RESULT].m.vector.dtype == BRAZE_FLOAT32;
}

/* Unless @may_skip is NULL, it is where an int32 in scratch memory gets that flag. */
static void pack_segment(struct attention *a, bz_kir_ref first_row, bz_kir_ref may_skip)
{
	struct bz_kir *k = a->k;
	bz_kir_ref flag;

	for (int i = 0; i < MATMULS; i++)
		each_panel(&a->matmuls[i], first_row, NULL);
	if (!may_skip)
		return;
	flag = new_flag(k, false);
	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, bz_kir_index(k, a->block),
				   bz_kir_size(k, a->segment)));
	bz_kir_set(k, flag, panels_are_moderate(a));
	bz_kir_end(k);
	bz_kir_store(k, BZ_KIR_SCRATCH, may_skip, NULL,
		     bz_kir_convert(k, bz_kir_get(k, flag), BRAZE_INT32));
}

static const struct bz_expr *count_segments(const struct attention *a)
{
	const struct bz_expr *rest;

	return bz_expr_divide(bz_numbering_extent(a->k->exprs, &a->matmuls[RESULT].rows),
			      a->segment, &rest);
}

/* Returns the number of multiplications that @rows rows take. */
static const struct bz_expr *work_of(const struct attention *a, int64_t rows)
{
	return bz_expr_mul(
		bz_expr_scale(a->length, rows),
		bz_expr_add(a->matmuls[SCORES].m.steps, a->matmuls[RESULT].m.columns->extent));
}

static void many_rows(struct bz_kir *k, const struct bz_body *body, const struct bz_target *target)
{
	struct attention *a = new_attention(k, body, target);
	bz_kir_ref segment, start, row_count, first_row, may_skip = NULL;
	struct bz_grid grid = { 0 };

	plan_blocks(a);
	if (can_skip(a))
		may_skip = bz_kir_size(k, bz_kir_reserve(k, BRAZE_INT32, bz_expr_int(k->exprs, 1)));
	bz_grid_add(&grid, count_segments(a));
	bz_grid_add(&grid, bz_expr_ceil_div(a->segment, bz_expr_int(k->exprs, a->block)));
	bz_grid_begin(k, target, &grid, work_of(a, a->block));

	segment = grid.point[0];
	start = bz_kir_with(k, BZ_OP_MUL, grid.point[1], (double)a->block);
	row_count =
		bz_kir_binary(k, BZ_OP_SUB, bz_block_end(k, start, a->block, a->segment), start);
	first_row = bz_kir_advance(k, start, segment, bz_kir_size(k, a->segment));
	hold_rows(a, first_row);

	bz_unless_in_scratch(k, segment);
	pack_segment(a, first_row, may_skip);
	bz_kir_end(k);
	if (may_skip) {
		bz_kir_ref flag = bz_kir_load(
			k, BZ_KIR_SCRATCH, (struct bz_kir_type){ BRAZE_INT32, 1 }, may_skip, NULL);
		bz_kir_ref end =
			find_end(a, bz_kir_with(k, BZ_OP_NE, flag, 0), first_row, row_count);

		insist_on_moderate_queries(a, end, first_row, row_count);
		softmax_until(a, end, first_row, row_count);
	} else {
		each_panel(&a->matmuls[SCORES], first_row, row_count);
		map_rows(a, first_row, row_count, NULL);
	}
	each_panel(&a->matmuls[RESULT], first_row, row_count);
	bz_grid_end(k, &grid);
}

/* Returns the height of the tallest tile that surely divides @rows. */
static int tile_dividing(const struct bz_expr *rows)
{
	for (int tile = BZ_MAX_TILE_ROWS;; tile--) {
		const struct bz_expr *rest;

		bz_expr_divide(rows, bz_expr_int(rows->pool, tile), &rest);
		if (bz_expr_is(rest, 0))
			return tile;
	}
}

/* Returns how many consecutive rows share B, as the query heads of a group do. */
static const struct bz_expr *count_sharing_rows(const struct phase *p)
{
	struct bz_numbering sharing = p->rows;

	for (sharing.count = 0; sharing.count < p->rows.count; sharing.count++)
		if (p->m.b->axes & bz_axis_bit(sharing.axes[sharing.count]))
			break;
	return bz_numbering_extent(p->m.k->exprs, &sharing);
}

static int rows_per_task(const struct attention *a)
{
	int tile = tile_dividing(count_sharing_rows(&a->matmuls[SCORES]));

	return tile == tile_dividing(count_sharing_rows(&a->matmuls[RESULT])) ? tile : 1;
}

static void multiply_unpacked(struct attention *a, struct phase *p, bz_kir_ref first_row)
{
	struct bz_matmul *m = &p->m;
	struct bz_kir *k = m->k;

	bz_gemv(m, (struct bz_gemv_rows){ &p->rows, first_row, (int)a->block },
		bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, m->columns->extent),
			    GEMV_COLUMNS),
		GEMV_COLUMNS);
	bz_kir_end(k);
}

static void few_rows(struct bz_kir *k, const struct bz_body *body, const struct bz_target *target)
{
	struct attention *a = new_attention(k, body, target);
	struct bz_grid grid = { 0 };
	bz_kir_ref first_row;

	a->block = rows_per_task(a);
	bz_grid_add(&grid,
		    bz_expr_floor_div(bz_numbering_extent(k->exprs, &a->matmuls[RESULT].rows),
				      bz_expr_int(k->exprs, a->block)));
	/* Loading the keys and values costs about as much as a tile of rows would. */
	bz_grid_begin(k, target, &grid, work_of(a, BZ_MAX_TILE_ROWS));
	first_row = bz_kir_with(k, BZ_OP_MUL, grid.point[0], (double)a->block);
	hold_rows(a, first_row);
	multiply_unpacked(a, &a->matmuls[SCORES], first_row);
	map_rows(a, first_row, bz_kir_index(k, a->block), NULL);
	multiply_unpacked(a, &a->matmuls[RESULT], first_row);
	bz_grid_end(k, &grid);
}

struct bz_schedule bz_schedule_attention(const struct bz_body *body, const struct bz_target *target,
					 bool decodes)
{
	struct bz_forms forms = { many_rows, decodes ? few_rows : NULL, body->group->segment,
				  (int64_t)FEW_TILES * tile_dividing(body->group->segment) };

	return (struct bz_schedule){ .kernel = bz_schedule_forms(&forms, body, target) };
}
