// SPDX-License-Identifier: MIT
/*
 * FlashAttention-2 (Dao, 2023) on tensor cores, for float16 and bfloat16. A warp keeps 16 rows of Q
 * in registers while tiles of K and V pass through shared memory. Its scores never leave their
 * registers: once rounded, they are the fragments of the second matmul's A.
 *
 * For decoding, a block is one warp, with the rows of all query heads that share a KV head, and a
 * part of the keys.
 */
#include "compiler/codegen/cuda/schedule.h"

#include <math.h>

#include "compiler/codegen/cuda/shared_tile.h"
#include "compiler/codegen/cuda/softmax.h"
#include "compiler/codegen/nest/mask.h"

#define MOST_FEATURES 128
#define MOST_KEYS 64

/* The instructions for 16-bit floats take so many steps of K. */
#define STEP 16

/* This many lanes share a row of the sums, and each has two rows. */
#define QUAD 4
#define HALVES 2

/* A part of the keys begins on a multiple of this, where a chunk of 16 bytes can begin. */
#define KEY_MULTIPLE 8

/* These are the largest 16-bit floats that are moderate, as nest/mask.h means it. */
#define MODERATE_FLOAT16 0x7bff
#define MODERATE_BFLOAT16 0x4780
#define BOTH_HALVES(bits) ((bits) * 65537.0)

struct shape {
	int warps, keys, stages;
};

static const struct shape for_prompts = { 4, MOST_KEYS, 2 }, for_decoding = { 1, 32, 3 };

struct flash {
	struct bz_kir *k;
	const struct bz_mma_instruction *mma;
	const struct shape *shape;
	const struct bz_key_split *split; /* It is NULL for a prompt. */
	struct bz_online_softmax *softmax;
	int features, width; /* of the keys and of the values, padded to whole steps */

	bz_kir_ref first_row, row_end, part;
	bz_kir_ref range[2];   /* of the block's keys */
	bz_kir_ref ragged_end; /* It is their end, or NULL if no tile crosses that. */
	bz_kir_ref warp_row;   /* in the block */
	bz_kir_ref rows[HALVES];
	struct bz_shared_tile keys, values;
	bz_kir_ref queries[MOST_FEATURES / STEP];

	/* These are variables. The last gets a half's top bit if an element there is immoderate. */
	bz_kir_ref row_maxes[HALVES], row_sums[HALVES], sums[MOST_FEATURES / BZ_MMA_N];
	bz_kir_ref excess;
};

static bz_kir_ref number(struct bz_kir *k, int lanes, double value)
{
	return bz_cuda_number(k, BRAZE_FLOAT32, lanes, value);
}

static bz_kir_ref first_key(const struct flash *f, bz_kir_ref step)
{
	return bz_kir_advance(f->k, f->range[0], step, bz_kir_index(f->k, f->shape->keys));
}

/* Returns the first of this lane's two keys in @fragment of the scores. */
static bz_kir_ref own_key(const struct flash *f, bz_kir_ref step, int64_t fragment)
{
	return bz_kir_offset(
		f->k, bz_kir_binary(f->k, BZ_OP_ADD, first_key(f, step), bz_mma_column(f->k)),
		fragment * BZ_MMA_N);
}

static void fill(void *context, bz_kir_ref step, bz_kir_ref stage)
{
	const struct flash *f = context;

	bz_shared_tile_fill(&f->keys, stage, first_key(f, step), bz_kir_index(f->k, 0));
	bz_shared_tile_fill(&f->values, stage, bz_kir_index(f->k, 0), first_key(f, step));
}

/* Adds @a times the 16 steps of @tile from @depth on to the @count fragments in @sums. */
static void multiply(const struct flash *f, bz_kir_ref a, const struct bz_shared_tile *tile,
		     bz_kir_ref stage, int depth, bz_kir_ref *sums, int count)
{
	for (int64_t j = 0; j < count; j += 2) {
		bz_kir_ref b = bz_shared_tile_fragments(tile, stage,
							bz_kir_index(f->k, j * BZ_MMA_N), depth);

		for (int half = 0; half < 2; half++)
			sums[j + half] = bz_mma(f->k, f->mma, a, b, half, sums[j + half]);
	}
}

/* The difference comes first, since a mask of float32's lowest number would overflow if scaled. */
static bz_kir_ref exp_below(struct bz_kir *k, bz_kir_ref x, bz_kir_ref reference)
{
	x = bz_kir_with(k, BZ_OP_MUL, bz_kir_binary(k, BZ_OP_SUB, x, reference), M_LOG2E);
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_EXP2, x->type, .operands = { x } });
}

