// SPDX-License-Identifier: MIT
/*
 * FlashAttention (Dao et al., 2022). A task has a tile's rows, and takes them along the keys a tile
 * at a time with an online softmax: it keeps a running row max and row sum, and rescales its sums
 * whenever the max rises. So no row of scores is ever whole, in any memory.
 *
 * This is the plain form, in float32 with no tensor cores. It also serves with its keys split.
 */
#include "compiler/codegen/cuda/schedule.h"

#include <math.h>

#include "compiler/codegen/cuda/softmax.h"
#include "compiler/codegen/cuda/tile.h"
#include "compiler/codegen/nest/arith.h"
#include "compiler/codegen/nest/mask.h"

/* A task has up to this many tiles of the result. Wider results compute the scores again. */
#define MOST_TILES 2

struct attention {
	struct bz_kir *k;
	struct bz_online_softmax *softmax;
	const struct bz_key_split *split; /* It is NULL if a task takes all keys. */
	bz_kir_ref part;
	struct bz_nest first;
	struct bz_tile scores, results[MOST_TILES];
	int tiles;
	bz_kir_ref first_row;
	bz_kir_ref probabilities; /* They are in scratch memory, as K tiles of the second A. */

	/* These variables hold each row's max so far, and this thread's part of its sum. */
	bz_kir_ref row_maxes[BZ_THREAD_TILE], row_sums[BZ_THREAD_TILE];
};

static bz_kir_ref number(struct bz_kir *k, int lanes, double value)
{
	return bz_cuda_number(k, BRAZE_FLOAT32, lanes, value);
}

/* Returns the tile of @nest's matmul for @row_count of its @rows. */
static struct bz_tile tile_at_rows(struct attention *a, struct bz_nest *nest,
				   const struct bz_numbering *rows, bz_kir_ref row_count)
{
	struct bz_tile t;

	bz_nest_bind_number(nest, rows, a->first_row);
	t = bz_tile_new(nest, rows->axes[0]);
	t.corner[BZ_ROWS] = nest->counters[rows->axes[0]->number];
	t.ends[BZ_ROWS] =
		row_count ? bz_kir_binary(a->k, BZ_OP_ADD, t.corner[BZ_ROWS], row_count) : NULL;
	return t;
}

