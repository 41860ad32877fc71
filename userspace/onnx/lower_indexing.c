// SPDX-License-Identifier: MIT
/* Operators that pick out some of a tensor's elements. */
#include <inttypes.h>

#include "onnx/operators.h"

/* A bound of a slice as a position on an axis of @size, though perhaps not within it. */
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

	start = resolve_bound(start, size);
	end = resolve_bound(end, size);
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

static struct bz_value *lower_slice(struct bz_onnx_call *call)
{
	struct bz_onnx_list starts = bz_onnx_required_list(call, "starts", 1);
	struct bz_onnx_list ends = bz_onnx_required_list(call, "ends", 2);
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", 3);
	struct bz_onnx_list strides = bz_onnx_list(call, "steps", 4);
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
		int64_t step = strides.items ? bz_onnx_fixed(strides.items[i], "steps") : 1;
		int axis = axes[i];

		if (!step)
			bz_raise(BRAZE_ERROR_MODEL, "the step of axis %d is zero", axis);
		step = BZ_MAX(BZ_MIN(step, BZ_MAX_SIZE), -BZ_MAX_SIZE);
		shape.dims[axis] = slice_axis(shape.dims[axis], starts.items[i], ends.items[i],
					      step, &firsts[axis]);
		if (!bz_expr_proves_le(shape.dims[axis], bz_onnx_number(call, 1)))
			steps[axis] = step;
	}
	return bz_build_slice(call->builder, x, &shape, firsts, steps);
}

/* Without a list the parts are equal, except that from opset 18 on the last may be shorter. */
static struct bz_value *lower_split(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_list(call, "split", 1);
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

static struct bz_value *wide_indices(struct bz_onnx_call *call)
{
	struct bz_value *indices = call->inputs[1];

	if (!bz_dtype_is(indices->dtype, BZ_CLASS_SIGNED))
		bz_raise(BRAZE_ERROR_MODEL, "indices must be signed integers, not %s",
			 bz_dtypes[indices->dtype].name);
	return bz_compose_cast(call->builder, indices, BRAZE_INT64);
}

static struct bz_value *lower_gather_elements(struct bz_onnx_call *call)
{
	struct bz_value *data = call->inputs[0], *indices = wide_indices(call);
	int axis = bz_onnx_axis(call, 0, data->shape.rank), axes[BRAZE_MAX_RANK] = { 0 };

	if (indices->shape.rank != data->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "data has %d axes, but indices has %d",
			 data->shape.rank, indices->shape.rank);
	for (int i = 0; i < data->shape.rank; i++)
		axes[i] = i == axis ? BZ_INDEXED : i;
	return bz_build_gather(call->builder, (struct bz_value *[]){ data, indices }, 2, axes);
}

static struct bz_value *lower_gather_nd(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *data = call->inputs[0], *indices = wide_indices(call);
	struct bz_value *operands[1 + BRAZE_MAX_RANK] = { data };
	int last = bz_normalise_axis(-1, indices->shape.rank), axes[BRAZE_MAX_RANK] = { 0 };
	int64_t depth = bz_onnx_fixed(indices->shape.dims[last], "the last size of indices");
	int64_t batch = bz_onnx_int(call, "batch_dims", 0);
	struct bz_shape tuples = { 0 }, shape;

	if (batch < 0 || batch > last || depth < 1 || depth > data->shape.rank - batch)
		bz_raise(BRAZE_ERROR_MODEL,
			 "%" PRId64 " batch axes and %" PRId64
			 " indices do not fit data of %d axes",
			 batch, depth, data->shape.rank);
	for (int i = 0; i < last; i++)
		bz_shape_append(&tuples, indices->shape.dims[i]);
	shape = tuples;
	for (int i = 0; i < data->shape.rank; i++) {
		if (i < batch) {
			bz_onnx_require(call, shape.dims[i], BZ_EQUAL, data->shape.dims[i]);
			axes[i] = i;
		} else if (i < batch + depth) {
			axes[i] = BZ_INDEXED;
		} else {
			axes[i] = shape.rank;
			bz_shape_append(&shape, data->shape.dims[i]);
		}
	}
	for (int i = 0; i < depth; i++) {
		struct bz_value *index = bz_compose_narrow(
			b, indices, last, bz_onnx_number(call, i), bz_onnx_number(call, 1));

		operands[1 + i] =
			bz_compose_broadcast_at(b, bz_build_reshape(b, index, &tuples), &shape, 0);
	}
	return bz_build_gather(b, operands, 1 + depth, axes);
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
	{ "Slice", 1, 5, lower_slice, 0, BZ_ONNX_AS_GIVEN },
	{ "Split", 1, 2, lower_split, 0, BZ_ONNX_AS_GIVEN },
	{ "Trilu", 1, 2, lower_trilu, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