static bz_kir_ref fold_pairs(const struct flash *f, enum bz_op op, const bz_kir_ref *pairs)
{
	bz_kir_ref all = pairs[0];

	for (int j = 1; j < f->shape->keys / BZ_MMA_N; j++)
		all = bz_nest_combine(&f->softmax->middle, op, all, pairs[j]);
	return bz_nest_fold_lanes(&f->softmax->middle, op, all);
}

/* Stores the probabilities of one of the lane's rows in @pairs, and returns its sums' decay. */
static bz_kir_ref softmax_row(const struct flash *f, int half, bz_kir_ref step,
			      const bz_kir_ref *scores, bz_kir_ref *pairs)
{
	int count = f->shape->keys / BZ_MMA_N;
	struct bz_kir *k = f->k;
	bz_kir_ref before = bz_kir_get(k, f->row_maxes[half]), row_max, decay;

	for (int j = 0; j < count; j++)
		pairs[j] = bz_softmax_logits(f->softmax, f->rows[half], own_key(f, step, j),
					     f->ragged_end, bz_mma_pair(k, scores[j], half));
	row_max = bz_softmax_across(f->softmax, BZ_OP_MAX, fold_pairs(f, BZ_OP_MAX, pairs), QUAD);
	row_max = bz_nest_combine(&f->softmax->middle, BZ_OP_MAX, before, row_max);
	bz_kir_set(k, f->row_maxes[half], row_max);
	row_max = bz_softmax_reference(k, row_max);
	decay = exp_below(k, before, row_max);
	for (int j = 0; j < count; j++)
		pairs[j] = exp_below(k, pairs[j], row_max);
	bz_kir_set(k, f->row_sums[half],
		   bz_kir_muladd(k, bz_kir_get(k, f->row_sums[half]), decay,
				 fold_pairs(f, BZ_OP_ADD, pairs)));
	return decay;
}

/* Returns a fragment of C, from what its two rows have. Those may be scalars. */
static bz_kir_ref join_rows(struct bz_kir *k, const bz_kir_ref rows[HALVES])
{
	return bz_kir_shuffle(k, bz_kir_splat(k, rows[0], 2), bz_kir_splat(k, rows[1], 2),
			      (int[]){ 0, 1, 2, 3 }, 4);
}

static bz_kir_ref round_pair(const struct flash *f, bz_kir_ref pair)
{
	return bz_kir_add(f->k,
			  (struct bz_kir_value){ BZ_KIR_PAIR,
						 { BRAZE_UINT32, 1 },
						 .number = f->mma->a,
						 .operands = { bz_kir_extract(f->k, pair, 0),
							       bz_kir_extract(f->k, pair, 1) } });
}

static void attend(const struct flash *f, bz_kir_ref step, bz_kir_ref stage)
{
	bz_kir_ref scores[MOST_KEYS / BZ_MMA_N], pairs[HALVES][MOST_KEYS / BZ_MMA_N],
		decays[HALVES];
	bz_kir_ref sums[BZ_COUNT_OF(f->sums)], decay;
	int count = f->width / BZ_MMA_N;
	struct bz_kir *k = f->k;

	for (size_t j = 0; j < BZ_COUNT_OF(scores); j++)
		scores[j] = number(k, 4, 0);
	for (int depth = 0; depth < f->features; depth += STEP)
		multiply(f, f->queries[depth / STEP], &f->keys, stage, depth, scores,
			 f->shape->keys / BZ_MMA_N);
	for (int half = 0; half < HALVES; half++)
		decays[half] = softmax_row(f, half, step, scores, pairs[half]);
	decay = join_rows(k, decays);
	for (int j = 0; j < count; j++)
		sums[j] = bz_kir_binary(k, BZ_OP_MUL, bz_kir_get(k, f->sums[j]), decay);
	/* Two neighbouring fragments of C hold what one of A does, in the same lanes. */
	for (int depth = 0; depth < f->shape->keys; depth += STEP) {
		bz_kir_ref a = bz_cuda_number(k, BRAZE_UINT32, 4, 0);

		for (int i = 0; i < 4; i++)
			a = bz_kir_insert(k, a, i,
					  round_pair(f, pairs[i % 2][depth / BZ_MMA_N + i / 2]));
		multiply(f, a, &f->values, stage, depth, sums, count);
	}
	for (int j = 0; j < count; j++)
		bz_kir_set(k, f->sums[j], sums[j]);
}

