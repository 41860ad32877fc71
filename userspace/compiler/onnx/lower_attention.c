// SPDX-License-Identifier: MIT
/* Attention, in the standard operators and in those of ONNX Runtime. */
#include <math.h>

#include "compiler/compose/index.h"
#include "compiler/compose/loop.h"
#include "compiler/compose/quantised.h"
#include "compiler/onnx/attention.h"
#include "compiler/onnx/operators.h"

/* ONNX Runtime adds this to the score of a masked key. */
#define MASK_FILTER (-10000.0f)

/* A mask that is too short leaves out the last keys. */
static void apply_mask(struct bz_onnx_call *call, struct bz_attention *a, struct bz_value *mask)
{
	struct bz_builder *b = call->builder;
	bool is_bias = mask->dtype != BRAZE_BOOL;

	mask = bz_compose_pad_axis(b, mask, bz_normalise_axis(-1, mask->shape.rank),
				   bz_onnx_number(call, 0), a->keys->shape.dims[BZ_POSITIONS],
				   bz_scalar_identity(BZ_OP_MAX, mask->dtype));
	(is_bias ? bz_attend_with_bias : bz_attend_where)(b, a, mask);
}

static struct bz_value *lower_attention(struct bz_onnx_call *call)
{
	struct bz_attention a = bz_onnx_attention_of(call, "q_num_heads", "kv_num_heads");
	struct bz_value *offset = bz_onnx_extend_cache(call, &a, call->inputs[4], call->inputs[5]),
			*stages[BZ_SCORES_STAGE_COUNT], *y;
	uint64_t stage = (uint64_t)bz_onnx_int(call, "qk_matmul_output_mode", 0);
	struct bz_builder *b = call->builder;

	if (stage >= BZ_SCORES_STAGE_COUNT)
		bz_raise(BRAZE_ERROR_MODEL, "qk_matmul_output_mode must be 0 to 3");
	if (call->inputs[3])
		apply_mask(call, &a, call->inputs[3]);
	if (call->inputs[6]) {
		struct bz_value *lengths = bz_onnx_per_entry(
			call,
			bz_compose_lengths(b, call->inputs[6], a.keys->shape.dims[BZ_POSITIONS]));

		bz_attend_where(b, &a, bz_onnx_is_below(call, &a, lengths));
		offset =
			bz_sub(b, lengths, bz_compose_size(b, a.queries->shape.dims[BZ_POSITIONS]));
	}
	bz_attend_within(
		b, &a, offset, bz_onnx_int(call, "left_window_size", -1),
		bz_onnx_int(call, "is_causal", 0) ? 0 : bz_onnx_int(call, "right_window_size", -1));
	a.precision = bz_onnx_type(call, "softmax_precision", a.precision);
	y = bz_compose_attention(b, &a, stages);
	call->outputs[3] = bz_compose_cast(b, stages[stage], y->dtype);
	return call->inputs[0]->shape.rank == 4 ? y : bz_compose_join_heads(b, y);
}

static struct bz_value *lower_rotary(struct bz_onnx_call *call)
{
	struct bz_value *y = bz_onnx_in_heads(call, call->inputs[0], "num_heads"),
			*positions = call->inputs[3];

	if (positions)
		positions = bz_compose_forward_indices(call->builder, positions);
	y = bz_onnx_rotate(call, y, call->inputs + 1, positions, "interleaved");
	return call->inputs[0]->shape.rank == 4 ? y : bz_compose_join_heads(call->builder, y);
}

