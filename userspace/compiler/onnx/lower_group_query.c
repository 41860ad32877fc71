// SPDX-License-Identifier: MIT
/*
 * ONNX Runtime's GroupQueryAttention. Each entry of the batch has a length of its own, and its new
 * keys and values go into the cache right after it. The rest of the cache is spare capacity.
 */
#include "compiler/onnx/attention.h"

#include "compiler/compose/index.h"
#include "compiler/onnx/list.h"
#include "compiler/onnx/operators.h"

enum input {
	QUERY,
	KEY,
	VALUE,
	PAST_KEY,
	PAST_VALUE,
	SEQLENS_K,
	TOTAL_LENGTH,
	COS_CACHE,
	SIN_CACHE,
	POSITION_IDS,
	ATTENTION_BIAS,
	HEAD_SINK,
	K_SCALE,
	V_SCALE,
	Q_NORM_WEIGHT,
	K_NORM_WEIGHT,
	QUERY_SEQLENS,
};

_Static_assert(QUERY_SEQLENS < BZ_ONNX_MAX_ARITY, "a call has a place for every input");

/* This position comes after every query's. */
#define UNUSED_SLOT INT32_MAX

/* Each counts an entry's tokens, as int64[batch, 1, 1, 1]. */
struct lengths {
	struct bz_value *before, *added, *total;
};

static const struct bz_expr *past_length(const struct bz_onnx_call *call)
{
	const struct bz_value *past = bz_onnx_input(call, PAST_KEY, 4);

	return past ? past->shape.dims[BZ_POSITIONS] : bz_onnx_number(call, 0);
}

static struct bz_value *read_counts(struct bz_onnx_call *call, const struct bz_attention *a,
				    enum input input)
{
	struct bz_value *counts = bz_onnx_per_entry(call, call->inputs[input]);

	bz_onnx_require(call, counts->shape.dims[0], BZ_EQUAL, a->queries->shape.dims[0]);
	return counts;
}

static struct lengths read_lengths(struct bz_onnx_call *call, const struct bz_attention *a)
{
	struct bz_builder *b = call->builder;
	struct bz_value *longest = bz_compose_size(b, a->keys->shape.dims[BZ_POSITIONS]);
	struct bz_value *bias = bz_onnx_input(call, ATTENTION_BIAS, 4);
	struct lengths n = { .total = bz_add_number(b, read_counts(call, a, SEQLENS_K), 1) };

	n.added = call->inputs[QUERY_SEQLENS] ?
			  bz_compose_lengths(b, read_counts(call, a, QUERY_SEQLENS),
					     a->keys->shape.dims[BZ_POSITIONS]) :
			  bz_min(b, n.total, longest);
	n.before = bz_sub(b, n.total, n.added);
	if (bias)
		n.before = bz_compose_checked(
			b, n.before, bz_le(b, n.total, bz_compose_size(b, bias->shape.dims[3])),
			"attention_bias must have a column for each key");
	return n;
}

/* Returns the positions of the new tokens as [batch, positions]. Padding gets zero. */
static struct bz_value *positions_of(struct bz_builder *b, const struct bz_attention *a,
				     const struct lengths *n)
{
	struct bz_value *positions =
		bz_onnx_positions_from(b, a->queries, bz_compose_merge_axes(b, n->before, 1, 3));

	return bz_where(b, bz_lt(b, positions, bz_compose_merge_axes(b, n->total, 1, 3)), positions,
			0);
}

static struct bz_value *given_positions(struct bz_onnx_call *call, const struct bz_attention *a)
{
	struct bz_value *positions = bz_onnx_input(call, POSITION_IDS, 2);

	if (!positions)
		return NULL;
	/* One position would broadcast, and turn every token alike. */
	bz_onnx_require(call, positions->shape.dims[1], BZ_EQUAL,
			a->queries->shape.dims[BZ_POSITIONS]);
	return bz_compose_forward_indices(call->builder, positions);
}