/* Each half of a word carries into its top bit if its magnitude is above the limit. */
static void note_excess(bz_kir_ref words, void *context)
{
	const struct flash *f = context;
	int limit = f->mma->a == BRAZE_FLOAT16 ? MODERATE_FLOAT16 : MODERATE_BFLOAT16;
	struct bz_kir *k = f->k;

	words = bz_kir_with(k, BZ_OP_AND, words, BOTH_HALVES(INT16_MAX));
	words = bz_kir_with(k, BZ_OP_ADD, words, BOTH_HALVES(INT16_MAX - limit));
	bz_kir_set(k, f->excess,
		   bz_kir_binary(k, BZ_OP_OR, bz_kir_get(k, f->excess),
				 bz_nest_fold_lanes(&f->softmax->middle, BZ_OP_OR, words)));
}

/* Whether this lane's positions in the fragments [@first, @end) are all masked. */
static bz_kir_ref are_masked(const struct flash *f, bz_kir_ref step, int first, int end)
{
	bz_kir_ref all = NULL;

	for (int j = first; j < end; j++)
		for (int half = 0; half < HALVES; half++)
			all = bz_kir_and(f->k,
					 bz_softmax_is_masked(f->softmax, f->rows[half],
							      own_key(f, step, j), f->ragged_end,
							      2),
					 all);
	return all;
}

/* Most tiles that count are found out by their first fragment. */
static bz_kir_ref has_work(struct flash *f, bz_kir_ref step, bz_kir_ref stage)
{
	struct bz_kir *k = f->k;
	bz_kir_ref may_idle = are_masked(f, step, 0, 1), of_queries = f->excess, idle;
	bz_kir_ref busy = bz_kir_variable(k, bz_cuda_number(k, BRAZE_BOOL, 1, true));

	for (int half = 0; half < HALVES; half++)
		may_idle = bz_kir_and(
			k,
			bz_kir_unary(k, BZ_OP_NOT,
				     bz_is_mask_value(k, bz_kir_get(k, f->row_maxes[half]))),
			may_idle);
	bz_kir_if(k, may_idle);
	f->excess = bz_kir_variable(k, bz_kir_get(k, of_queries));
	bz_shared_tile_scan(&f->keys, stage, note_excess, f);
	bz_shared_tile_scan(&f->values, stage, note_excess, f);
	idle = bz_kir_with(k, BZ_OP_AND, bz_kir_get(k, f->excess), BOTH_HALVES(INT16_MAX + 1));
	idle = bz_kir_and(k, bz_kir_with(k, BZ_OP_EQ, idle, 0),
			  are_masked(f, step, 1, f->shape->keys / BZ_MMA_N));
	bz_kir_set(k, busy, bz_kir_unary(k, BZ_OP_NOT, idle));
	f->excess = of_queries;
	bz_kir_end(k);
	return bz_cuda_any_thread(k, bz_kir_get(k, busy));
}

static void use(void *context, bz_kir_ref step, bz_kir_ref stage)
{
	struct flash *f = context;
	bz_kir_ref counts = f->excess ? has_work(f, step, stage) : NULL;

	bz_cuda_if(f->k, counts);
	attend(f, step, stage);
	bz_cuda_end_if(f->k, counts);
}

/* A row beyond the segment has a query of zeros and the last row's mask, and is not stored. */
static void find_task(struct flash *f, const struct bz_expr *segment)
{
	int rows = f->shape->warps * BZ_MMA_M;
	const struct bz_expr *keys = f->softmax->keys->extent, *rest;
	struct bz_kir *k = f->k;
	const struct bz_expr *counts[] = {
		f->split ? f->split->count : bz_expr_ceil_div(segment, bz_expr_int(k->exprs, rows)),
		bz_expr_divide(f->softmax->row_count, segment, &rest),
	};
	bz_kir_ref point[2], own;

	k->tasks = bz_expr_mul(counts[0], counts[1]);
	bz_unflatten(k, bz_cuda_task(k), BRAZE_UINT32, counts, BZ_COUNT_OF(counts), point);
	f->first_row = bz_kir_binary(k, BZ_OP_MUL, point[1], bz_kir_size(k, segment));
	f->row_end = bz_kir_binary(k, BZ_OP_ADD, f->first_row, bz_kir_size(k, segment));
	f->part = point[0];
	f->range[0] = bz_kir_index(k, 0);
	f->range[1] = bz_kir_size(k, keys);
	if (f->split)
		bz_key_split_range(f->split, f->softmax, f->part, KEY_MULTIPLE, f->range);
	else
		f->first_row = bz_kir_advance(k, f->first_row, point[0], bz_kir_index(k, rows));
	if (f->split || bz_cuda_even_part(keys, f->shape->keys) < f->shape->keys)
		f->ragged_end = f->range[1];
	f->warp_row = bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, BZ_CUDA_WARP, 0), BZ_MMA_M);
	own = bz_kir_binary(k, BZ_OP_ADD, bz_kir_binary(k, BZ_OP_ADD, f->first_row, f->warp_row),
			    bz_mma_row(k));
	for (int half = 0; half < HALVES; half++)
		f->rows[half] = bz_kir_min(k, bz_kir_offset(k, own, half * BZ_MMA_M / 2),
					   bz_kir_offset(k, f->row_end, -1));
}

