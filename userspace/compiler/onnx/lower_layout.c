// SPDX-License-Identifier: MIT
/* Operators that rearrange, repeat or join whole tensors. */
#include <inttypes.h>

#include "compiler/compose/fold.h"
#include "compiler/ir/control.h"
#include "compiler/ir/scope.h"
#include "compiler/onnx/broadcast.h"
#include "compiler/onnx/flow.h"
#include "compiler/onnx/operators.h"

static const struct bz_expr *product_of(struct bz_onnx_call *call, const struct bz_shape *shape,
					int first, int end)
{
	const struct bz_expr *product = bz_onnx_number(call, 1);

	for (int i = first; i < end; i++)
		product = bz_expr_mul(product, shape->dims[i]);
	return product;
}

/* Gives each item that comes from data a symbol, once the run has resolved any code in it. */
static void measure_shape(struct bz_onnx_call *call, struct bz_onnx_list sizes, bool zero_copies)
{
	struct bz_builder *b = call->builder;
	const struct bz_shape *from = &call->inputs[0]->shape;
	struct bz_value **values = bz_new_array(b->graph->arena, struct bz_value *, sizes.count);
	struct bz_value *rest = bz_compose_size(b, product_of(call, from, 0, from->rank));

	for (size_t i = 0; i < sizes.count; i++) {
		values[i] = bz_onnx_item_value(call, sizes, i);
		if (zero_copies && i < (size_t)from->rank) {
			struct bz_value *copies = bz_eq_number(b, values[i], 0);

			values[i] = bz_build_select(b, copies, bz_compose_size(b, from->dims[i]),
						    values[i]);
		}
		rest = bz_div(b, rest, bz_build_unary(b, BZ_OP_ABS, values[i]));
	}
	for (size_t i = 0; i < sizes.count; i++)
		if (!sizes.items[i])
			sizes.items[i] =
				bz_build_size(b, bz_build_select(b, bz_eq_number(b, values[i], -1),
								 rest, values[i]));
}

static bool is_complete(struct bz_onnx_list list)
{
	for (size_t i = 0; i < list.count; i++)
		if (!list.items[i])
			return false;
	return true;
}

/*
 * Returns whether the input is empty if item @index is 0, while the other items would still hold
 * elements.
 */
static bool cannot_copy(struct bz_onnx_call *call, struct bz_onnx_list sizes, size_t index)
{
	const struct bz_shape *from = &call->inputs[0]->shape;
	const struct bz_expr *product = sizes.items[index];

	for (size_t i = 0; i < sizes.count; i++) {
		if (i == index)
			continue;
		if (!sizes.items[i] || bz_expr_range(sizes.items[i]).low < 1)
			return false;
		product = bz_expr_mul(product, sizes.items[i]);
	}
	return product == product_of(call, from, 0, from->rank);
}

/* Returns whether fusion, or a state, may depend on recognising @size in the result's shape. */
static bool must_stay_plain(const struct bz_onnx_call *call, const struct bz_expr *size)
{
	const struct bz_value *x = call->inputs[0];

	if (!bz_expr_is_symbol(size) || call->scope->importer->source->has_state)
		return true;
	for (int axis = 0; axis < x->shape.rank; axis++)
		if (bz_has_symbol(x->shape.dims[axis], size))
			return true;
	return bz_onnx_follows_matmul(x);
}

/*
 * A symbolic size that turns out to be 0 copies the input's size too. Spelling that out hides which
 * axes the reshape merges and splits, so where that matters the optimistic import guards against 0.
 */
static void resolve_symbolic_zeros(struct bz_onnx_call *call, struct bz_onnx_list sizes)
{
	const struct bz_shape *from = &call->inputs[0]->shape;
	const struct bz_expr *one = bz_onnx_number(call, 1);

	for (size_t i = 0; i < BZ_MIN(sizes.count, (size_t)from->rank); i++) {
		const struct bz_expr *size = sizes.items[i], *is_zero;

		if (!size || size == from->dims[i] || bz_expr_constant(size, &(int64_t){ 0 }) ||
		    bz_expr_proves_le(bz_expr_min(from->dims[i], one), size) ||
		    cannot_copy(call, sizes, i))
			continue;
		if (must_stay_plain(call, size) && bz_onnx_may_assume(call)) {
			bz_onnx_require(call, bz_expr_min(from->dims[i], one), BZ_AT_MOST, size);
			continue;
		}
		is_zero = bz_expr_sub(one, bz_expr_min(bz_onnx_size(call, size), one));
		sizes.items[i] = bz_expr_max(size, bz_expr_mul(is_zero, from->dims[i]));
	}
}