static struct bz_value *normalise(struct bz_onnx_call *call, struct bz_value *x, enum input weight,
				  const char *epsilon)
{
	struct bz_builder *b = call->builder;
	struct bz_normalised normalised;

	if (!call->inputs[weight])
		return x;
	normalised = bz_compose_normalise_power(
		b, bz_compose_widen(b, x), 1u << 3,
		bz_onnx_float(call, epsilon, bz_onnx_float(call, "qk_norm_epsilon", 1e-6f)));
	return bz_compose_cast(
		b, bz_mul(b, normalised.value, bz_compose_widen(b, call->inputs[weight])),
		x->dtype);
}

static void prepare_queries_and_keys(struct bz_onnx_call *call, struct bz_attention *a,
				     const struct lengths *n)
{
	struct bz_value *positions;

	a->queries = normalise(call, a->queries, Q_NORM_WEIGHT, "q_norm_epsilon");
	a->keys = normalise(call, a->keys, K_NORM_WEIGHT, "k_norm_epsilon");
	if (!bz_onnx_int(call, "do_rotary", 0))
		return;
	positions = given_positions(call, a) ?: positions_of(call->builder, a, n);
	a->queries = bz_onnx_rotate(call, a->queries, call->inputs + COS_CACHE, positions,
				    "rotary_interleaved");
	a->keys = bz_onnx_rotate(call, a->keys, call->inputs + COS_CACHE, positions,
				 "rotary_interleaved");
}

static void require_capacity(struct bz_onnx_call *call, struct lengths *n,
			     const struct bz_expr *capacity)
{
	struct bz_builder *b = call->builder;
	struct bz_value *fits = bz_le(b, n->total, bz_compose_size(b, capacity));

	fits = bz_and(b, fits,
		      bz_le(b, bz_compose_like(b, n->total, 0), bz_min(b, n->before, n->total)));
	fits = bz_and(b, fits, bz_le(b, n->before, bz_compose_size(b, past_length(call))));
	n->before = bz_compose_checked(b, n->before, fits,
				       "seqlens_k must fit the cache and total_sequence_length");
}

/* Returns a cache with each entry's part of @past, then its part of @added, then zeros. */
static struct bz_value *insert(struct bz_onnx_call *call, struct bz_value *past,
			       struct bz_value *added, const struct lengths *n,
			       const struct bz_expr *capacity)
{
	const struct bz_expr *zero = bz_onnx_number(call, 0),
			     *count = added->shape.dims[BZ_POSITIONS];
	struct bz_builder *b = call->builder;
	struct bz_value *slots = bz_compose_unsqueeze(b, bz_count_up(b, capacity, BRAZE_INT64), 1),
			*rows;
	struct bz_value *is_old = bz_lt(b, slots, n->before);
	struct bz_shape shape = added->shape;

	/* The spare slots read one more row, of zeros. */
	added = bz_compose_pad_axis(b, added, BZ_POSITIONS, zero, bz_expr_offset(count, 1),
				    (union bz_scalar){ 0 });
	rows = bz_compose_select(b, bz_lt(b, slots, n->total),
				 bz_max_number(b, bz_sub(b, slots, n->before), 0),
				 bz_compose_size(b, count));
	shape.dims[BZ_POSITIONS] = capacity;
	added = bz_compose_take_along(b, added, bz_compose_broadcast(b, rows, &shape),
				      BZ_POSITIONS);
	if (!past)
		return added;
	past = bz_compose_pad_axis(b, past, BZ_POSITIONS, zero, capacity, (union bz_scalar){ 0 });
	return bz_build_select(b, bz_compose_broadcast(b, is_old, &shape), past, added);
}

/*
 * Returns the slots in the order in which attention reads them: the first new one, the old ones,
 * and then the other new ones. In decoding, all that is spare then comes last and adds only zeros,
 * so an entry's result is the same to the bit in any batch.
 */