/* Splits the task's number into the first row and column. Returns the rows left in the segment. */
static bz_kir_ref find_task(struct attention *a, const struct bz_group *group, bz_kir_ref *column)
{
	struct bz_kir *k = a->k;
	const struct bz_expr *tile = bz_expr_int(k->exprs, BZ_TILE), *rest;
	const struct bz_expr *counts[] = {
		bz_expr_ceil_div(group->columns->extent, bz_expr_scale(tile, a->tiles)),
		bz_expr_ceil_div(group->segment, tile),
		a->split ? a->split->count : bz_expr_int(k->exprs, 1),
		bz_expr_divide(a->softmax->row_count, group->segment, &rest),
	};
	bz_kir_ref point[BZ_COUNT_OF(counts)], start;

	k->tasks =
		bz_expr_mul(bz_expr_mul(counts[0], counts[1]), bz_expr_mul(counts[2], counts[3]));
	bz_unflatten(k, bz_cuda_task(k), BRAZE_UINT32, counts, BZ_COUNT_OF(counts), point);
	*column = bz_kir_with(k, BZ_OP_MUL, point[0], a->tiles * BZ_TILE);
	start = bz_kir_with(k, BZ_OP_MUL, point[1], BZ_TILE);
	a->part = point[2];
	a->first_row = bz_kir_advance(k, start, point[3], bz_kir_size(k, group->segment));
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
	a->softmax = bz_online_softmax_new(last);
	a->tiles = bz_expr_range(width).low > BZ_TILE ? MOST_TILES : 1;
	row_count = find_task(a, last->body->group, &column);

	a->scores = tile_at_rows(a, &a->first, &a->softmax->first_rows, row_count);
	for (int side = 0; side < BZ_SIDES; side++)
		a->scores.k_tiles[side] = bz_tile_reserve(&a->scores, BZ_TILE_K);
	a->probabilities = bz_tile_reserve(&a->scores, BZ_TILE);
	a->results[0] = tile_at_rows(a, last, &a->softmax->last_rows, row_count);
	for (int i = 0; i < a->tiles; i++) {
		struct bz_tile *t = &a->results[i];

		*t = a->results[0];
		t->stride = BZ_TILE;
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

/* Returns the number, among all rows, of @row of this thread's tile. */
static bz_kir_ref row_number(const struct attention *a, int row)
{
	return bz_kir_binary(a->k, BZ_OP_ADD, a->first_row,
			     bz_kir_offset(a->k, a->scores.thread_corner[BZ_ROWS], row));
}

/* Returns where the keys end, or NULL if no thread's tile crosses that. */
static bz_kir_ref ragged_end(const struct attention *a)
{
	const struct bz_expr *keys = a->softmax->keys->extent;

	return bz_cuda_even_part(keys, BZ_THREAD_TILE) < BZ_THREAD_TILE ? bz_kir_size(a->k, keys) :
									  NULL;
}

/* Logits beyond the matrix are -inf, so their probability is zero. */
static bz_kir_ref logits_of(struct attention *a, int row)
{
	struct bz_kir *k = a->k;
	bz_kir_ref inside = bz_tile_holds(&a->scores, row);
	bz_kir_ref logits = bz_kir_variable(k, number(k, BZ_THREAD_TILE, -INFINITY));

	bz_cuda_if(k, inside);
	bz_kir_set(k, logits,
		   bz_softmax_logits(a->softmax, row_number(a, row),
				     bz_tile_position(&a->scores, BZ_COLUMNS, row), ragged_end(a),
				     bz_kir_get(k, a->scores.sums[row])));
	bz_cuda_end_if(k, inside);
	return bz_kir_get(k, logits);
}

/* The threads of a row are neighbours in one warp. */
static bz_kir_ref across_row(struct attention *a, enum bz_op op, bz_kir_ref own)
{
	return bz_softmax_across(a->softmax, op, own, BZ_THREADS_PER_ROW);
}

static bz_kir_ref exp_below_max(struct attention *a, bz_kir_ref x, bz_kir_ref row_max)
{
	bz_kir_ref gap = bz_kir_binary(a->k, BZ_OP_SUB, x, row_max);

	return bz_lower_apply(a->k, a->first.target, BZ_OP_EXP, &gap);
}

static void softmax_row(struct attention *a, int row)
{
	struct bz_kir *k = a->k;
	bz_kir_ref logits = logits_of(a, row), before = bz_kir_get(k, a->row_maxes[row]), row_max,
		   decay, probabilities;

	row_max = across_row(a, BZ_OP_MAX, bz_nest_fold_lanes(&a->first, BZ_OP_MAX, logits));
	row_max = bz_nest_combine(&a->first, BZ_OP_MAX, before, row_max);
	bz_kir_set(k, a->row_maxes[row], row_max);
	row_max = bz_softmax_reference(k, row_max);
	decay = exp_below_max(a, before, row_max);
	probabilities = exp_below_max(a, logits, row_max);

	bz_kir_set(k, a->row_sums[row],
		   bz_kir_muladd(k, bz_kir_get(k, a->row_sums[row]), decay,
				 bz_nest_fold_lanes(&a->first, BZ_OP_ADD, probabilities)));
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
	bz_kir_ref inside = bz_tile_holds(&a->scores, row);

	bz_cuda_if(k, inside);
	require(k, idle,
		bz_softmax_is_masked(a->softmax, row_number(a, row),
				     bz_tile_position(&a->scores, BZ_COLUMNS, row), ragged_end(a),
				     BZ_THREAD_TILE));
	require(k, idle,
		bz_kir_unary(k, BZ_OP_NOT, bz_is_mask_value(k, bz_kir_get(k, a->row_maxes[row]))));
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

static void normalise_row(struct attention *a, int row)
{
	struct bz_kir *k = a->k;
	bz_kir_ref row_max = bz_kir_get(k, a->row_maxes[row]);
	bz_kir_ref row_sum = across_row(a, BZ_OP_ADD, bz_kir_get(k, a->row_sums[row]));

	for (struct bz_tile *t = a->results; t < a->results + a->tiles; t++)
		bz_kir_set(k, t->sums[row],
			   bz_softmax_normalise(a->softmax, row_max, row_sum,
						bz_kir_get(k, t->sums[row])));
}

static void put_row(struct attention *a, int row)
{
	struct bz_kir *k = a->k;
	bz_kir_ref row_sum = across_row(a, BZ_OP_ADD, bz_kir_get(k, a->row_sums[row]));
	bz_kir_ref inside = bz_tile_holds(a->results, row);

	bz_cuda_if(k, inside);
	for (struct bz_tile *t = a->results; t < a->results + a->tiles; t++)
		bz_key_split_put_sums(a->split, row_number(a, row), a->part,
				      bz_tile_position(t, BZ_COLUMNS, row),
				      bz_kir_get(k, t->sums[row]));
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, bz_tile_position(a->results, BZ_COLUMNS, row), 0));
	bz_key_split_put_totals(a->split, row_number(a, row), a->part,
				bz_kir_get(k, a->row_maxes[row]), row_sum);
	bz_kir_end(k);
	bz_cuda_end_if(k, inside);
}

static void schedule(struct bz_nest *nest, const struct bz_key_split *split)
{
	struct attention *a = bz_new(nest->kir->arena, struct attention);
	bz_kir_ref has_work = NULL, range[2];
	struct bz_kir *k = nest->kir;
	const struct bz_expr *keys;

	a->split = split;
	init(a, nest);
	keys = a->softmax->keys->extent;
	range[0] = bz_kir_index(k, 0);
	range[1] = bz_kir_size(k, keys);
	if (split)
		bz_key_split_range(split, a->softmax, a->part, BZ_TILE, range);
	a->scores.corner[BZ_COLUMNS] = bz_kir_loop(k, range[0], range[1], BZ_TILE);
	if (!split && bz_has_mask(nest->body->feeder) && bz_expr_range(keys).high > BZ_TILE)
		has_work = bz_cuda_any_thread(k, bz_kir_unary(k, BZ_OP_NOT, finds_nothing(a)));
	bz_cuda_if(k, has_work);
	bz_tile_clear(&a->scores);
	bz_tile_multiply_all(&a->scores);
	for (int row = 0; row < BZ_THREAD_TILE; row++)
		softmax_row(a, row);
	add_values(a);
	bz_cuda_end_if(k, has_work);
	bz_kir_end(k);

	for (int row = 0; row < BZ_THREAD_TILE; row++)
		(split ? put_row : normalise_row)(a, row);
	for (int i = 0; !split && i < a->tiles; i++)
		bz_tile_store(&a->results[i]);
}

void bz_cuda_schedule_attention(struct bz_nest *nest)
{
	schedule(nest, NULL);
}

void bz_cuda_offer_split_attention(struct bz_forms *forms)
{
	struct bz_key_split split;

	if (!bz_plan_key_split(&split, forms, forms->body->group->segment))
		return;
	bz_offer_factors(forms, forms->body->feeder->feeder);
	bz_offer_factors(forms, forms->body);
	schedule(bz_forms_begin_phase(forms, BZ_CUDA_BLOCK), &split);
	bz_key_split_finish(&split, BZ_FLOAT32_PRECISION);
}
