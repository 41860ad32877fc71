// SPDX-License-Identifier: MIT
#include "compiler/compose/attention.h"

#include <math.h>

#include "base/error.h"
#include "compiler/compose/arithmetic.h"

enum {
	BATCH,
	HEADS,
	POSITIONS,
	FEATURES,
	RANK
};

static void check_rank(const struct bz_value *x, int rank)
{
	if (x->shape.rank != rank)
		bz_raise(BRAZE_ERROR_MODEL, "a tensor has %d axes where %d are needed",
			 x->shape.rank, rank);
}

struct bz_value *bz_compose_split_heads(struct bz_builder *b, struct bz_value *x, int64_t heads)
{
	const struct bz_expr *count = bz_expr_int(&b->graph->exprs, heads);

	check_rank(x, RANK - 1);
	x = bz_compose_split_axis(b, x, 2, count, bz_expr_floor_div(x->shape.dims[2], count));
	return bz_compose_move_axis(b, x, 2, HEADS);
}

struct bz_value *bz_compose_join_heads(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_merge_axes(b, bz_compose_move_axis(b, x, HEADS, 2), 2, 2);
}

/* The query heads of @x that share a key head of @y become more rows of one matmul. */
static struct bz_value *grouped_matmul(struct bz_builder *b, struct bz_value *x, struct bz_value *y)
{
	const struct bz_expr *groups = y->shape.dims[HEADS];

	if (groups == x->shape.dims[HEADS])
		return bz_build_contract(b, x, y);
	x = bz_compose_split_axis(b, x, HEADS, groups,
				  bz_expr_floor_div(x->shape.dims[HEADS], groups));
	return bz_compose_merge_axes(b, bz_build_contract(b, x, y), HEADS, 2);
}

static struct bz_value *scaled_scores(struct bz_builder *b, const struct bz_attention *a)
{
	struct bz_value *queries = bz_compose_widen(b, a->queries), *scores;

	scores = grouped_matmul(b, queries,
				bz_compose_transpose_matrix(b, bz_compose_widen(b, a->keys)));
	if (a->scale)
		return bz_mul_number(b, scores, a->scale);
	return bz_div(b, scores,
		      bz_build_unary(b, BZ_OP_SQRT,
				     bz_size_as(b, queries->shape.dims[FEATURES], scores->dtype)));
}

static struct bz_value *softmax_with_sinks(struct bz_builder *b, struct bz_value *x,
					   struct bz_value *sinks)
{
	struct bz_value *highest = bz_compose_reduce(b, BZ_OP_MAX, x, 1u << FEATURES, true), *sum;

	sinks = bz_compose_broadcast_at(b, bz_compose_cast(b, sinks, x->dtype), &highest->shape,
					HEADS);
	highest = bz_max(b, highest, sinks);
	x = bz_build_unary(b, BZ_OP_EXP, bz_sub(b, x, highest));
	sum = bz_compose_reduce(b, BZ_OP_ADD, x, 1u << FEATURES, true);
	return bz_div(b, x,
		      bz_add(b, sum, bz_build_unary(b, BZ_OP_EXP, bz_sub(b, sinks, highest))));
}

struct bz_value *bz_compose_attention(struct bz_builder *b, const struct bz_attention *a,
				      struct bz_value **stages)
{
	struct bz_value *unwanted[BZ_SCORES_STAGE_COUNT], *x, *any;

	stages = stages ?: unwanted;
	check_rank(a->queries, RANK);
	check_rank(a->keys, RANK);
	check_rank(a->values, RANK);
	x = stages[BZ_SCORES_SCALED] = scaled_scores(b, a);
	if (a->cap)
		x = bz_mul_number(b, bz_build_unary(b, BZ_OP_TANH, bz_div_number(b, x, a->cap)),
				  a->cap);
	stages[BZ_SCORES_CAPPED] = x;
	if (a->bias)
		x = bz_build_binary(
			b, BZ_OP_ADD, x,
			bz_compose_broadcast(b, bz_compose_cast(b, a->bias, x->dtype), &x->shape));
	if (a->allowed)
		x = bz_build_select(b, bz_compose_broadcast(b, a->allowed, &x->shape), x,
				    bz_compose_like(b, x, -INFINITY));
	stages[BZ_SCORES_MASKED] = x;