static struct bz_value *join_slots(struct bz_onnx_call *call, struct bz_value *past,
				   struct bz_value *added, int axis)
{
	const struct bz_expr *count = added->shape.dims[axis];
	const struct bz_expr *first = bz_expr_min(count, bz_onnx_number(call, 1));
	struct bz_builder *b = call->builder;
	struct bz_value *parts[] = {
		bz_compose_narrow(b, added, axis, bz_onnx_number(call, 0), first),
		past,
		bz_compose_narrow(b, added, axis, first, bz_expr_sub(count, first)),
	};

	return bz_build_concat(b, parts, BZ_COUNT_OF(parts), axis);
}

/* Returns the position of each slot, as int32[batch, 1, 1, slots]. */
static struct bz_value *number_slots(struct bz_onnx_call *call, const struct bz_expr *added,
				     const struct lengths *n)
{
	struct bz_builder *b = call->builder;
	struct bz_value *parts[] = { bz_count_up(b, past_length(call), BRAZE_INT64),
				     bz_add(b, n->before, bz_count_up(b, added, BRAZE_INT64)) };
	struct bz_value *ends[] = { n->before, n->total };

	for (size_t i = 0; i < BZ_COUNT_OF(parts); i++)
		parts[i] = bz_compose_cast(
			b, bz_where(b, bz_lt(b, parts[i], ends[i]), parts[i], UNUSED_SLOT),
			BRAZE_INT32);
	return join_slots(call, parts[0], parts[1], 3);
}

static struct bz_value *is_in_use(struct bz_builder *b, const struct bz_attention *a)
{
	return bz_compose_with(b, BZ_OP_LT, a->key_positions, UNUSED_SLOT);
}

/*
 * A state never copies its caches, so attention reads the old slots and the new ones where they
 * lie, and masks those that are spare. The outputs have the form that carry_state.c looks for.
 */
static void extend_caches_in_place(struct bz_onnx_call *call, struct bz_attention *a,
				   struct lengths *n)
{
	const struct bz_expr *count = a->keys->shape.dims[BZ_POSITIONS];
	const struct bz_expr *capacity = bz_expr_add(past_length(call), count);
	struct bz_builder *b = call->builder;
	struct bz_value *added[2], *rows;

	rows = bz_compose_indices(b, call->inputs[TOTAL_LENGTH]);
	rows = bz_eq(b, bz_compose_merge_axes(b, rows, 0, rows->shape.rank),
		     bz_compose_size(b, capacity));
	n->before = bz_compose_checked(
		b, n->before, bz_compose_broadcast(b, rows, &n->before->shape),
		"total_sequence_length must be the cache's length plus the query's, with a state");
	require_capacity(call, n, capacity);
	prepare_queries_and_keys(call, a, n);
	added[0] = a->keys;
	added[1] = a->values;
	bz_onnx_extend_cache(call, a, call->inputs[PAST_KEY], call->inputs[PAST_VALUE]);

	rows = bz_add(b, n->before, bz_compose_unsqueeze(b, bz_count_up(b, count, BRAZE_INT64), 1));
	for (int i = 0; i < 2; i++)
		call->outputs[1 + i] = bz_compose_put_along(
			b, BZ_OP_COPY, call->outputs[1 + i],
			bz_compose_broadcast(b, rows, &added[i]->shape), added[i], BZ_POSITIONS);
	a->keys = join_slots(call, call->inputs[PAST_KEY], added[0], BZ_POSITIONS);
	a->values = join_slots(call, call->inputs[PAST_VALUE], added[1], BZ_POSITIONS);
	a->key_positions = number_slots(call, count, n);
	/* A spare slot may hold a NaN, which a probability of zero would not hide. */
	a->values = bz_where(b, bz_compose_transpose_matrix(b, is_in_use(b, a)), a->values, 0);
}

static void update_caches(struct bz_onnx_call *call, struct bz_attention *a, struct lengths *n)
{
	const struct bz_expr *capacity;

	if (call->scope->importer->source->has_state && call->inputs[PAST_KEY]) {
		extend_caches_in_place(call, a, n);
		return;
	}
	capacity = bz_onnx_only_item(bz_onnx_sizes(call, "total_sequence_length", TOTAL_LENGTH),
				     "total_sequence_length", NULL);
	capacity = bz_expr_max(capacity, past_length(call));
	require_capacity(call, n, capacity);
	prepare_queries_and_keys(call, a, n);
	call->outputs[1] = a->keys = insert(call, call->inputs[PAST_KEY], a->keys, n, capacity);
	call->outputs[2] = a->values =
		insert(call, bz_onnx_input(call, PAST_VALUE, 4), a->values, n, capacity);
}

