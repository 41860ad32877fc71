// SPDX-License-Identifier: MIT
/*
 * FlashAttention (Dao et al., 2022). A task has a tile's rows, and takes them along the keys a tile
 * at a time with an online softmax: it keeps a running row max and row sum, and rescales its sums
 * whenever the max rises. So no row of scores is ever whole, in any memory.
 *
 * The rows of all batches are numbered in order, and a segment of them shares K and V.
 */
#include "compiler/codegen/cuda/schedule.h"

#include <math.h>

#include "compiler/codegen/cuda/tile.h"
#include "compiler/codegen/nest/arith.h"
#include "compiler/codegen/nest/mask.h"
#include "compiler/fusion/attention.h"
#include "firmware-stubs/cuda/abi.h"

/* A task has up to this many tiles of the result. Wider results compute the scores again. */
#define MOST_TILES 2

struct attention {
	struct bz_kir *k;
	struct bz_nest first, middle;
	struct bz_numbering middle_rows;
	const struct bz_axis *keys; /* This is the softmax's axis. */
	struct bz_tile scores, results[MOST_TILES];
	int tiles;
	bz_kir_ref first_row;
	bz_kir_ref probabilities; /* They are in scratch memory, as K tiles of the second A. */

	/* These variables hold each row's max so far, and this thread's part of its sum. */
	bz_kir_ref row_maxes[BZ_THREAD_TILE], row_sums[BZ_THREAD_TILE];
};

static bz_kir_ref number(struct bz_kir *k, int lanes, double value)
{
	return bz_kir_literal(k, (struct bz_kir_type){ BRAZE_FLOAT32, lanes },
			      (union bz_scalar){ .real = value });
}

/* Returns the tile of @nest's matmul for @row_count of the rows that @index numbers. */
static struct bz_tile tile_at_rows(struct attention *a, struct bz_nest *nest,
				   const struct bz_expr *index, bz_kir_ref row_count)
{
	struct bz_numbering rows = { 0 };
	struct bz_tile t;

	rows.count = bz_row_order(nest->body->group, index, a->keys->extent, rows.axes);
	bz_assert(rows.count);
	bz_nest_bind_number(nest, &rows, a->first_row);
	t = bz_tile_new(nest, rows.axes[0]);
	t.corner[BZ_ROWS] = nest->counters[rows.axes[0]->number];
	t.ends[BZ_ROWS] =
		row_count ? bz_kir_binary(a->k, BZ_OP_ADD, t.corner[BZ_ROWS], row_count) : NULL;
	return t;
}

/* Splits the task's number into the first row and column. Returns the rows left in the segment. */
static bz_kir_ref find_task(struct attention *a, const struct bz_group *group, bz_kir_ref *column)
{
	struct bz_kir *k = a->k;
	struct bz_numbering rows =
		bz_number_axes(&group->space.outer, ~bz_axis_bit(group->columns));
	const struct bz_expr *tile = bz_expr_int(k->exprs, BZ_TILE), *rest;
	const struct bz_expr *counts[] = {
		bz_expr_ceil_div(group->columns->extent, bz_expr_scale(tile, a->tiles)),
		bz_expr_ceil_div(group->segment, tile),
		bz_expr_divide(bz_numbering_extent(k->exprs, &rows), group->segment, &rest),
	};
	bz_kir_ref point[BZ_COUNT_OF(counts)], start;

	k->tasks = bz_expr_mul(bz_expr_mul(counts[0], counts[1]), counts[2]);
	bz_unflatten(k, bz_cuda_task(k), BRAZE_UINT32, counts, BZ_COUNT_OF(counts), point);
	*column = bz_kir_with(k, BZ_OP_MUL, point[0], a->tiles * BZ_TILE);
	start = bz_kir_with(k, BZ_OP_MUL, point[1], BZ_TILE);
	a->first_row = bz_kir_advance(k, start, point[2], bz_kir_size(k, group->segment));
	bz_expr_divide(group->segment, tile, &rest);
	return bz_expr_is(rest, 0) ?
		       NULL :
		       bz_kir_binary(k, BZ_OP_SUB, bz_kir_size(k, group->segment), start);
}