	any = bz_compose_with(b, BZ_OP_NE, bz_compose_reduce(b, BZ_OP_MAX, x, 1u << FEATURES, true),
			      -INFINITY);
	x = bz_compose_cast(b, x, a->precision);
	x = a->sinks ? softmax_with_sinks(b, x, a->sinks) :
		       bz_compose_softmax(b, x, 1u << FEATURES);
	x = bz_compose_cast(b, x, stages[BZ_SCORES_MASKED]->dtype);
	x = stages[BZ_SCORES_NORMALISED] = bz_where(b, any, x, 0);
	return bz_compose_cast(b, grouped_matmul(b, x, bz_compose_cast(b, a->values, x->dtype)),
			       a->queries->dtype);
}

/* One mask may serve every entry of the batch, every head or every query. */
static struct bz_value *share_mask(struct bz_builder *b, const struct bz_attention *a,
				   struct bz_value *mask)
{
	struct bz_shape scores = a->queries->shape;

	check_rank(a->queries, RANK);
	check_rank(a->keys, RANK);
	scores.dims[FEATURES] = a->keys->shape.dims[POSITIONS];
	return bz_compose_broadcast_symbolic(b, mask, &scores);
}

void bz_attend_where(struct bz_builder *b, struct bz_attention *a, struct bz_value *allowed)
{
	allowed = share_mask(b, a, allowed);
	a->allowed = a->allowed ? bz_and(b, a->allowed, allowed) : allowed;
}

void bz_attend_with_bias(struct bz_builder *b, struct bz_attention *a, struct bz_value *bias)
{
	bias = share_mask(b, a, bz_compose_widen(b, bias));
	a->bias = a->bias ? bz_add(b, a->bias, bias) : bias;
}

void bz_attend_within(struct bz_builder *b, struct bz_attention *a, struct bz_value *offset,
		      int64_t left, int64_t right)
{
	struct bz_value *query, *ahead;

	check_rank(a->queries, RANK);
	check_rank(a->keys, RANK);
	query = bz_compose_unsqueeze(
		b, bz_count_up(b, a->queries->shape.dims[POSITIONS], BRAZE_INT64), 1);
	query = bz_add(b, query, offset);
	ahead = a->key_positions ?: bz_count_up(b, a->keys->shape.dims[POSITIONS], BRAZE_INT64);
	ahead = bz_sub(b, ahead, bz_compose_cast(b, query, ahead->dtype));
	if (right >= 0)
		bz_attend_where(b, a, bz_le_number(b, ahead, (double)right));
	if (left >= 0)
		bz_attend_where(b, a,
				bz_le_number(b, bz_build_unary(b, BZ_OP_NEG, ahead), (double)left));
}

struct bz_value *bz_compose_rotary(struct bz_builder *b, struct bz_value *x,
				   struct bz_value *cosines, struct bz_value *sines,
				   bool interleaved)
{
	int pair_axis = interleaved ? FEATURES + 1 : FEATURES;
	struct bz_value *parts[2], *turning, *first, *second, *crossed;
	const struct bz_expr *pairs, *two = bz_expr_int(&b->graph->exprs, 2), *turned;

	check_rank(x, RANK);
	check_rank(cosines, RANK - 1);
	check_rank(sines, RANK - 1);
	pairs = cosines->shape.dims[2];
	turned = bz_expr_scale(pairs, 2);
	cosines = bz_compose_unsqueeze(b, bz_compose_widen(b, cosines), HEADS);
	sines = bz_compose_unsqueeze(b, bz_compose_widen(b, sines), HEADS);
	turning = bz_compose_narrow(b, bz_compose_widen(b, x), FEATURES, bz_expr_int(two->pool, 0),
				    turned);
	turning = bz_compose_split_axis(b, turning, FEATURES, interleaved ? pairs : two,
					interleaved ? two : pairs);
	first = bz_compose_pick(b, turning, pair_axis, 0);
	second = bz_compose_pick(b, turning, pair_axis, 1);

	crossed = bz_mul(b, second, sines);
	parts[0] = bz_sub(b, bz_mul(b, first, cosines), crossed);
	crossed = bz_mul(b, first, sines);
	parts[1] = bz_add(b, bz_mul(b, second, cosines), crossed);
	parts[0] = bz_compose_merge_axes(b, bz_compose_stack(b, parts, 2, pair_axis), FEATURES, 2);
	parts[0] = bz_compose_cast(b, parts[0], x->dtype);
	if (turned == x->shape.dims[FEATURES])
		return parts[0];
	parts[1] = bz_compose_narrow(b, x, FEATURES, turned,
				     bz_expr_sub(x->shape.dims[FEATURES], turned));
	return bz_build_concat(b, parts, 2, FEATURES);
}
