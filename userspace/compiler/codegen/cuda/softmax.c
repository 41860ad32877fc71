// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/softmax.h"

#include <math.h>

#include "compiler/codegen/nest/arith.h"
#include "compiler/codegen/nest/cast.h"
#include "compiler/codegen/nest/mask.h"
#include "compiler/fusion/attention.h"

/* The keys are split into about enough parts for so many blocks, but into no more than the last. */
#define WANTED_BLOCKS 512
#define MOST_PARTS 32

/* This many keys are too few to split. */
#define FEW_KEYS 64

/* A part's record has the row max and the row sum, and from this element on its sums. */
#define FIRST_SUM 4

static bz_kir_ref number(struct bz_kir *k, double value)
{
	return bz_cuda_number(k, BRAZE_FLOAT32, 1, value);
}

static struct bz_numbering rows_of(const struct bz_body *body, const struct bz_expr *index,
				   const struct bz_axis *keys)
{
	struct bz_numbering rows = { 0 };

	rows.count = bz_row_order(body->group, index, keys->extent, rows.axes);
	bz_assert(rows.count);
	return rows;
}

struct bz_online_softmax *bz_online_softmax_new(const struct bz_nest *last)
{
	struct bz_online_softmax *s = bz_new(last->kir->arena, struct bz_online_softmax);
	const struct bz_body *middle = last->body->feeder, *first = middle->feeder;

	s->k = last->kir;
	bz_nest_init_in(&s->first, first, last->target, s->k);
	bz_nest_init_in(&s->middle, middle, last->target, s->k);
	bz_nest_init_in(&s->last, last->body, last->target, s->k);
	s->keys = middle->row_max->loop->axes.items[0];
	s->first_rows = rows_of(first, first->stores.items[0].index, s->keys);
	s->middle_rows = rows_of(middle, middle->stores.items[0].index, s->keys);
	s->last_rows = rows_of(last->body, bz_factor_formula(last->body, BZ_ROWS)->index, s->keys);
	s->row_count = bz_numbering_extent(s->k->exprs, &s->last_rows);
	return s;
}

static struct bz_scope bind(struct bz_nest *nest, const struct bz_numbering *rows,
			    const struct bz_axis *keys, const bz_kir_ref row_key_end[3], int lanes)
{
	struct bz_scope outside = bz_nest_bind_number(nest, rows, row_key_end[0]);

	nest->lanes[keys->number] = lanes;
	bz_nest_bind(nest, keys, row_key_end[1]);
	if (row_key_end[2])
		bz_nest_mask_lanes(nest, row_key_end[1], row_key_end[2]);
	return outside;
}

bz_kir_ref bz_softmax_logits(struct bz_online_softmax *s, bz_kir_ref row, bz_kir_ref key,
			     bz_kir_ref end, bz_kir_ref scores)
{
	const struct bz_body *first = s->first.body, *middle = s->middle.body;
	const bz_kir_ref at[] = { row, key, end };
	int lanes = scores->type.lanes;
	struct bz_scope outside = bind(&s->first, &s->first_rows, first->group->columns, at, lanes);
	bz_kir_ref x;

	s->first.scope.values[first->matmul->id] = scores;
	x = bz_nest_value(&s->first, first->stores.items[0].value);
	s->first.scope = outside;

	outside = bind(&s->middle, &s->middle_rows, s->keys, at, lanes);
	bz_vec_each(f, &middle->formulas)
		if ((*f)->memory == first->stores.items[0].memory)
			s->middle.scope.values[(*f)->id] = x;
	x = bz_kir_splat(s->k, bz_nest_value(&s->middle, middle->row_max->operands[0]), lanes);
	if (end)
		x = bz_kir_select(s->k, s->middle.scope.mask, x, number(s->k, -INFINITY));
	s->middle.scope = outside;
	return x;
}

bz_kir_ref bz_softmax_is_masked(struct bz_online_softmax *s, bz_kir_ref row, bz_kir_ref key,
				bz_kir_ref end, int lanes)
{
	struct bz_scope outside =
		bind(&s->middle, &s->middle_rows, s->keys, (bz_kir_ref[]){ row, key, end }, lanes);
	bz_kir_ref masked = bz_kir_splat(s->k, bz_is_masked(&s->middle), lanes);

	if (end)
		masked = bz_kir_binary(s->k, BZ_OP_OR, masked,
				       bz_kir_unary(s->k, BZ_OP_NOT, s->middle.scope.mask));
	s->middle.scope = outside;
	return bz_nest_fold_lanes(&s->middle, BZ_OP_AND, masked);
}