/* Here the codes 0 (as in the input) and -1 (what is left) become real sizes. */
static struct bz_value *lower_reshape(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_partial_list(call, "shape", 1);
	bool zero_copies = !bz_onnx_int(call, "allowzero", 0);
	struct bz_value *x = call->inputs[0];
	struct bz_shape shape = { 0 };
	int open = -1;

	if (zero_copies)
		resolve_symbolic_zeros(call, sizes);
	if (!is_complete(sizes))
		measure_shape(call, sizes, zero_copies);
	for (size_t i = 0; i < sizes.count; i++) {
		const struct bz_expr *size = sizes.items[i];

		if (bz_expr_is(size, -1)) {
			if (open >= 0)
				bz_raise(BRAZE_ERROR_MODEL, "shape has more than one -1");
			open = shape.rank;
			size = bz_onnx_number(call, 1);
		} else if (zero_copies && bz_expr_is(size, 0)) {
			size = x->shape.dims[bz_normalise_axis(i, x->shape.rank)];
		}
		bz_shape_append(&shape, bz_onnx_size(call, size));
	}
	if (open >= 0)
		shape.dims[open] = bz_expr_floor_div(product_of(call, &x->shape, 0, x->shape.rank),
						     product_of(call, &shape, 0, shape.rank));
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_flatten(struct bz_onnx_call *call)
{
	struct bz_value *x = call->inputs[0];
	int rank = x->shape.rank;
	int axis = bz_onnx_int(call, "axis", 1) == rank ? rank : bz_onnx_axis(call, 1, rank);
	struct bz_shape shape = { 0 };

	bz_shape_append(&shape, product_of(call, &x->shape, 0, axis));
	bz_shape_append(&shape, product_of(call, &x->shape, axis, rank));
	return bz_compose_reshape(call->builder, x, &shape);
}

/* With no axes listed, a size that is 1 at run time changes the rank. */
static bool is_squeezed(struct bz_onnx_call *call, const struct bz_expr *size, int axis)
{
	const struct bz_expr *one = bz_onnx_number(call, 1);
	struct bz_guard guard = { one, BZ_AT_MOST, bz_expr_distance(size, one),
				  call->builder->origin };
	struct bz_range range = bz_expr_range(size);
	struct bz_graph *graph = call->builder->graph;

	if (range.low > 1 || range.high < 1 || range.low == range.high)
		return range.low == 1;
	if (bz_onnx_is_from_data(call, size) &&
	    bz_onnx_guess(call, bz_format(graph->arena, "axis %d", axis), &guard.origin))
		guard = (struct bz_guard){ size, BZ_EQUAL, one, guard.origin };
	bz_graph_require(graph, call->builder->block, guard);
	return guard.relation == BZ_EQUAL;
}

static struct bz_value *lower_squeeze(struct bz_onnx_call *call)
{
	struct bz_onnx_list list = bz_onnx_list(call, "axes", 1);
	struct bz_value *x = call->inputs[0];
	uint32_t axes = bz_onnx_axes(list, x->shape.rank, NULL);
	struct bz_shape shape = { 0 };

	for (int i = 0; i < x->shape.rank; i++) {
		const struct bz_expr *size = x->shape.dims[i];

		if (axes >> i & 1)
			bz_onnx_require(call, size, BZ_EQUAL, bz_onnx_number(call, 1));
		else if (list.count || !is_squeezed(call, size, i))
			bz_shape_append(&shape, size);
	}
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_unsqueeze(struct bz_onnx_call *call)
{
	struct bz_onnx_list list = bz_onnx_present(bz_onnx_list(call, "axes", 1), "axes");
	struct bz_value *x = call->inputs[0];
	struct bz_shape shape = x->shape;
	uint32_t axes;

	for (size_t i = 0; i < list.count; i++)
		bz_shape_append(&shape, NULL);
	axes = bz_onnx_axes(list, shape.rank, NULL);
	for (int i = 0, kept = 0; i < shape.rank; i++)
		shape.dims[i] = axes >> i & 1 ? bz_onnx_number(call, 1) : x->shape.dims[kept++];
	return bz_compose_reshape(call->builder, x, &shape);
}

static struct bz_value *lower_transpose(struct bz_onnx_call *call)
{
	struct bz_onnx_list permutation = bz_onnx_list(call, "perm", 1);
	struct bz_value *x = call->inputs[0];
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (permutation.items && permutation.count != (size_t)x->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "perm lists %zu axes, but the input has %d",
			 permutation.count, x->shape.rank);
	for (int i = 0; i < x->shape.rank; i++)
		axes[i] = x->shape.rank - 1 - i;
	bz_onnx_axes(permutation, x->shape.rank, axes);
	return bz_build_transpose(call->builder, x, axes);
}

static struct bz_value *lower_expand(struct bz_onnx_call *call)
{
	struct bz_shape asked = bz_onnx_shape(call, bz_onnx_sizes(call, "shape", 1));

	return bz_onnx_expand(call, call->inputs[0], &asked);
}

/* Broadcasts along a new axis before @axis, and merges the two. */
static struct bz_value *repeat_axis(struct bz_builder *b, struct bz_value *x, int axis,
				    const struct bz_expr *repeats)
{
	struct bz_shape apart = { 0 }, merged = x->shape;

	merged.dims[axis] = bz_expr_mul(repeats, x->shape.dims[axis]);
	if (bz_expr_is(x->shape.dims[axis], 1))
		return bz_compose_broadcast(b, x, &merged);
	for (int i = 0; i < x->shape.rank; i++) {
		if (i == axis)
			bz_shape_append(&apart, repeats);
		bz_shape_append(&apart, x->shape.dims[i]);
	}
	return bz_build_reshape(b, bz_compose_spread(b, x, &apart, 1u << axis), &merged);
}

static struct bz_value *lower_tile(struct bz_onnx_call *call)
{
	struct bz_onnx_list repeats = bz_onnx_sizes(call, "repeats", 1);
	struct bz_value *x = call->inputs[0];

	if (repeats.count != (size_t)x->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "repeats lists %zu axes, but the input has %d",
			 repeats.count, x->shape.rank);
	for (int i = 0; i < x->shape.rank; i++)
		if (!bz_expr_is(repeats.items[i], 1))
			x = repeat_axis(call->builder, x, i, bz_onnx_size(call, repeats.items[i]));
	return x;
}

static struct bz_value *lower_concat(struct bz_onnx_call *call)
{
	int axis =
		bz_normalise_axis(bz_onnx_required_int(call, "axis"), call->inputs[0]->shape.rank);

	return bz_build_concat(call->builder, call->inputs, call->input_count, axis);
}

enum pad_mode {
	PAD_CONSTANT,
	PAD_EDGE,
	PAD_REFLECT,
	PAD_WRAP,
};

/* Negative amounts cut first, and what is left is then repeated. */
static struct bz_value *pad_with_copies(struct bz_builder *b, struct bz_value *x, int axis,
					enum pad_mode mode, const struct bz_expr *start,
					const struct bz_expr *size)
{
	const struct bz_expr *zero = bz_expr_int(size->pool, 0);
	const struct bz_expr *cut = bz_expr_max(bz_expr_scale(start, -1), zero);
	const struct bz_expr *kept =
		bz_expr_sub(bz_expr_min(x->shape.dims[axis], bz_expr_sub(size, start)), cut);
	struct bz_value *last = bz_compose_size(b, bz_expr_offset(kept, -1));
	struct bz_value *at = bz_count_up(b, size, BRAZE_INT64), *period;

	at = bz_sub(b, at, bz_compose_size(b, bz_expr_max(start, zero)));
	if (mode == PAD_EDGE) {
		at = bz_min(b, bz_max_number(b, at, 0), last);
	} else if (mode == PAD_WRAP) {
		at = bz_compose_binary(b, BZ_OP_MOD, at, bz_add_number(b, last, 1));
	} else {
		period = bz_mul_number(b, last, 2);
		at = bz_compose_binary(b, BZ_OP_MOD, at, period);
		at = bz_min(b, at, bz_sub(b, period, at));
	}
	return bz_compose_take(b, x, bz_add(b, at, bz_compose_size(b, cut)), axis);
}

/* Where the data ends on an axis of @size (0 if it is all cut off), and where the result does. */
static void measure_padding(struct bz_onnx_call *call, struct bz_onnx_list pads, size_t index,
			    const struct bz_expr *size, const struct bz_expr **ends)
{
	const struct bz_expr *before = pads.items[index],
			     *after = pads.items[pads.count / 2 + index];
	struct bz_builder *b = call->builder;
	struct bz_value *end;

	if (before && after) {
		ends[0] = bz_expr_add(size, before);
		ends[1] = bz_onnx_size(call, bz_expr_add(ends[0], after));
		return;
	}
	end = bz_onnx_item_value(call, pads, index);
	end = bz_add(b, end, bz_compose_size(b, size));
	ends[0] = before ? bz_expr_add(size, before) : bz_build_size(b, bz_max_number(b, end, 0));
	ends[1] = bz_build_size(
		b, bz_add(b, end, bz_onnx_item_value(call, pads, pads.count / 2 + index)));
}

/* Two huge amounts can cancel, and leave a small result whose positions overflow. */
static void check_padding(const struct bz_expr *amount)
{
	int64_t fixed;

	if (amount && bz_expr_constant(amount, &fixed) &&
	    (fixed < -BZ_MAX_SIZE || fixed > BZ_MAX_SIZE))
		bz_raise(BRAZE_ERROR_MODEL, "pads cannot hold %" PRId64, fixed);
}

static struct bz_value *lower_pad(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_onnx_list pads = bz_onnx_present(bz_onnx_partial_list(call, "pads", 1), "pads");
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", 3);
	enum pad_mode mode = bz_onnx_choice(
		call, "mode", (const char *[]){ "constant", "edge", "reflect", "wrap", NULL });
	struct bz_value *x = call->inputs[0], *fill = call->inputs[2];
	size_t count = listed.items ? listed.count : (size_t)x->shape.rank;
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	for (int i = 0; i < shape.rank; i++) {
		axes[i] = i;
		starts[i] = bz_onnx_number(call, 0);
	}
	bz_onnx_axes(listed, shape.rank, axes);
	if (pads.count != 2 * count)
		bz_raise(BRAZE_ERROR_MODEL, "pads has %zu numbers for %zu axes", pads.count, count);
	for (size_t i = 0; i < pads.count; i++)
		check_padding(pads.items[i]);
	for (size_t i = 0; i < count; i++) {
		const struct bz_expr *ends[2];

		measure_padding(call, pads, i, shape.dims[axes[i]], ends);
		starts[axes[i]] = bz_expr_sub(ends[0], shape.dims[axes[i]]);
		shape.dims[axes[i]] = ends[1];
	}
	for (int i = 0; mode != PAD_CONSTANT && i < shape.rank; i++)
		if (!bz_expr_is(starts[i], 0) || shape.dims[i] != x->shape.dims[i])
			x = pad_with_copies(b, x, i, mode, starts[i], shape.dims[i]);
	if (mode != PAD_CONSTANT)
		return x;
	fill = fill ? bz_onnx_scalar(call, fill) :
		      bz_compose_like(b, &(struct bz_value){ .dtype = x->dtype },
				      bz_onnx_float(call, "value", 0));
	return bz_build_pad(b, x, fill, &shape, starts);
}

static struct bz_value *lower_center_crop_pad(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_sizes(call, "shape", 1);
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", BZ_ONNX_ATTRIBUTE);
	const struct bz_expr *two = bz_onnx_number(call, 2);
	struct bz_value *x = call->inputs[0];
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (sizes.count != (listed.items ? listed.count : (size_t)x->shape.rank))
		bz_raise(BRAZE_ERROR_MODEL, "shape must have one size for each axis");
	bz_onnx_axes(listed, x->shape.rank, axes);
	for (size_t i = 0; i < sizes.count; i++) {
		int axis = listed.items ? axes[i] : (int)i;
		const struct bz_expr *start = bz_fold_size_operation(
			BZ_OP_DIV, bz_expr_sub(sizes.items[i], x->shape.dims[axis]), two, NULL);

		x = bz_compose_pad_axis(call->builder, x, axis, start, sizes.items[i],
					(union bz_scalar){ 0 });
	}
	return x;
}

/* Where [batch, depth, height, block row, width, block column] are, with blocks in depth. */
static const int *block_order(struct bz_onnx_call *call)
{
	static const int orders[][6] = { { 0, 3, 4, 1, 5, 2 }, { 0, 1, 4, 2, 5, 3 } };

	return orders[bz_onnx_choice(call, "mode", (const char *[]){ "DCR", "CRD", NULL })];
}

static struct bz_value *lower_depth_to_space(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_onnx_input(call, 0, 4);
	const struct bz_expr *block = bz_onnx_number(call, bz_onnx_count(call, "blocksize", 0));
	const struct bz_expr *const *dims = x->shape.dims;
	const struct bz_expr *apart[] = {
		dims[0], bz_expr_floor_div(dims[1], bz_expr_mul(block, block)),
		dims[2], block,
		dims[3], block
	};
	const int *order = block_order(call);
	struct bz_shape shape = { .rank = BZ_COUNT_OF(apart) };

	for (int i = 0; i < shape.rank; i++)
		shape.dims[order[i]] = apart[i];
	x = bz_build_transpose(b, bz_build_reshape(b, x, &shape), order);
	return bz_compose_merge_axes(b, bz_compose_merge_axes(b, x, 4, 2), 2, 2);
}

static struct bz_value *lower_space_to_depth(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_onnx_input(call, 0, 4);
	const struct bz_expr *block = bz_onnx_number(call, bz_onnx_count(call, "blocksize", 0));
	const int *order = block_order(call);
	int axes[BRAZE_MAX_RANK] = { 0 };

	for (int axis = 3; axis >= 2; axis--)
		x = bz_compose_split_axis(b, x, axis, bz_expr_floor_div(x->shape.dims[axis], block),
					  block);
	for (int i = 0; i < x->shape.rank; i++)
		axes[order[i]] = i;
	return bz_compose_merge_axes(b, bz_build_transpose(b, x, axes), 1, 3);
}

const struct bz_onnx_operator bz_onnx_layouts[] = {
	{ "CenterCropPad", 2, 2, lower_center_crop_pad, 0, BZ_ONNX_AS_GIVEN },
	{ "Concat", 1, BZ_VARIADIC, lower_concat, 0, BZ_ONNX_AS_GIVEN },
	{ "DepthToSpace", 1, 1, lower_depth_to_space, 0, BZ_ONNX_AS_GIVEN },
	{ "Expand", 2, 2, lower_expand, 0, BZ_ONNX_AS_GIVEN },
	{ "Flatten", 1, 1, lower_flatten, 0, BZ_ONNX_AS_GIVEN },
	{ "Pad", 1, 4, lower_pad, 0, BZ_ONNX_AS_GIVEN },
	{ "Reshape", 2, 2, lower_reshape, 0, BZ_ONNX_AS_GIVEN },
	{ "SpaceToDepth", 1, 1, lower_space_to_depth, 0, BZ_ONNX_AS_GIVEN },
	{ "Squeeze", 1, 2, lower_squeeze, 0, BZ_ONNX_AS_GIVEN },
	{ "Tile", 2, 2, lower_tile, 0, BZ_ONNX_AS_GIVEN },
	{ "Transpose", 1, 1, lower_transpose, 0, BZ_ONNX_AS_GIVEN },
	{ "Unsqueeze", 1, 2, lower_unsqueeze, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
