// SPDX-License-Identifier: MIT
/* Operators that pick out some of a tensor's elements. */
#include <inttypes.h>

#include "compiler/compose/index.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/operators.h"

/* Returns a bound of a slice as a position on an axis of @size, though perhaps not within it. */
static const struct bz_expr *resolve_bound(const struct bz_expr *bound, const struct bz_expr *size)
{
	const struct bz_expr *zero = bz_expr_int(size->pool, 0), *is_negative;
	struct bz_range range = bz_expr_range(bound);

	if (range.low >= BZ_MAX_SIZE)
		return size;
	if (range.high < -BZ_MAX_SIZE)
		return bz_expr_offset(zero, -1);
	is_negative =
		bz_expr_min(bz_expr_max(bz_expr_scale(bound, -1), zero), bz_expr_offset(zero, 1));
	return bz_expr_add(bound, bz_expr_mul(is_negative, size));
}

/* As resolve_bound(), for item @index of @bounds, which may come from data. */
static const struct bz_expr *position_of(struct bz_onnx_call *call, struct bz_onnx_list bounds,
					 size_t index, const struct bz_expr *size)
{
	struct bz_builder *b = call->builder;
	struct bz_value *bound, *limit, *wrapped;

	if (bounds.items[index])
		return resolve_bound(bounds.items[index], size);
	bound = bz_onnx_item_value(call, bounds, index);
	limit = bz_compose_size(b, size);
	wrapped = bz_add(b, bound, limit);
	bound = bz_build_select(b, bz_lt_number(b, bound, 0), wrapped, bound);
	bound = bz_max_number(b, bz_min(b, bound, limit), -1);
	return bz_expr_offset(bz_build_size(b, bz_add_number(b, bound, 1)), -1);
}

/*
 * Returns the length of the slice, and stores its first position in @first. The length clamps no
 * more than it must, so that x[1:] and x[:-1] get the same expression.
 */
static const struct bz_expr *slice_axis(const struct bz_expr *size, const struct bz_expr *start,
					const struct bz_expr *end, int64_t step,
					const struct bz_expr **first)
{
	const struct bz_expr *zero = bz_expr_int(size->pool, 0), *last = bz_expr_offset(size, -1),
			     *distance;

	if (step > 0) {
		start = bz_expr_max(start, zero);
		*first = bz_expr_min(start, size);
		distance = bz_expr_sub(bz_expr_min(end, size), start);
	} else {
		*first = start == last ? last : bz_expr_min(bz_expr_max(start, zero), last);
		distance = bz_expr_sub(*first, bz_expr_max(end, bz_expr_offset(zero, -1)));
	}
	return bz_expr_ceil_div(bz_expr_max(distance, zero),
				bz_expr_int(size->pool, step > 0 ? step : -step));
}

/* A position table is sliced to the input's length, and so limits it. An error is to name it. */
static void note_table(struct bz_onnx_call *call, int axis, const struct bz_expr *end)
{
	const struct bz_expr *limit[] = { end, call->inputs[0]->shape.dims[axis] };

	if (bz_made_by(call->inputs[0], BZ_OP_CONSTANT))
		*bz_map_slot(call->builder->graph->arena, &call->scope->importer->tables, limit,
			     sizeof(limit)) = (void *)call->node->inputs.items[0];
}

/* Returns item @index of @bounds as a position on an axis of @size, between @low and @high. */
static struct bz_value *clamped_bound(struct bz_onnx_call *call, struct bz_onnx_list bounds,
				      size_t index, struct bz_value *size, struct bz_value *low,
				      struct bz_value *high)
{
	struct bz_builder *b = call->builder;
	struct bz_value *bound = bz_onnx_item_value(call, bounds, index);
	struct bz_value *wrapped = bz_add(b, bound, size);

	bound = bz_build_select(b, bz_lt_number(b, bound, 0), wrapped, bound);
	return bz_min(b, bz_max(b, bound, low), high);
}

