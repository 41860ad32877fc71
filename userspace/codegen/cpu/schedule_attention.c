// SPDX-License-Identifier: MIT
/*
 * Attention. A task takes a few rows through the first product, the work along them, and the second
 * product, so the scores stay in the core's caches. Whole rows are at hand, so that work can be
 * anything, and rounds as it would in a kernel of its own.
 *
 * The rows of all batches are numbered in order. A segment of them shares both right operands,
 * which a thread packs when it comes to a new segment.
 */
#include "codegen/cpu/schedule.h"

#include "codegen/cpu/matmul.h"
#include "codegen/cpu/row_plan.h"
#include "codegen/cpu/tasks.h"
#include "codegen/cpu/vectorise.h"
#include "fusion/attention.h"

/* Enough that a panel, once in the first cache, serves several tiles. */
#define FEWEST_BLOCK_ROWS 24

struct product {
	struct bz_matmul m;
	struct bz_numbering rows; /* of all batches */
	bz_kir_ref panels;	  /* in scratch memory */
};

enum {
	SCORES,
	RESULT,
	PRODUCTS
};

struct attention {
	struct bz_kir *k;
	struct product products[PRODUCTS];
	struct bz_nest middle;
	struct bz_numbering middle_rows;
	const struct bz_expr *length, *segment;
	int64_t block;
};

static void init_product(struct attention *a, struct product *p, const struct bz_expr *index)
{
	struct bz_matmul *m = &p->m;

	p->rows.count = bz_row_order(m->nest.body->group, index, a->length, p->rows.axes);
	bz_assert(p->rows.count);
	m->rows = (struct bz_numbering){ { p->rows.axes[0] }, 1 };
	m->row_count = a->segment;
	p->panels =
		bz_kir_size(a->k, bz_kir_reserve(a->k, m->vector.dtype,
						 bz_expr_mul(m->panel_count, m->panel_elements)));
}

static void init(struct attention *a, const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_body *middle = body->feeder, *first = middle->feeder;
	struct product *scores = &a->products[SCORES], *result = &a->products[RESULT];

	bz_matmul_init(&scores->m, first, target, NULL);
	a->k = scores->m.k;
	bz_nest_init_in(&a->middle, middle, target, a->k);
	bz_matmul_init(&result->m, body, target, a->k);
	a->length = scores->m.columns->extent;
	a->segment = body->group->segment;

	init_product(a, scores, first->stores.items[0].index);
	init_product(a, result, result->m.left->index);
	a->middle_rows.count = bz_row_order(middle->group, middle->stores.items[0].index, a->length,
					    a->middle_rows.axes);
	bz_vectorise_rows(&a->middle);
	bz_plan_rows(&a->middle);
	for (a->block = scores->m.tile_rows;
	     a->block < FEWEST_BLOCK_ROWS || a->block % result->m.tile_rows;)
		a->block += scores->m.tile_rows;
}

/*
 * Gives the scores and what is made of them room for the block of rows from @first_row on. Were
 * they to share it, a short row's loads would wait for the masked stores of the row before.
 */
static void hold_rows(struct attention *a, bz_kir_ref first_row)
{
	struct bz_kir *k = a->k;
	struct bz_nest *makers[] = { &a->products[SCORES].m.nest, &a->middle },
		       *readers[] = { &a->middle, &a->products[RESULT].m.nest };
	bz_kir_ref passed = bz_kir_binary(k, BZ_OP_MUL, first_row, bz_kir_size(k, a->length));

	for (size_t i = 0; i < BZ_COUNT_OF(makers); i++) {
		const struct bz_value *memory = makers[i]->body->stores.items[0].memory;
		const struct bz_expr *room =
			bz_kir_reserve(k, memory->dtype, bz_expr_scale(a->length, a->block));
		struct bz_held held = { memory,
					bz_kir_binary(k, BZ_OP_SUB, bz_kir_size(k, room), passed) };

		makers[i]->held_result = readers[i]->held_operand = held;
	}
}

/* Packs, or with @row_count multiplies that many rows, for each of the product's panels. */
static void each_panel(struct product *p, bz_kir_ref first_row, bz_kir_ref row_count)
{
	struct bz_matmul *m = &p->m;
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &p->rows, first_row);
	struct bz_kir *k = m->k;
	bz_kir_ref start = m->nest.counters[p->rows.axes[0]->number];
	bz_kir_ref panel = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, m->panel_count), 1);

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

static void map_rows(struct attention *a, bz_kir_ref first_row, bz_kir_ref row_count)
{
	bz_kir_ref row = bz_kir_loop(a->k, first_row,
				     bz_kir_binary(a->k, BZ_OP_ADD, first_row, row_count), 1);

	bz_nest_bind_number(&a->middle, &a->middle_rows, row);
	bz_nest_store_all(&a->middle, NULL);
	bz_kir_end(a->k);
}

static const struct bz_expr *count_segments(const struct attention *a)
{
	const struct bz_expr *rest;

	return bz_expr_divide(bz_numbering_extent(a->k->exprs, &a->products[RESULT].rows),
			      a->segment, &rest);
}

struct bz_schedule bz_schedule_attention(const struct bz_body *body, const struct bz_target *target)
{
	struct attention *a = bz_new(body->group->space.exprs->arena, struct attention);
	bz_kir_ref packed, segment, start, row_count, first_row;
	struct bz_grid grid = { 0 };
	struct bz_kir *k;

	init(a, body, target);
	k = a->k;
	packed = bz_kir_variable(k, bz_kir_index(k, -1));
	bz_grid_add(&grid, count_segments(a));
	bz_grid_add(&grid, bz_expr_ceil_div(a->segment, bz_expr_int(k->exprs, a->block)));
	bz_grid_begin(k, target, &grid,
		      bz_expr_mul(bz_expr_scale(a->length, a->block),
				  bz_expr_add(a->products[SCORES].m.steps,
					      a->products[RESULT].m.columns->extent)));

	segment = grid.point[0];
	start = bz_kir_with(k, BZ_OP_MUL, grid.point[1], (double)a->block);
	row_count =
		bz_kir_binary(k, BZ_OP_SUB, bz_block_end(k, start, a->block, a->segment), start);
	first_row = bz_kir_advance(k, start, segment, bz_kir_size(k, a->segment));
	hold_rows(a, first_row);

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_NE, bz_kir_get(k, packed), segment));
	bz_kir_set(k, packed, segment);
	for (int i = 0; i < PRODUCTS; i++)
		each_panel(&a->products[i], first_row, NULL);
	bz_kir_end(k);
	each_panel(&a->products[SCORES], first_row, row_count);
	map_rows(a, first_row, row_count);
	each_panel(&a->products[RESULT], first_row, row_count);
	bz_grid_end(k, &grid);
	return (struct bz_schedule){ .kernel = k };
}
