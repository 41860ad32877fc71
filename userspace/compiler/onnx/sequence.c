// SPDX-License-Identifier: MIT
#include "compiler/onnx/sequence.h"

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/compose/index.h"
#include "compiler/ir/control.h"

static const struct bz_expr *number(struct bz_builder *b, int64_t value)
{
	return bz_expr_int(&b->graph->exprs, value);
}

static void require_element(struct bz_builder *b, const struct bz_expr *length)
{
	bz_graph_require(b->graph, b->block,
			 (struct bz_guard){ number(b, 1), BZ_AT_MOST, length, b->origin });
}

const struct bz_expr *bz_onnx_sequence_length(struct bz_builder *b,
					      const struct bz_onnx_container *sequence)
{
	return sequence->padded ? sequence->padded->shape.dims[0] :
				  number(b, (int64_t)sequence->items.count);
}

static struct bz_value *handle_of(const struct bz_onnx_container *sequence)
{
	return (struct bz_value *)&sequence->handle;
}

static struct bz_value *from_parts(struct bz_builder *b, const struct bz_onnx_form *form,
				   struct bz_value *const *parts)
{
	return bz_onnx_from_parts(b, form, &parts);
}

/* Raises if @sequence is known to be empty. */
static struct bz_onnx_container packed(struct bz_builder *b,
				       const struct bz_onnx_container *sequence)
{
	struct bz_onnx_form form = bz_onnx_form_of(&sequence->handle, SIZE_MAX);
	struct bz_value *parts[BZ_ONNX_MAX_PARTS];

	if (!form.has_elements)
		bz_raise(BRAZE_ERROR_MODEL, "the sequence is always empty");
	bz_onnx_to_parts(b, handle_of(sequence), &form, parts);
	return *bz_onnx_container(from_parts(b, &form, parts));
}

static struct bz_value *is_within(struct bz_builder *b, struct bz_value *x,
				  const struct bz_expr *low, const struct bz_expr *high)
{
	return bz_and(b, bz_le(b, bz_compose_size(b, low), x),
		      bz_le(b, x, bz_compose_size(b, high)));
}

/* Returns @position counted from the start. It fails the run past @last. */
static struct bz_value *resolve(struct bz_builder *b, struct bz_value *position,
				const struct bz_expr *length, const struct bz_expr *last)
{
	position = bz_compose_select(b, bz_lt_number(b, position, 0),
				     bz_add(b, position, bz_compose_size(b, length)), position);
	return bz_compose_checked(b, position, is_within(b, position, number(b, 0), last),
				  "position must be within the sequence");
}

/* Returns the @sizes that elements have on the axis @axis of @padded. One that lacks it fails. */
static struct bz_value *checked_sizes(struct bz_builder *b, struct bz_value *sizes,
				      const struct bz_value *padded, int axis)
{
	return bz_compose_checked(b, sizes,
				  is_within(b, sizes, number(b, 0), padded->shape.dims[axis]),
				  "sequence must have elements of one rank");
}

static struct bz_value *unpad(struct bz_builder *b, struct bz_value *x, int axis,
			      struct bz_value *size)
{
	return bz_compose_narrow(b, x, axis, number(b, 0),
				 bz_build_size(b, checked_sizes(b, size, x, axis)));
}

struct bz_value *bz_onnx_sequence_at(struct bz_builder *b, const struct bz_onnx_container *sequence,
				     struct bz_value *position)
{
	struct bz_onnx_container all = packed(b, sequence);
	const struct bz_expr *length = all.padded->shape.dims[0];
	struct bz_value *x, *sizes;

	position = resolve(b, position, length, bz_expr_offset(length, -1));
	x = bz_compose_take(b, all.padded, position, 0);
	sizes = bz_compose_take(b, all.shapes, position, 0);
	for (int axis = 0; axis < x->shape.rank; axis++)
		if (all.ragged >> axis & 1)
			x = unpad(b, x, axis, bz_compose_pick(b, sizes, 0, axis));
	return x;
}

static struct bz_value *select_elements(struct bz_builder *b, struct bz_onnx_container all,
					struct bz_value *indices)
{
	all.padded = bz_compose_take(b, all.padded, indices, 0);
	all.shapes = bz_compose_take(b, all.shapes, indices, 0);
	return bz_onnx_contain(b, all.handle.dtype, all);
}

struct bz_value *bz_onnx_sequence_erase(struct bz_builder *b,
					const struct bz_onnx_container *sequence,
					struct bz_value *position)
{
	struct bz_onnx_container all = packed(b, sequence);
	const struct bz_expr *length = all.padded->shape.dims[0],
			     *left = bz_expr_offset(length, -1);
	struct bz_value *index;

	require_element(b, length);
	index = bz_count_up(b, left, BRAZE_INT64);
	return select_elements(
		b, all,
		bz_compose_select(b, bz_lt(b, index, resolve(b, position, length, left)), index,
				  bz_add_number(b, index, 1)));
}

struct bz_value *bz_onnx_sequence_insert(struct bz_builder *b,
					 const struct bz_onnx_container *sequence,
					 struct bz_value *x, struct bz_value *position)
{
	const struct bz_expr *length = bz_onnx_sequence_length(b, sequence);
	struct bz_value *added = bz_onnx_sequence(b, sequence->handle.dtype, &x, 1), *index,
			*source;
	struct bz_onnx_form form = bz_onnx_form_of(&sequence->handle, SIZE_MAX);
	struct bz_value *parts[BZ_ONNX_MAX_PARTS], *last[BZ_ONNX_MAX_PARTS];