static void init(struct attention *a, struct bz_nest *last)
{
	const struct bz_body *middle = last->body->feeder;
	const struct bz_expr *width = last->body->group->columns->extent;
	struct bz_kir *k = a->k = last->kir;
	bz_kir_ref row_count, column;

	bz_nest_init_in(&a->first, middle->feeder, last->target, k);
	bz_nest_init_in(&a->middle, middle, last->target, k);
	a->keys = middle->row_max->loop->axes.items[0];
	a->middle.lanes[a->keys->number] = BZ_THREAD_TILE;
	a->middle_rows.count = bz_row_order(middle->group, middle->stores.items[0].index,
					    a->keys->extent, a->middle_rows.axes);
	a->tiles = bz_expr_range(width).low > BZ_TILE ? MOST_TILES : 1;
	row_count = find_task(a, last->body->group, &column);

	a->scores = tile_at_rows(a, &a->first, middle->feeder->stores.items[0].index, row_count);
	for (int side = 0; side < BZ_SIDES; side++)
		a->scores.k_tiles[side] = bz_tile_reserve(&a->scores, BZ_TILE_K);
	a->probabilities = bz_tile_reserve(&a->scores, BZ_TILE);
	a->results[0] = tile_at_rows(a, last, last->body->matmul->operands[0]->index, row_count);
	for (int i = 0; i < a->tiles; i++) {
		struct bz_tile *t = &a->results[i];

		*t = a->results[0];
		t->corner[BZ_COLUMNS] = bz_kir_offset(k, column, (int64_t)i * BZ_TILE);
		t->ends[BZ_COLUMNS] = bz_kir_size(k, width);
		t->k_tiles[BZ_COLUMNS] = a->scores.k_tiles[BZ_COLUMNS];
		bz_tile_clear(t);
	}
	for (int row = 0; row < BZ_THREAD_TILE; row++) {
		a->row_maxes[row] = bz_kir_variable(k, number(k, 1, -INFINITY));
		a->row_sums[row] = bz_kir_variable(k, number(k, 1, 0));
	}
}

/* Binds the softmax's axes to @row of this thread's tile of the scores. */
static struct bz_scope bind_middle(struct attention *a, int row)
{
	struct bz_kir *k = a->k;
	bz_kir_ref own = bz_kir_offset(k, a->scores.thread_corner[BZ_ROWS], row);
	struct bz_scope outside = bz_nest_bind_number(
		&a->middle, &a->middle_rows, bz_kir_binary(k, BZ_OP_ADD, a->first_row, own));

	bz_nest_bind_masked(&a->middle, a->keys, bz_tile_position(&a->scores, BZ_COLUMNS, row));
	return outside;
}

/* Logits beyond the matrix are -inf, so their probability is zero. */
static bz_kir_ref logits_of(struct attention *a, int row)
{
	const struct bz_store *score = a->first.body->stores.items;
	struct bz_nest *middle = &a->middle;
	struct bz_kir *k = a->k;
	bz_kir_ref inside = bz_tile_holds(&a->scores, row),
		   lowest = number(k, BZ_THREAD_TILE, -INFINITY);
	bz_kir_ref logits = bz_kir_variable(k, lowest), x;
	struct bz_scope outside;

	bz_cuda_if(k, inside);
	outside = bz_tile_bind(&a->scores, row);
	x = bz_nest_value(&a->first, score->value);
	a->first.scope = outside;

	outside = bind_middle(a, row);
	bz_vec_each(f, &middle->body->formulas)
		if ((*f)->memory == score->memory)
			middle->scope.values[(*f)->id] = x;
	x = bz_kir_splat(k, bz_nest_value(middle, middle->body->row_max->operands[0]),
			 BZ_THREAD_TILE);
	bz_kir_set(k, logits,
		   middle->scope.mask ? bz_kir_select(k, middle->scope.mask, x, lowest) : x);
	middle->scope = outside;
	bz_cuda_end_if(k, inside);
	return bz_kir_get(k, logits);
}

/* The threads of a row are neighbours in one warp. */
static bz_kir_ref across_row(struct attention *a, enum bz_op op, bz_kir_ref own)
{
	for (int distance = 1; distance < BZ_THREADS_PER_ROW; distance *= 2)
		own = bz_nest_combine(&a->middle, op, own,
				      bz_cuda_shuffle_xor(a->k, own, distance));
	return own;
}

static bz_kir_ref exp_below_max(struct attention *a, bz_kir_ref x, bz_kir_ref row_max)
{
	bz_kir_ref gap = bz_kir_binary(a->k, BZ_OP_SUB, x, row_max);

	return bz_lower_apply(a->k, a->middle.target, BZ_OP_EXP, &gap);
}