bz_kir_ref bz_softmax_across(struct bz_online_softmax *s, enum bz_op op, bz_kir_ref own,
			     int threads)
{
	for (int distance = 1; distance < threads; distance *= 2)
		own = bz_nest_combine(&s->middle, op, own,
				      bz_cuda_shuffle_xor(s->k, own, distance));
	return own;
}

bz_kir_ref bz_softmax_reference(struct bz_kir *k, bz_kir_ref row_max)
{
	return bz_kir_select(k, bz_kir_with(k, BZ_OP_EQ, row_max, -INFINITY), number(k, 0),
			     row_max);
}

/*
 * The softmax's own formula gives the probability of the row max when the row sum is one. That is
 * normally one. For a row with no finite max it is NaN, or the zero that the model substitutes.
 */
bz_kir_ref bz_softmax_normalise(struct bz_online_softmax *s, bz_kir_ref row_max, bz_kir_ref row_sum,
				bz_kir_ref sums)
{
	const struct bz_body *body = s->middle.body;
	const struct bz_formula *probability = body->stores.items[0].value;
	struct bz_scope outside = bz_nest_bind(&s->middle, NULL, NULL);
	bz_kir_ref *values = s->middle.scope.values, share, nothing;
	struct bz_kir *k = s->k;

	s->middle.scope.bound = ~(bz_axes)0;
	values[body->row_max->id] = values[body->row_max->operands[0]->id] = row_max;
	values[body->row_sum->id] = number(k, 1);
	share = bz_lower_cast(k, s->middle.target, bz_nest_value(&s->middle, probability),
			      BRAZE_FLOAT32);
	s->middle.scope = outside;

	nothing = bz_kir_binary(k, BZ_OP_OR, bz_kir_with(k, BZ_OP_EQ, share, 0),
				bz_kir_with(k, BZ_OP_EQ, bz_kir_size(k, s->keys->extent), 0));
	share = bz_kir_binary(k, BZ_OP_DIV, share, row_sum);
	return bz_kir_select(k, nothing, number(k, 0), bz_kir_binary(k, BZ_OP_MUL, sums, share));
}

struct bz_factor bz_softmax_factor(struct bz_online_softmax *s, bool first, enum bz_side side,
				   bz_kir_ref row, bz_kir_ref end)
{
	struct bz_factor f = bz_factor_new(first ? &s->first : &s->last, side, row);

	f.batches = first ? s->first_rows : s->last_rows;
	if (side == BZ_ROWS) {
		f.axes[BZ_ACROSS] = f.batches;
		f.ends[BZ_ACROSS] = end;
		f.batches = (struct bz_numbering){ 0 };
	}
	return f;
}

bool bz_plan_key_split(struct bz_key_split *split, struct bz_forms *forms,
		       const struct bz_expr *segment)
{
	const struct bz_group *group = forms->body->group;
	struct bz_numbering rows =
		bz_number_axes(&group->space.outer, ~bz_axis_bit(group->columns));
	struct bz_exprs *exprs = forms->plain->exprs;
	const struct bz_expr *one = bz_expr_int(exprs, 1), *parts, *rest;

	*split = (struct bz_key_split){ forms, bz_is_at_most(segment, BZ_DECODING_ROWS),
					.rows = bz_numbering_extent(exprs, &rows) };
	parts = bz_expr_floor_div(bz_expr_int(exprs, WANTED_BLOCKS),
				  bz_expr_max(bz_expr_divide(split->rows, segment, &rest), one));
	split->count = bz_expr_max(bz_expr_min(parts, bz_expr_int(exprs, MOST_PARTS)), one);
	return !bz_expr_is(split->applies, 0) && bz_stores_floats(forms->body, false) &&
	       bz_expr_range(forms->body->matmul->loop->axes.items[0]->extent).high > FEW_KEYS;
}

void bz_key_split_range(const struct bz_key_split *split, const struct bz_online_softmax *s,
			bz_kir_ref part, int multiple, bz_kir_ref range[2])
{
	struct bz_kir *k = s->k;
	bz_kir_ref keys = bz_kir_size(k, s->keys->extent);
	bz_kir_ref share = bz_kir_size(
		k, bz_expr_ceil_div(s->keys->extent, bz_expr_scale(split->count, multiple)));

	share = bz_kir_with(k, BZ_OP_MUL, share, multiple);
	range[0] = bz_kir_binary(k, BZ_OP_MUL, part, share);
	range[1] = bz_kir_max(k, range[0],
			      bz_kir_min(k, bz_kir_binary(k, BZ_OP_ADD, range[0], share), keys));
}

