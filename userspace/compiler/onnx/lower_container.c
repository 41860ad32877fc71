// SPDX-License-Identifier: MIT
/* Operators on sequences and optionals. Where lengths and positions are known, they build nothing.
 */
#include <inttypes.h>

#include "compiler/compose/index.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/sequence.h"

/* A split into more parts than this is packed, rather than give each part nodes of its own. */
#define MOST_LISTED 256

static struct bz_value *lower_identity(struct bz_onnx_call *call)
{
	return call->inputs[0];
}

static struct bz_value *flag(struct bz_onnx_call *call, bool value)
{
	return bz_compose_splat(call->builder, BRAZE_BOOL, &(struct bz_shape){ 0 },
				(union bz_scalar){ .natural = value });
}

static struct bz_value *lower_optional(struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *type = bz_onnx_attribute(call, "type", BZ_ONNX_TYPE);
	struct bz_arena *arena = call->builder->graph->arena;
	struct bz_value *x = call->inputs[0];
	struct bz_onnx_container optional = { 0 };
	struct bz_onnx_value_info info = { 0 };

	if (!x && !type)
		bz_raise(BRAZE_ERROR_MODEL, "it needs an input or the attribute type");
	if (!x) {
		bz_onnx_read_type(arena, type->bytes, &info);
		optional.is_sequence = info.is_sequence;
	} else if (bz_onnx_container(x)) {
		optional = *bz_onnx_sequence_input(call, 0);
	} else {
		bz_vec_push(arena, &optional.items, x);
	}
	optional.present = flag(call, x);
	return bz_onnx_contain(call->builder, x ? x->dtype : bz_onnx_dtype(info.element_type),
			       optional);
}

static struct bz_value *lower_has_element(struct bz_onnx_call *call)
{
	const struct bz_onnx_container *optional = bz_onnx_container(call->inputs[0]);

	return optional && optional->present ? optional->present : flag(call, call->inputs[0]);
}

static struct bz_value *lower_get_element(struct bz_onnx_call *call)
{
	return bz_onnx_unwrap(call->builder, call->inputs[0]);
}

static struct bz_value *lower_empty(struct bz_onnx_call *call)
{
	return bz_onnx_sequence(call->builder, bz_onnx_type(call, "dtype", BRAZE_FLOAT32), NULL, 0);
}

static struct bz_value *lower_construct(struct bz_onnx_call *call)
{
	return bz_onnx_sequence(call->builder, call->inputs[0]->dtype, call->inputs,
				call->input_count);
}

static struct bz_value *lower_length(struct bz_onnx_call *call)
{
	return bz_compose_size(
		call->builder,
		bz_onnx_sequence_length(call->builder, bz_onnx_sequence_input(call, 0)));
}

/* Returns input @input as a position, or the last one if the node leaves it out. */
static struct bz_value *position(struct bz_onnx_call *call, size_t input)
{
	struct bz_value *x = bz_onnx_tensor_input(call, input);

	return x ? bz_compose_indices(call->builder, bz_onnx_scalar(call, x)) :
		   bz_compose_size(call->builder, bz_onnx_number(call, -1));
}

/*
 * Returns whether @sequence is a list and input @input is a constant. If so, stores that in @index,
 * counted from the start. It may be @beyond the last element, which is also the default.
 */
static bool known_index(struct bz_onnx_call *call, const struct bz_onnx_container *sequence,
			size_t input, int beyond, size_t *index)
{
	int64_t count = (int64_t)sequence->items.count, last = count - 1 + beyond, at = last;
	const struct bz_expr *known = bz_onnx_tensor_input(call, input) ?
					      bz_onnx_known_item(call, call->inputs[input], 0) :
					      bz_onnx_number(call, last);

	if (sequence->padded || !known || !bz_expr_constant(known, &at))
		return false;
	if (at < -count || at > last)
		bz_raise(BRAZE_ERROR_MODEL,
			 "position %" PRId64 " is outside a sequence of %" PRId64 " tensors", at,
			 count);
	*index = (size_t)(at < 0 ? at + count : at);
	return true;
}

static struct bz_value *lower_at(struct bz_onnx_call *call)
{
	const struct bz_onnx_container *sequence = bz_onnx_sequence_input(call, 0);
	size_t index;

	return known_index(call, sequence, 1, 0, &index) ?
		       sequence->items.items[index] :
		       bz_onnx_sequence_at(call->builder, sequence, position(call, 1));
}

/* Returns the list @sequence with @x before its item @index, or for NULL without that item. */
static struct bz_value *splice(struct bz_onnx_call *call, const struct bz_onnx_container *sequence,
			       size_t index, struct bz_value *x)
{
	struct bz_arena *arena = call->builder->graph->arena;
	BZ_VEC(struct bz_value *) items = { 0 };

	for (size_t i = 0; i <= sequence->items.count; i++) {
		if (i == index && x)
			bz_vec_push(arena, &items, x);
		if (i < sequence->items.count && (i != index || x))
			bz_vec_push(arena, &items, sequence->items.items[i]);
	}
	return bz_onnx_sequence(call->builder, sequence->handle.dtype, items.items, items.count);
}

static struct bz_value *lower_insert(struct bz_onnx_call *call)
{
	const struct bz_onnx_container *sequence = bz_onnx_sequence_input(call, 0);
	size_t index;