static void refuse_what_is_not_supported(const struct bz_onnx_call *call)
{
	if (call->inputs[K_SCALE] || call->inputs[V_SCALE])
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "a quantised cache is not supported");
	if (bz_onnx_int(call, "sliding_window_cache", 0) || bz_onnx_int(call, "qk_output", 0))
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "sliding_window_cache and qk_output are not supported");
	if (!call->inputs[SEQLENS_K] || !call->inputs[TOTAL_LENGTH])
		bz_raise(BRAZE_ERROR_MODEL, "seqlens_k or total_sequence_length is missing");
	if (!call->inputs[PAST_KEY] != !call->inputs[PAST_VALUE])
		bz_raise(BRAZE_ERROR_MODEL, "past_key and past_value must come together");
}

static void unpack_query(struct bz_onnx_call *call)
{
	int64_t heads = bz_onnx_count(call, "num_heads", 0),
		shared = bz_onnx_count(call, "kv_num_heads", 0);
	struct bz_value *x = bz_onnx_input(call, QUERY, 3);
	const struct bz_expr *features =
		bz_expr_floor_div(x->shape.dims[2], bz_onnx_number(call, heads + 2 * shared));

	bz_onnx_split_projection(call, x, bz_expr_scale(features, heads),
				 bz_expr_scale(features, shared), call->inputs);
}

static struct bz_value *bias_by_slot(struct bz_onnx_call *call, const struct bz_attention *a,
				     struct bz_value *bias)
{
	struct bz_builder *b = call->builder;
	struct bz_value *positions;
	struct bz_shape shape;

	bias = bz_compose_pad_axis(b, bias, 3, bz_onnx_number(call, 0),
				   a->keys->shape.dims[BZ_POSITIONS], (union bz_scalar){ 0 });
	if (!a->key_positions)
		return bias;
	shape = bias->shape;
	shape.dims[0] = a->keys->shape.dims[0];
	positions = bz_where(b, is_in_use(b, a), a->key_positions, 0);
	return bz_compose_take_along(b, bz_compose_dynamic_broadcast(b, bias, &shape),
				     bz_compose_broadcast(b, positions, &shape), 3);
}

struct bz_value *bz_onnx_lower_group_query(struct bz_onnx_call *call)
{
	int64_t window = bz_onnx_int(call, "local_window_size", -1);
	struct bz_value *bias = bz_onnx_input(call, ATTENTION_BIAS, 4);
	struct bz_builder *b = call->builder;
	struct bz_attention a;
	struct lengths n;

	refuse_what_is_not_supported(call);
	if (!call->inputs[KEY] || !call->inputs[VALUE])
		unpack_query(call);
	a = bz_onnx_attention_of(call, "num_heads", "kv_num_heads");
	n = read_lengths(call, &a);
	update_caches(call, &a, &n);

	if (bz_onnx_int(call, "causal", 1))
		bz_attend_within(b, &a, n.before, window > 0 ? window - 1 : -1, 0);
	else
		bz_attend_where(b, &a,
				a.key_positions ? is_in_use(b, &a) :
						  bz_onnx_is_below(call, &a, n.total));
	if (bias)
		bz_attend_with_bias(b, &a, bias_by_slot(call, &a, bias));
	a.sinks = bz_onnx_input(call, HEAD_SINK, 1);
	if (!a.sinks && bz_onnx_int(call, "smooth_softmax", 0) > 0)
		a.sinks = bz_zeros(b, a.precision,
				   &(struct bz_shape){ 1, { a.queries->shape.dims[1] } });
	return bz_compose_join_heads(b, bz_compose_attention(b, &a, NULL));
}