/* The `slice` primitive has constant steps, so a step that only the run knows makes a gather. */
static struct bz_value *gather_slice(struct bz_onnx_call *call, struct bz_value *x, int axis,
				     const struct bz_onnx_list *lists, size_t index)
{
	struct bz_builder *b = call->builder;
	struct bz_value *size = bz_compose_size(b, x->shape.dims[axis]);
	struct bz_value *step = bz_onnx_item_value(call, lists[2], index), *shift, *high, *start,
			*end, *length;

	step = bz_compose_checked(b, step, bz_compose_with(b, BZ_OP_NE, step, 0),
				  "steps must not be zero");
	step = bz_max_number(b, bz_min_number(b, step, BZ_MAX_SIZE), -BZ_MAX_SIZE);
	/* Going backwards, the bounds are at most size - 1, and the end may be -1. */
	shift = bz_build_unary(b, BZ_OP_NEG,
			       bz_build_cast(b, bz_lt_number(b, step, 0), BRAZE_INT64));
	high = bz_add(b, size, shift);
	start = clamped_bound(call, lists[0], index, size, bz_compose_like(b, size, 0), high);
	end = clamped_bound(call, lists[1], index, size, shift, high);
	/* Rounding up is rounding the negation down. */
	length = bz_build_binary(b, BZ_OP_FLOOR_DIV, bz_sub(b, start, end), step);
	length = bz_max_number(b, bz_build_unary(b, BZ_OP_NEG, length), 0);
	length = bz_count_up(b, bz_build_size(b, length), BRAZE_INT64);
	return bz_compose_take(b, x, bz_add(b, bz_mul(b, length, step), start), axis);
}

static struct bz_value *lower_slice(struct bz_onnx_call *call)
{
	struct bz_onnx_list starts =
		bz_onnx_present(bz_onnx_partial_list(call, "starts", 1), "starts");
	struct bz_onnx_list ends = bz_onnx_present(bz_onnx_partial_list(call, "ends", 2), "ends");
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", 3);
	struct bz_onnx_list strides = bz_onnx_partial_list(call, "steps", 4);
	struct bz_value *x = call->inputs[0];
	const struct bz_expr *firsts[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	if (starts.count > (size_t)shape.rank || ends.count != starts.count ||
	    (listed.items && listed.count != starts.count) ||
	    (strides.items && strides.count != starts.count))
		bz_raise(BRAZE_ERROR_MODEL,
			 "starts, ends, axes and steps must have one length, of at most %d",
			 shape.rank);
	for (int i = 0; i < shape.rank; i++) {
		axes[i] = i;
		firsts[i] = bz_onnx_number(call, 0);
		steps[i] = 1;
	}
	bz_onnx_axes(listed, shape.rank, axes);

	for (size_t i = 0; i < starts.count; i++) {
		int64_t step = 1;
		const struct bz_expr *start, *end;
		int axis = axes[i];

		if (strides.items &&
		    !(strides.items[i] && bz_expr_constant(strides.items[i], &step))) {
			x = gather_slice(call, x, axis,
					 (struct bz_onnx_list[]){ starts, ends, strides }, i);
			shape.dims[axis] = x->shape.dims[axis];
			continue;
		}
		if (!step)
			bz_raise(BRAZE_ERROR_MODEL, "the step of axis %d is zero", axis);
		step = BZ_MAX(BZ_MIN(step, BZ_MAX_SIZE), -BZ_MAX_SIZE);
		start = position_of(call, starts, i, shape.dims[axis]);
		end = position_of(call, ends, i, shape.dims[axis]);
		shape.dims[axis] = slice_axis(shape.dims[axis], start, end, step, &firsts[axis]);
		if (!bz_expr_proves_le(shape.dims[axis], bz_onnx_number(call, 1)))
			steps[axis] = step;
		note_table(call, axis, end);
	}
	return bz_build_slice(call->builder, x, &shape, firsts, steps);
}

/* Without a list the parts are equal, except that from opset 18 on the last may be shorter. */
static struct bz_value *lower_split(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_sizes(call, "split", 1);
	struct bz_value *x = call->inputs[0];
	int axis = bz_onnx_axis(call, 0, x->shape.rank);
	const struct bz_expr *total = x->shape.dims[axis], *start = bz_onnx_number(call, 0);
	const struct bz_expr *share =
		bz_expr_ceil_div(total, bz_onnx_number(call, call->output_count));
	int64_t parts = sizes.count ? (int64_t)sizes.count :
				      bz_onnx_int(call, "num_outputs", call->output_count);

	if (parts != (int64_t)call->output_count)
		bz_raise(BRAZE_ERROR_MODEL, "it makes %" PRId64 " parts, but has %zu outputs",
			 parts, call->output_count);
	for (size_t i = 0; i < call->output_count; i++) {
		bool takes_rest = call->opset >= 18 && i + 1 == call->output_count;
		const struct bz_expr *size = sizes.count ? sizes.items[i] :
					     takes_rest	 ? bz_expr_sub(total, start) :
							   share;

		call->outputs[i] =
			bz_compose_narrow(call->builder, x, axis, start, bz_onnx_size(call, size));
		start = bz_expr_add(start, size);
	}
	bz_onnx_require(call, start, BZ_EQUAL, total);
	return call->outputs[0];
}

static struct bz_value *lower_gather(struct bz_onnx_call *call)
{
	struct bz_value *data = call->inputs[0];