	if (sequence->items.count < MOST_LISTED && known_index(call, sequence, 2, 1, &index))
		return splice(call, sequence, index, call->inputs[1]);
	return bz_onnx_sequence_insert(call->builder, sequence, call->inputs[1],
				       call->inputs[2] ? position(call, 2) : NULL);
}

static struct bz_value *lower_erase(struct bz_onnx_call *call)
{
	const struct bz_onnx_container *sequence = bz_onnx_sequence_input(call, 0);
	size_t index;

	if (sequence->items.count <= MOST_LISTED && known_index(call, sequence, 1, 0, &index))
		return splice(call, sequence, index, NULL);
	return bz_onnx_sequence_erase(call->builder, sequence, position(call, 1));
}

static struct bz_value *lower_concat(struct bz_onnx_call *call)
{
	return bz_onnx_sequence_concat(call->builder, bz_onnx_sequence_input(call, 0),
				       bz_onnx_required_int(call, "axis"),
				       bz_onnx_int(call, "new_axis", 0));
}

static bool is_few(const struct bz_expr *count, int64_t *value)
{
	return bz_expr_constant(count, value) && *value <= MOST_LISTED;
}

static struct bz_value *split_listed(struct bz_onnx_call *call, int axis,
				     struct bz_onnx_list lengths, bool squeezes)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	struct bz_value **items = bz_new_array(b->graph->arena, struct bz_value *, lengths.count);
	const struct bz_expr *start = bz_onnx_number(call, 0);

	for (size_t i = 0; i < lengths.count; i++) {
		items[i] = squeezes ? bz_compose_pick(b, x, axis, (int64_t)i) :
				      bz_compose_narrow(b, x, axis, start, lengths.items[i]);
		start = bz_expr_add(start, lengths.items[i]);
	}
	bz_onnx_require(call, start, BZ_EQUAL, x->shape.dims[axis]);
	return bz_onnx_sequence(b, x->dtype, items, lengths.count);
}

/* Every part but the last has the length @chunk. */
static struct bz_value *split_evenly(struct bz_onnx_call *call, int axis,
				     const struct bz_expr *chunk, bool squeezes)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *length = bz_compose_size(b, chunk), *rest;
	const struct bz_expr *size = x->shape.dims[axis], *count;
	struct bz_onnx_list lengths = { 0 };
	int64_t few;

	bz_onnx_require(call, bz_onnx_number(call, 1), BZ_AT_MOST, chunk);
	count = bz_expr_ceil_div(size, chunk);
	if (is_few(count, &few)) {
		lengths.items = bz_new_array(b->graph->arena, const struct bz_expr *, few);
		for (int64_t i = 0; i < few; i++)
			lengths.items[lengths.count++] =
				bz_expr_min(chunk, bz_expr_sub(size, bz_expr_scale(chunk, i)));
		return split_listed(call, axis, lengths, squeezes);
	}
	if (bz_expr_mul(count, chunk) == size) {
		x = squeezes ? x : bz_compose_split_axis(b, x, axis, count, chunk);
		return bz_onnx_sequence_unstack(b, bz_compose_move_axis(b, x, axis, 0));
	}
	rest = bz_sub(b, bz_compose_size(b, size),
		      bz_mul(b, bz_count_up(b, count, BRAZE_INT64), length));
	return bz_onnx_sequence_split(b, x, axis, bz_min(b, rest, length));
}

static struct bz_value *lower_split(struct bz_onnx_call *call)
{
	int axis = bz_onnx_axis(call, 0, call->inputs[0]->shape.rank);
	struct bz_value *split = call->inputs[1];

	if (!split)
		return split_evenly(call, axis, bz_onnx_number(call, 1),
				    !bz_onnx_int(call, "keepdims", 1));
	if (!split->shape.rank)
		return split_evenly(call, axis, bz_onnx_sizes(call, "split", 1).items[0], false);
	if (is_few(bz_onnx_input(call, 1, 1)->shape.dims[0], &(int64_t){ 0 }))
		return split_listed(call, axis, bz_onnx_sizes(call, "split", 1), false);
	return bz_onnx_sequence_split(call->builder, call->inputs[0], axis, split);
}

const struct bz_onnx_operator bz_onnx_containers[] = {
	{ "ConcatFromSequence", 1, 1, lower_concat, 0, BZ_ONNX_PASSES_ON },
	{ "Identity", 1, 1, lower_identity, 0, BZ_ONNX_PASSES_ON },
	{ "Optional", 0, 1, lower_optional, 0, BZ_ONNX_PASSES_ON },
	{ "OptionalGetElement", 1, 1, lower_get_element, 0, BZ_ONNX_PASSES_ON },
	{ "OptionalHasElement", 0, 1, lower_has_element, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceAt", 2, 2, lower_at, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceConstruct", 1, BZ_VARIADIC, lower_construct, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceEmpty", 0, 0, lower_empty, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceErase", 1, 2, lower_erase, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceInsert", 2, 3, lower_insert, 0, BZ_ONNX_PASSES_ON },
	{ "SequenceLength", 1, 1, lower_length, 0, BZ_ONNX_PASSES_ON },
	{ "SplitToSequence", 1, 2, lower_split, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