static struct bz_factor factor_of(const struct flash *f, bool first, enum bz_side side)
{
	struct bz_factor factor =
		bz_softmax_factor(f->softmax, first, side, f->first_row, f->row_end);

	if (side == BZ_COLUMNS)
		factor.ends[first ? BZ_ACROSS : BZ_ALONG_K] = f->range[1];
	return factor;
}

/* The barrier that the pipeline begins with lets the keys have the queries' memory afterwards. */
static void load_queries(struct flash *f)
{
	struct bz_kir *k = f->k;
	bz_kir_ref zero = bz_kir_index(k, 0);
	struct bz_factor factor = factor_of(f, true, BZ_ROWS);
	struct bz_shared_tile tile =
		bz_shared_tile_new(factor, f->shape->warps * BZ_MMA_M, f->features, 1);

	bz_shared_tile_fill(&tile, zero, f->first_row, zero);
	bz_commit_copies(k);
	bz_await_copies(k, 0);
	for (int depth = 0; depth < f->features; depth += STEP) {
		f->queries[depth / STEP] =
			bz_shared_tile_fragments(&tile, zero, f->warp_row, depth);
		if (f->excess)
			note_excess(f->queries[depth / STEP], f);
	}
	k->scratch_bytes = bz_expr_int(k->exprs, 0);
}

static bz_kir_ref row_sum(const struct flash *f, int half)
{
	return bz_softmax_across(f->softmax, BZ_OP_ADD, bz_kir_get(f->k, f->row_sums[half]), QUAD);
}

static void store_results(const struct flash *f)
{
	struct bz_factor a = factor_of(f, false, BZ_ROWS);
	struct bz_kir *k = f->k;
	struct bz_result_tile tile = { &a, f->shape->warps * BZ_MMA_M, f->width, f->first_row,
				       bz_kir_index(k, 0) };
	bz_kir_ref row_maxes[HALVES], row_sums[HALVES], results[HALVES];

	for (int half = 0; half < HALVES; half++) {
		row_maxes[half] = bz_kir_get(k, f->row_maxes[half]);
		row_sums[half] = row_sum(f, half);
	}
	for (int64_t j = 0; j < f->width / BZ_MMA_N; j++) {
		for (int half = 0; half < HALVES; half++)
			results[half] = bz_softmax_normalise(
				f->softmax, row_maxes[half], row_sums[half],
				bz_mma_pair(k, bz_kir_get(k, f->sums[j]), half));
		bz_result_tile_put(&tile, f->warp_row, bz_kir_index(k, j * BZ_MMA_N),
				   join_rows(k, results));
	}
	bz_result_tile_store(&tile);
}

static void put_part(const struct flash *f, int half)
{
	struct bz_kir *k = f->k;
	bz_kir_ref total = row_sum(f, half), column = bz_mma_column(k);
	bz_kir_ref row = bz_kir_binary(k, BZ_OP_ADD, f->first_row,
				       bz_kir_offset(k, bz_mma_row(k), half * BZ_MMA_M / 2));

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, row, f->row_end));
	for (int64_t j = 0; j < f->width / BZ_MMA_N; j++)
		bz_key_split_put_sums(f->split, row, f->part,
				      bz_kir_offset(k, column, j * BZ_MMA_N),
				      bz_mma_pair(k, bz_kir_get(k, f->sums[j]), half));
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, column, 0));
	bz_key_split_put_totals(f->split, row, f->part, bz_kir_get(k, f->row_maxes[half]), total);
	bz_kir_end(k);
	bz_kir_end(k);
}