	bz_onnx_widen_form(&form, bz_onnx_form_of(added, SIZE_MAX));
	bz_onnx_to_parts(b, handle_of(sequence), &form, parts);
	bz_onnx_to_parts(b, added, &form, last);
	bz_onnx_join_parts(b, parts, last);
	added = from_parts(b, &form, parts);
	if (!position)
		return added;
	position = resolve(b, position, length, length);
	index = bz_count_up(b, bz_expr_offset(length, 1), BRAZE_INT64);
	source = bz_compose_select(b, bz_lt(b, index, position), index, bz_sub_number(b, index, 1));
	return select_elements(b, *bz_onnx_container(added),
			       bz_compose_select(b, bz_eq(b, index, position),
						 bz_compose_size(b, length), source));
}

/* Returns the size that all elements have on @axis. If they differ, the run fails. */
static struct bz_value *common_size(struct bz_builder *b, const struct bz_onnx_container *all,
				    int axis)
{
	struct bz_value *sizes = bz_compose_pick(b, all->shapes, 1, axis);
	struct bz_value *most = bz_compose_reduce(b, BZ_OP_MAX, sizes, 1, false);

	return bz_compose_checked(b, most,
				  bz_eq(b, most, bz_compose_reduce(b, BZ_OP_MIN, sizes, 1, false)),
				  "tensors must have shapes that fit together");
}

static struct bz_value *concat_packed(struct bz_builder *b, const struct bz_onnx_container *all,
				      int axis, bool stacks)
{
	struct bz_value *x = all->padded, *sizes, *is_real;

	require_element(b, x->shape.dims[0]);
	for (int i = 0; i < x->shape.rank - 1; i++)
		if (all->ragged >> i & 1 && (stacks || i != axis))
			x = unpad(b, x, 1 + i, common_size(b, all, i));
	x = bz_compose_move_axis(b, x, 0, axis);
	if (stacks)
		return x;
	if (!(all->ragged >> axis & 1))
		return bz_compose_merge_axes(b, x, axis, 2);
	sizes = checked_sizes(b, bz_compose_pick(b, all->shapes, 1, axis), x, axis + 1);
	is_real = bz_lt(b, bz_count_up(b, x->shape.dims[axis + 1], BRAZE_INT64),
			bz_compose_unsqueeze(b, sizes, 1));
	return bz_compose_take(b, bz_compose_merge_axes(b, x, axis, 2),
			       bz_compose_where_true(b, is_real), axis);
}

struct bz_value *bz_onnx_sequence_concat(struct bz_builder *b,
					 const struct bz_onnx_container *sequence, int64_t axis,
					 bool stacks)
{
	struct bz_onnx_form form = bz_onnx_form_of(&sequence->handle, SIZE_MAX);

	if (!form.has_elements)
		bz_raise(BRAZE_ERROR_MODEL, "the sequence is always empty");
	axis = bz_normalise_axis(axis, form.shape.rank + stacks);
	if (sequence->padded)
		return concat_packed(b, sequence, (int)axis, stacks);
	bz_vec_each(item, &sequence->items)
		if ((*item)->shape.rank != form.shape.rank)
			bz_raise(BRAZE_ERROR_MODEL, "the tensors have different numbers of axes");
	return (stacks ? bz_compose_stack : bz_build_concat)(b, sequence->items.items,
							     sequence->items.count, (int)axis);
}

struct bz_value *bz_onnx_sequence_unstack(struct bz_builder *b, struct bz_value *x)
{
	struct bz_shape row = { 1, { number(b, x->shape.rank - 1) } };
	struct bz_shape table = { 2, { x->shape.dims[0], row.dims[0] } };
	struct bz_onnx_container all = { .is_sequence = true, .padded = x };

	all.shapes = x->shape.rank > 1 ?
			     bz_compose_broadcast(b, bz_build_sizes(b, &row, x->shape.dims + 1),
						  &table) :
			     bz_zeros(b, BRAZE_INT64, &table);
	return bz_onnx_contain(b, x->dtype, all);
}

struct bz_value *bz_onnx_sequence_split(struct bz_builder *b, struct bz_value *x, int axis,
					struct bz_value *lengths)
{
	struct bz_value *total = bz_compose_size(b, x->shape.dims[axis]), *widest, *index, *is_axis;
	struct bz_onnx_container all;

	lengths = bz_compose_lengths(b, lengths, x->shape.dims[axis]);
	widest = bz_max_number(b, bz_compose_reduce(b, BZ_OP_MAX, lengths, 1, false), 0);
	widest = bz_compose_checked(
		b, widest, bz_eq(b, bz_compose_reduce(b, BZ_OP_ADD, lengths, 1, false), total),
		"split must add up to the size of the axis");
	index = bz_compose_unsqueeze(
		b, bz_compose_cumulative(b, BZ_OP_ADD, lengths, 0, true, false), 1);
	index = bz_add(b, index, bz_count_up(b, bz_build_size(b, widest), BRAZE_INT64));
	x = bz_compose_take(b, x, bz_min(b, index, bz_sub_number(b, total, 1)), axis);

	all = *bz_onnx_container(bz_onnx_sequence_unstack(b, bz_compose_move_axis(b, x, axis, 0)));
	is_axis = bz_eq_number(b, bz_count_up(b, all.shapes->shape.dims[1], BRAZE_INT64), axis);
	all.shapes = bz_compose_select(b, is_axis, bz_compose_unsqueeze(b, lengths, 1), all.shapes);
	all.ragged = 1u << axis;
	return bz_onnx_contain(b, x->dtype, all);
}