/* The records are [row, part]. They are padded to whole vectors, so those need no masks. */
static struct bz_place record_at(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
				 bz_kir_ref element)
{
	const struct bz_expr *width = split->forms->body->group->columns->extent;
	struct bz_kir *k = split->forms->last;
	const struct bz_expr *pitch = bz_expr_scale(
		bz_expr_offset(bz_expr_ceil_div(width, bz_expr_int(k->exprs, FIRST_SUM)), 1),
		FIRST_SUM);
	const struct bz_expr *records =
		bz_expr_mul(bz_expr_mul(split->rows, split->count), split->applies);

	return (struct bz_place){
		bz_forms_workspace(split->forms, BRAZE_FLOAT32, bz_expr_mul(records, pitch)),
		1,
		.offset = bz_kir_advance(k, element,
					 bz_kir_advance(k, part, row, bz_kir_size(k, split->count)),
					 bz_kir_size(k, pitch)),
		.stride = bz_kir_index(k, 1),
	};
}

static void put(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
		bz_kir_ref element, bz_kir_ref value)
{
	struct bz_place place = record_at(split, row, part, element);

	place.lanes = value->type.lanes;
	bz_lower_store(split->forms->last, place, value);
}

static bz_kir_ref get(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
		      bz_kir_ref element)
{
	return bz_lower_load(split->forms->last, BRAZE_FLOAT32,
			     record_at(split, row, part, element));
}

void bz_key_split_put_sums(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
			   bz_kir_ref column, bz_kir_ref sums)
{
	struct bz_kir *k = split->forms->last;

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, column,
				   bz_kir_size(k, split->forms->body->group->columns->extent)));
	put(split, row, part, bz_kir_offset(k, column, FIRST_SUM), sums);
	bz_kir_end(k);
}

void bz_key_split_put_totals(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
			     bz_kir_ref row_max, bz_kir_ref row_sum)
{
	struct bz_kir *k = split->forms->last;

	put(split, row, part, bz_kir_index(k, 0),
	    bz_kir_insert(k, bz_kir_splat(k, row_max, 2), 1, row_sum));
}

static bz_kir_ref merge_parts(const struct bz_key_split *split, struct bz_online_softmax *s,
			      bz_kir_ref row, bz_kir_ref column)
{
	struct bz_kir *k = s->k;
	bz_kir_ref zero = bz_kir_index(k, 0), count = bz_kir_size(k, split->count), part, weight;
	bz_kir_ref row_max = bz_kir_variable(k, number(k, -INFINITY));
	bz_kir_ref row_sum = bz_kir_variable(k, number(k, 0)),
		   sum = bz_kir_variable(k, number(k, 0));

	part = bz_kir_loop(k, zero, count, 1);
	bz_kir_set(k, row_max,
		   bz_nest_combine(&s->middle, BZ_OP_MAX, bz_kir_get(k, row_max),
				   get(split, row, part, zero)));
	bz_kir_end(k);
	row_max = bz_kir_get(k, row_max);

	part = bz_kir_loop(k, zero, count, 1);
	weight = bz_kir_binary(k, BZ_OP_SUB, get(split, row, part, zero),
			       bz_softmax_reference(k, row_max));
	weight = bz_lower_apply(k, s->middle.target, BZ_OP_EXP, &weight);
	bz_kir_set(k, row_sum,
		   bz_kir_muladd(k, weight, get(split, row, part, bz_kir_index(k, 1)),
				 bz_kir_get(k, row_sum)));
	bz_kir_set(k, sum,
		   bz_kir_muladd(k, weight,
				 get(split, row, part, bz_kir_offset(k, column, FIRST_SUM)),
				 bz_kir_get(k, sum)));
	bz_kir_end(k);
	return bz_softmax_normalise(s, row_max, bz_kir_get(k, row_sum), bz_kir_get(k, sum));
}

void bz_key_split_finish(const struct bz_key_split *split, uint32_t precision)
{
	struct bz_online_softmax *s =
		bz_online_softmax_new(bz_forms_begin_phase(split->forms, 2 * BZ_CUDA_WARP));
	const struct bz_expr *width = s->last.body->group->columns->extent;
	const struct bz_expr *count = bz_expr_mul(split->rows, width);
	struct bz_factor a = bz_softmax_factor(s, false, BZ_ROWS, NULL, NULL);
	struct bz_kir *k = s->k;
	bz_kir_ref own = bz_cuda_grid_thread(k, count), point[2];

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, own, bz_kir_size(k, count)));
	bz_unflatten(k, own, BRAZE_UINT64, (const struct bz_expr *[]){ width, NULL }, 2, point);
	bz_store_sums(&a, point[1], point[0], merge_parts(split, s, point[1], point[0]));
	bz_kir_end(k);
	bz_forms_add(split->forms,
		     (struct bz_cuda_form){ BZ_FORM_UNRIVALLED, precision, .name = "split" },
		     split->applies);
}