	return bz_compose_take(call->builder, data, call->inputs[1],
			       bz_onnx_axis(call, 0, data->shape.rank));
}

static struct bz_value *lower_gather_elements(struct bz_onnx_call *call)
{
	struct bz_value *data = call->inputs[0];

	return bz_compose_take_along(call->builder, data, call->inputs[1],
				     bz_onnx_axis(call, 0, data->shape.rank));
}

static struct bz_value *lower_gather_nd(struct bz_onnx_call *call)
{
	return bz_compose_take_tuples(call->builder, call->inputs[0], call->inputs[1],
				      bz_onnx_int(call, "batch_dims", 0));
}

/* The first lengths[b] steps of each batch entry are read backwards. */
static struct bz_value *lower_reverse_sequence(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *lengths = bz_onnx_input(call, 1, 1);
	int batch = bz_normalise_axis(bz_onnx_int(call, "batch_axis", 1), x->shape.rank);
	int time = bz_normalise_axis(bz_onnx_int(call, "time_axis", 0), x->shape.rank);
	struct bz_value *steps = bz_build_iota(b, &x->shape, time), *mirrored;

	lengths = bz_compose_lengths(b, lengths, x->shape.dims[time]);
	lengths = bz_compose_broadcast_at(b, lengths, &x->shape, batch);
	mirrored = bz_sub(b, bz_sub_number(b, lengths, 1), steps);
	return bz_compose_take_along(
		b, x, bz_build_select(b, bz_lt(b, steps, lengths), mirrored, steps), time);
}

static struct bz_value *lower_trilu(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *chosen = call->inputs[1], *diagonal, *kept;
	int row_axis = bz_normalise_axis(-2, x->shape.rank);
	struct bz_value *row = bz_build_iota(b, &x->shape, row_axis);

	diagonal = bz_build_binary(b, BZ_OP_SUB, bz_build_iota(b, &x->shape, row_axis + 1), row);
	chosen = chosen ? bz_onnx_scalar(call, chosen) : bz_compose_like(b, diagonal, 0);
	kept = bz_onnx_int(call, "upper", 1) ? bz_compose_binary(b, BZ_OP_LE, chosen, diagonal) :
					       bz_compose_binary(b, BZ_OP_LE, diagonal, chosen);
	return bz_build_select(b, kept, x, bz_compose_like(b, x, 0));
}

const struct bz_onnx_operator bz_onnx_indexing[] = {
	{ "Gather", 2, 2, lower_gather, 0, BZ_ONNX_AS_GIVEN },
	{ "GatherElements", 2, 2, lower_gather_elements, 0, BZ_ONNX_AS_GIVEN },
	{ "GatherND", 2, 2, lower_gather_nd, 0, BZ_ONNX_AS_GIVEN },
	{ "ReverseSequence", 2, 2, lower_reverse_sequence, 0, BZ_ONNX_AS_GIVEN },
	{ "Slice", 1, 5, lower_slice, 0, BZ_ONNX_AS_GIVEN },
	{ "Split", 1, 2, lower_split, 0, BZ_ONNX_AS_GIVEN },
	{ "Trilu", 1, 2, lower_trilu, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