/* Without a number of heads, the tables cover all of a head's features. */
static struct bz_value *lower_microsoft_rotary(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0],
			*positions = bz_compose_forward_indices(b, call->inputs[1]);
	int64_t heads = bz_onnx_int(call, "num_heads", 0);

	if (bz_onnx_int(call, "is_packed_batching", 0) || bz_onnx_float(call, "scale", 1) != 1)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "is_packed_batching and scale are not supported");
	if (x->shape.rank != 4 && heads <= 0) {
		const struct bz_expr *features =
			bz_expr_scale(bz_onnx_input(call, 2, 2)->shape.dims[1], 2);
		const struct bz_expr *hidden = bz_onnx_input(call, 0, 3)->shape.dims[2];
		const struct bz_expr *count =
			bz_expr_max(bz_expr_floor_div(hidden, features), bz_onnx_number(call, 1));

		x = bz_compose_split_axis(b, x, 2, count, bz_expr_floor_div(hidden, count));
		x = bz_compose_move_axis(b, x, 2, 1);
	} else if (x->shape.rank != 4) {
		x = bz_compose_split_heads(b, x, heads);
	}
	if (positions->shape.rank < 2)
		positions = bz_onnx_positions_from(b, x, bz_onnx_scalar(call, positions));
	x = bz_onnx_rotate(call, x, call->inputs + 2, positions, "interleaved");
	return call->inputs[0]->shape.rank == 4 ? x : bz_compose_join_heads(b, x);
}

/* @bounds has each entry's end, and may go on with each entry's start. */
static struct bz_value *is_between(struct bz_onnx_call *call, const struct bz_attention *a,
				   struct bz_value *bounds)
{
	const struct bz_expr *batch = a->queries->shape.dims[0], *count = bounds->shape.dims[0];
	const struct bz_expr *zero = bz_onnx_number(call, 0), *both = bz_expr_scale(batch, 2);
	struct bz_builder *b = call->builder;
	struct bz_value *ends, *starts;

	if (count == batch)
		return bz_onnx_is_below(call, a, bz_onnx_per_entry(call, bounds));
	bz_onnx_require(call, bz_expr_mul(bz_expr_sub(count, batch), bz_expr_sub(count, both)),
			BZ_EQUAL, zero);
	bounds = bz_compose_pad_axis(b, bounds, 0, zero, both, (union bz_scalar){ 0 });
	ends = bz_onnx_per_entry(call, bz_compose_narrow(b, bounds, 0, zero, batch));
	starts = bz_onnx_per_entry(call, bz_compose_narrow(b, bounds, 0, batch, batch));
	return bz_and(b, bz_onnx_is_below(call, a, ends),
		      bz_build_unary(b, BZ_OP_NOT, bz_onnx_is_below(call, a, starts)));
}

/* @mask, if there is one, has each entry's bounds, or says which keys count. */
static struct bz_value *attend_as_microsoft(struct bz_onnx_call *call, struct bz_attention *a,
					    struct bz_value *offset, struct bz_value *mask,
					    struct bz_value *bias)
{
	struct bz_builder *b = call->builder;

	if (mask && mask->shape.rank == 1) {
		mask = is_between(call, a, bz_compose_forward_indices(b, mask));
	} else if (mask && (mask->shape.rank == 2 || mask->shape.rank == 3)) {
		for (mask = bz_compose_cast(b, mask, BRAZE_BOOL); mask->shape.rank < 4;)
			mask = bz_compose_unsqueeze(b, mask, 1);
	} else if (mask) {
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "a mask of %d axes is not supported",
			 mask->shape.rank);
	}
	if (mask)
		bz_attend_with_bias(
			b, a,
			bz_where(b, mask, bz_zeros(b, a->precision, &mask->shape),
				 bz_onnx_float(call, "mask_filter_value", MASK_FILTER)));
	if (bias)
		bz_attend_with_bias(b, a, bias);
	if (bz_onnx_int(call, "unidirectional", 0))
		bz_attend_within(b, a, offset, -1, 0);
	return bz_compose_join_heads(b, bz_compose_attention(b, a, NULL));
}

static struct bz_value *lower_multi_head(struct bz_onnx_call *call)
{
	struct bz_value *biases[3], *offset;
	struct bz_attention a;