static void softmax_row(struct attention *a, int row)
{
	struct bz_kir *k = a->k;
	bz_kir_ref logits = logits_of(a, row), before = bz_kir_get(k, a->row_maxes[row]), row_max,
		   decay, probabilities;

	row_max = across_row(a, BZ_OP_MAX, bz_nest_fold_lanes(&a->middle, BZ_OP_MAX, logits));
	row_max = bz_nest_combine(&a->middle, BZ_OP_MAX, before, row_max);
	bz_kir_set(k, a->row_maxes[row], row_max);
	/* A row that is all -inf so far may yet have an unmasked position. */
	row_max = bz_kir_select(k, bz_kir_with(k, BZ_OP_EQ, row_max, -INFINITY), number(k, 1, 0),
				row_max);
	decay = exp_below_max(a, before, row_max);
	probabilities = exp_below_max(a, logits, row_max);

	bz_kir_set(k, a->row_sums[row],
		   bz_kir_muladd(k, bz_kir_get(k, a->row_sums[row]), decay,
				 bz_nest_fold_lanes(&a->middle, BZ_OP_ADD, probabilities)));
	for (struct bz_tile *t = a->results; t < a->results + a->tiles; t++)
		bz_kir_set(k, t->sums[row],
			   bz_kir_binary(k, BZ_OP_MUL, bz_kir_get(k, t->sums[row]), decay));
	bz_lower_store(
		k,
		(struct bz_place){
			BZ_KIR_SCRATCH, BZ_THREAD_TILE,
			.offset = bz_kir_advance(
				k,
				bz_kir_binary(
					k, BZ_OP_ADD, a->probabilities,
					bz_kir_offset(k, a->scores.thread_corner[BZ_ROWS], row)),
				a->scores.thread_corner[BZ_COLUMNS],
				bz_kir_index(k, BZ_TILE_PITCH)),
			.stride = bz_kir_index(k, BZ_TILE_PITCH) },
		probabilities);
}

static void add_values(struct attention *a)
{
	struct bz_kir *k = a->k;

	for (struct bz_tile *t = a->results; t < a->results + a->tiles; t++) {
		bz_kir_ref step =
			bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, BZ_TILE), BZ_TILE_K);

		t->k_tiles[BZ_ROWS] =
			bz_kir_advance(k, a->probabilities, step, bz_kir_index(k, BZ_TILE_PITCH));
		bz_tile_stage(t, BZ_COLUMNS,
			      bz_kir_binary(k, BZ_OP_ADD, a->scores.corner[BZ_COLUMNS], step));
		bz_tile_multiply(t);
		bz_kir_end(k);
	}
}

static void require(struct bz_kir *k, bz_kir_ref idle, bz_kir_ref condition)
{
	bz_kir_set(k, idle, bz_kir_binary(k, BZ_OP_AND, bz_kir_get(k, idle), condition));
}

static void require_moderate(struct bz_kir *k, bz_kir_ref element, bz_kir_ref place, void *idle)
{
	(void)place;
	require(k, idle, bz_kir_unary(k, BZ_OP_NOT, bz_is_immoderate(k, element)));
}

static void require_masked(struct attention *a, int row, bz_kir_ref idle)
{
	struct bz_kir *k = a->k;
	bz_kir_ref inside = bz_tile_holds(&a->scores, row), masked;
	struct bz_scope outside;

	bz_cuda_if(k, inside);
	outside = bind_middle(a, row);
	masked = bz_kir_splat(k, bz_is_masked(&a->middle), BZ_THREAD_TILE);
	if (a->middle.scope.mask)
		masked = bz_kir_binary(k, BZ_OP_OR, masked,
				       bz_kir_unary(k, BZ_OP_NOT, a->middle.scope.mask));
	require(k, idle, bz_nest_fold_lanes(&a->middle, BZ_OP_AND, masked));
	require(k, idle,
		bz_kir_unary(k, BZ_OP_NOT, bz_is_mask_value(k, bz_kir_get(k, a->row_maxes[row]))));
	a->middle.scope = outside;
	bz_cuda_end_if(k, inside);
}

/* Whether the current tile of scores would add nothing, as far as this thread can tell. */
static bz_kir_ref finds_nothing(struct attention *a)
{
	struct bz_kir *k = a->k;
	bz_kir_ref idle =
		bz_kir_variable(k, bz_kir_literal(k, (struct bz_kir_type){ BRAZE_BOOL, 1 },
						  (union bz_scalar){ .natural = 1 }));
	bz_kir_ref first = a->scores.corner[BZ_COLUMNS], step;

	for (int row = 0; row < BZ_THREAD_TILE; row++)
		require_masked(a, row, idle);
	bz_kir_if(k, bz_kir_get(k, idle));
	step = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, a->scores.steps), BZ_TILE_K);
	for (int side = 0; side < BZ_SIDES; side++)
		bz_tile_read(&a->scores, side, step, require_moderate, idle);
	bz_kir_end(k);
	step = bz_kir_loop(k, first, bz_kir_offset(k, first, BZ_TILE), BZ_TILE_K);
	for (int i = 0; i < a->tiles; i++)
		bz_tile_read(&a->results[i], BZ_COLUMNS, step, require_moderate, idle);
	bz_kir_end(k);
	bz_kir_end(k);
	return bz_kir_get(k, idle);
}