static void schedule(struct bz_forms *forms, struct flash f, const struct bz_expr *segment)
{
	const struct shape *shape = f.shape;
	struct bz_kir *k;
	bz_kir_ref steps;

	f.softmax = bz_online_softmax_new(bz_forms_begin_phase(forms, shape->warps * BZ_CUDA_WARP));
	k = f.k = f.softmax->k;
	find_task(&f, segment);
	if (!f.split && bz_has_mask(forms->body->feeder) &&
	    bz_expr_range(f.softmax->keys->extent).high > shape->keys)
		f.excess = bz_kir_variable(k, bz_cuda_number(k, BRAZE_UINT32, 1, 0));
	load_queries(&f);
	f.keys = bz_shared_tile_new(factor_of(&f, true, BZ_COLUMNS), shape->keys, f.features,
				    shape->stages);
	f.values = bz_shared_tile_new(factor_of(&f, false, BZ_COLUMNS), f.width, shape->keys,
				      shape->stages);
	for (int half = 0; half < HALVES; half++) {
		f.row_maxes[half] = bz_kir_variable(k, number(k, 1, -INFINITY));
		f.row_sums[half] = bz_kir_variable(k, number(k, 1, 0));
	}
	for (int j = 0; j < f.width / BZ_MMA_N; j++)
		f.sums[j] = bz_kir_variable(k, number(k, 4, 0));
	steps = bz_kir_offset(k, bz_kir_binary(k, BZ_OP_SUB, f.range[1], f.range[0]),
			      shape->keys - 1);
	bz_run_pipeline_steps(k, &(struct bz_pipeline){ shape->stages, fill, use, &f },
			      bz_kir_with(k, BZ_OP_DIV, steps, shape->keys));
	for (int half = 0; f.split && half < HALVES; half++)
		put_part(&f, half);
	if (!f.split)
		store_results(&f);
}

/* Returns how many of @nest's @rows, in their order, share B. */
static const struct bz_expr *rows_sharing_b(const struct bz_nest *nest, struct bz_numbering rows)
{
	size_t count = 0;

	while (count < rows.count &&
	       !(nest->body->matmul->operands[BZ_COLUMNS]->axes & bz_axis_bit(rows.axes[count])))
		count++;
	rows.count = count;
	return bz_numbering_extent(nest->kir->exprs, &rows);
}

/* The query heads that share a KV head make a longer segment than fusion has found. */
static const struct bz_expr *longest_segment(const struct bz_forms *forms)
{
	const struct bz_online_softmax *s;
	const struct bz_expr *segment;
	struct bz_nest nest;

	bz_nest_init(&nest, forms->body, forms->target);
	s = bz_online_softmax_new(&nest);
	segment = rows_sharing_b(&s->first, s->first_rows);
	return segment == rows_sharing_b(&s->last, s->last_rows) ? segment :
								   forms->body->group->segment;
}

/* Returns @extent in whole steps, or zero unless it is fixed and small enough for registers. */
static int padded(const struct bz_expr *extent)
{
	int64_t size;

	return bz_expr_constant(extent, &size) && size <= MOST_FEATURES ?
		       (int)bz_round_up(size, STEP) :
		       0;
}

/* Rounding the probabilities costs no precision that a 16-bit result would keep. */
bool bz_cuda_offer_flash(struct bz_forms *forms)
{
	const struct bz_body *last = forms->body, *first = last->feeder->feeder;
	enum braze_dtype dtype = bz_factor_type(last, BZ_COLUMNS);
	struct flash f = {
		.mma = bz_find_mma(bz_factor_type(first, BZ_ROWS),
				   bz_factor_type(first, BZ_COLUMNS)),
		.features = padded(first->matmul->loop->axes.items[0]->extent),
		.width = padded(last->group->columns->extent),
	};
	const struct bz_expr *segment;
	struct bz_key_split split;

	if (!f.mma || f.mma->a != dtype || !f.features || !f.width || !bz_stores_floats(last, true))
		return false;
	bz_offer_factors(forms, first);
	bz_offer_factors(forms, last);
	segment = longest_segment(forms);
	if (bz_plan_key_split(&split, forms, segment)) {
		f.shape = &for_decoding;
		f.split = &split;
		schedule(forms, f, segment);
		bz_key_split_finish(&split, bz_precision_of(dtype));
	}
	f.shape = &for_prompts;
	f.split = NULL;
	schedule(forms, f, segment);
	bz_forms_add(forms,
		     (struct bz_cuda_form){ .precision = bz_precision_of(dtype), .name = "flash" },
		     bz_expr_int(forms->plain->exprs, 1));
	return true;
}