	bz_onnx_refuse_inputs(call, 8);
	if (call->inputs[0]->shape.rank != 3 || !call->inputs[1] || !call->inputs[2])
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "packed queries, keys and values are not supported");
	if (call->inputs[3]) {
		bz_onnx_split_projection(call, call->inputs[3], call->inputs[0]->shape.dims[2],
					 call->inputs[0]->shape.dims[2], biases);
		for (int i = 0; i < 3; i++)
			if (call->inputs[i]->shape.rank == 3)
				call->inputs[i] = bz_add(call->builder, call->inputs[i], biases[i]);
	}
	a = bz_onnx_attention_of(call, "num_heads", "num_heads");
	offset = bz_onnx_extend_cache(call, &a, call->inputs[6], call->inputs[7]);
	return attend_as_microsoft(call, &a, offset, call->inputs[4], call->inputs[5]);
}

/* Attends within @x, which holds queries, keys and values. The two caches are one tensor. */
static struct bz_value *attend_to_self(struct bz_onnx_call *call, struct bz_value *x,
				       struct bz_value *mask, struct bz_value *past,
				       struct bz_value *bias)
{
	struct bz_onnx_list sizes = bz_onnx_sizes(call, "qkv_hidden_sizes", BZ_ONNX_ATTRIBUTE);
	const struct bz_expr *third =
		bz_expr_floor_div(x->shape.dims[x->shape.rank - 1], bz_onnx_number(call, 3));
	struct bz_builder *b = call->builder;
	struct bz_value *offset, *keys = past ? bz_compose_pick(b, past, 0, 0) : NULL;
	struct bz_attention a;

	if (bz_onnx_int(call, "do_rotary", 0) || bz_onnx_int(call, "past_present_share_buffer", 0))
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "do_rotary and past_present_share_buffer are not supported");
	if (call->inputs[2])
		x = bz_add(b, x, call->inputs[2]);
	bz_onnx_split_projection(call, x, sizes.count == 3 ? sizes.items[0] : third,
				 sizes.count == 3 ? sizes.items[1] : third, call->inputs);
	a = bz_onnx_attention_of(call, "num_heads", "num_heads");
	offset = bz_onnx_extend_cache(call, &a, keys, past ? bz_compose_pick(b, past, 0, 1) : NULL);
	if (bz_onnx_wants(call, 1))
		call->outputs[1] = bz_compose_stack(b, call->outputs + 1, 2, 0);
	return attend_as_microsoft(call, &a, offset, mask, bias);
}

static struct bz_value *lower_self_attention(struct bz_onnx_call *call)
{
	struct bz_value *x = bz_build_contract(call->builder, bz_onnx_input(call, 0, 3),
					       bz_onnx_input(call, 1, 2));

	bz_onnx_refuse_inputs(call, 6);
	return attend_to_self(call, x, call->inputs[3], bz_onnx_input(call, 4, 5), call->inputs[5]);
}

static struct bz_value *lower_quantised_attention(struct bz_onnx_call *call)
{
	struct bz_quantised x = { bz_onnx_input(call, 0, 3), call->inputs[3], call->inputs[6] };
	struct bz_quantised weights = { bz_onnx_input(call, 1, 2), call->inputs[4],
					call->inputs[7] };
	struct bz_value *projected = bz_compose_quantised_matmul(call->builder, &x, &weights);

	return attend_to_self(call, bz_compose_cast(call->builder, projected, x.scale->dtype),
			      call->inputs[5], bz_onnx_input(call, 8, 5), NULL);
}

/*
 * Returns input @index in float32, as [batch, heads, positions, features], with each head @repeats
 * times.
 */
static struct bz_value *linear_operand(struct bz_onnx_call *call, size_t index, int64_t heads,
				       int64_t repeats)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_onnx_input(call, index, 3);

	if (!x)
		return NULL;
	x = bz_compose_split_heads(b, bz_compose_cast(b, x, BRAZE_FLOAT32),
				   bz_expr_is(x->shape.dims[2], 1) ? 1 : heads);
	return bz_compose_repeat(b, x, 1, bz_onnx_number(call, repeats));
}

/* Returns one token of @x, as a column or as a row of each head's matrix. */
static struct bz_value *token(struct bz_loop_draft *loop, struct bz_value *x, bool as_column)
{
	return bz_compose_unsqueeze(&loop->body,
				    bz_compose_take(&loop->body, x, loop->trip, BZ_POSITIONS),
				    2 + as_column);
}