/*
 * Returns whether any thread of the block is not @idle. They vote in a K tile that is still free.
 */
static bz_kir_ref any_has_work(struct attention *a, bz_kir_ref idle)
{
	struct bz_kir *k = a->k;
	bz_kir_ref box = a->scores.k_tiles[BZ_ROWS], votes, warp;

	votes = bz_kir_select(k, idle, number(k, 1, 0), number(k, 1, 1));
	for (int distance = 1; distance < BZ_CUDA_WARP; distance *= 2)
		votes = bz_kir_binary(k, BZ_OP_ADD, votes, bz_cuda_shuffle_xor(k, votes, distance));
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, bz_cuda_digit(k, 1, BZ_CUDA_WARP), 0));
	bz_kir_store(k, BZ_KIR_SCRATCH,
		     bz_kir_binary(k, BZ_OP_ADD, box, bz_cuda_digit(k, BZ_CUDA_WARP, 0)), NULL,
		     votes);
	bz_kir_end(k);
	bz_kir_barrier(k);
	warp = bz_kir_load(k, BZ_KIR_SCRATCH,
			   (struct bz_kir_type){ BRAZE_FLOAT32, BZ_CUDA_BLOCK / BZ_CUDA_WARP }, box,
			   NULL);
	bz_kir_barrier(k);
	return bz_kir_with(k, BZ_OP_NE, bz_nest_fold_lanes(&a->middle, BZ_OP_ADD, warp), 0);
}

/*
 * The softmax's own formula gives the probability of the row max when the row sum is one. That is
 * normally one. For a row with no finite max it is NaN, or the zero that the model substitutes.
 */
static void normalise_row(struct attention *a, int row)
{
	const struct bz_body *body = a->middle.body;
	struct bz_scope outside = bz_nest_bind(&a->middle, NULL, NULL);
	struct bz_kir *k = a->k;
	bz_kir_ref *values = a->middle.scope.values, share, nothing;

	a->middle.scope.bound = ~(bz_axes)0;
	values[body->row_max->id] = values[body->row_max->operands[0]->id] =
		bz_kir_get(k, a->row_maxes[row]);
	values[body->row_sum->id] = number(k, 1, 1);
	share = bz_nest_value(&a->middle, body->stores.items[0].value);
	a->middle.scope = outside;

	nothing = bz_kir_binary(k, BZ_OP_OR, bz_kir_with(k, BZ_OP_EQ, share, 0),
				bz_kir_with(k, BZ_OP_EQ, bz_kir_size(k, a->keys->extent), 0));
	share = bz_kir_binary(k, BZ_OP_DIV, share,
			      across_row(a, BZ_OP_ADD, bz_kir_get(k, a->row_sums[row])));
	for (struct bz_tile *t = a->results; t < a->results + a->tiles; t++)
		bz_kir_set(k, t->sums[row],
			   bz_kir_select(k, nothing, number(k, 1, 0),
					 bz_kir_binary(k, BZ_OP_MUL, bz_kir_get(k, t->sums[row]),
						       share)));
}

void bz_cuda_schedule_attention(struct bz_nest *nest)
{
	struct attention *a = bz_new(nest->kir->arena, struct attention);
	struct bz_kir *k = nest->kir;
	bz_kir_ref has_work = NULL;

	init(a, nest);
	a->scores.corner[BZ_COLUMNS] =
		bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, a->keys->extent), BZ_TILE);
	if (bz_has_mask(a->middle.body) && bz_expr_range(a->keys->extent).high > BZ_TILE)
		has_work = any_has_work(a, finds_nothing(a));
	bz_cuda_if(k, has_work);
	bz_tile_clear(&a->scores);
	bz_tile_multiply_all(&a->scores);
	for (int row = 0; row < BZ_THREAD_TILE; row++)
		softmax_row(a, row);
	add_values(a);
	bz_cuda_end_if(k, has_work);
	bz_kir_end(k);

	for (int row = 0; row < BZ_THREAD_TILE; row++)
		normalise_row(a, row);
	for (int i = 0; i < a->tiles; i++)
		bz_tile_store(&a->results[i]);
}