/* Each head has a matrix of [key features, value features], which each token updates and reads. */
static struct bz_value *lower_linear_attention(struct bz_onnx_call *call)
{
	int64_t queried = bz_onnx_count(call, "q_num_heads", 0),
		keyed = bz_onnx_count(call, "kv_num_heads", 0);
	int64_t heads =
		bz_onnx_int(call, "v_num_heads", 0) ? bz_onnx_count(call, "v_num_heads", 0) : keyed;
	struct bz_value *queries = linear_operand(call, 0, queried, heads / keyed),
			*keys = linear_operand(call, 1, keyed, heads / keyed);
	struct bz_value *values = linear_operand(call, 2, heads, 1),
			*decay = linear_operand(call, 4, heads, 1);
	struct bz_value *rate = linear_operand(call, 5, heads, 1), *state = call->inputs[3], *key,
			*change, *rows[2], *results;
	struct bz_shape shape = { 4,
				  { keys->shape.dims[0], keys->shape.dims[1], keys->shape.dims[3],
				    values->shape.dims[3] } };
	enum braze_dtype kept = (state ?: call->inputs[0])->dtype;
	double scale = bz_onnx_float(call, "scale", 0);
	struct bz_builder *b = call->builder;
	struct bz_loop_draft loop;

	state = state ? bz_compose_cast(b, state, BRAZE_FLOAT32) :
			bz_zeros(b, BRAZE_FLOAT32, &shape);
	loop = bz_loop_begin(b, keys->shape.dims[BZ_POSITIONS], &state, 1);
	b = &loop.body;
	state = loop.carried[0];
	key = token(&loop, keys, true);
	change = token(&loop, values, false);
	if (decay)
		state = bz_mul(b, state, bz_build_unary(b, BZ_OP_EXP, token(&loop, decay, true)));
	if (rate) {
		change = bz_sub(b, change,
				bz_compose_reduce(b, BZ_OP_ADD, bz_mul(b, state, key), 4, true));
		change = bz_mul(b, change, token(&loop, rate, true));
	}
	loop.carried[0] = state = bz_add(b, state, bz_mul(b, key, change));
	rows[1] = bz_compose_cast(b, state, kept);
	state = bz_compose_repeat(b, state, 1, bz_onnx_number(call, queried / keyed));
	rows[0] = bz_build_reduce(b, BZ_OP_ADD, bz_mul(b, state, token(&loop, queries, true)), 4);
	results = bz_loop_end(&loop, rows, 1 + bz_onnx_wants(call, 2));

	b = call->builder;
	call->outputs[1] = bz_compose_cast(b, results, kept);
	if (bz_onnx_wants(call, 2))
		call->outputs[2] = bz_compose_move_axis(b, &results[2], 0, 1);
	results = bz_compose_merge_axes(b, bz_compose_move_axis(b, &results[1], 0, 1), 2, 2);
	results = scale ? bz_mul_number(b, results, scale) :
			  bz_div(b, results,
				 bz_build_unary(b, BZ_OP_SQRT,
						bz_size_as(b, shape.dims[2], results->dtype)));
	return bz_compose_cast(b, results, call->inputs[0]->dtype);
}

const struct bz_onnx_operator bz_onnx_attention[] = {
	{ "Attention", 3, 7, lower_attention, 0, BZ_ONNX_AS_GIVEN },
	{ "LinearAttention", 3, 6, lower_linear_attention, 0, BZ_ONNX_AS_GIVEN },
	{ "RotaryEmbedding", 3, 4, lower_rotary, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.Attention", 2, 7, lower_self_attention, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.GroupQueryAttention", 1, 17, bz_onnx_lower_group_query, 0,
	  BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.MultiHeadAttention", 1, 10, lower_multi_head, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.QAttention", 5, 9, lower_quantised_attention, 0, BZ_ONNX_AS_GIVEN },
	{ "com.microsoft.RotaryEmbedding", 4, 4, lower_microsoft_rotary, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
