// SPDX-License-Identifier: MIT
#include "compiler/compose/index.h"

#include <inttypes.h>

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/ir/control.h"

struct bz_value *bz_compose_indices(struct bz_builder *b, struct bz_value *indices)
{
	if (!bz_dtype_is(indices->dtype, BZ_CLASS_INTEGER))
		bz_raise(BRAZE_ERROR_MODEL, "indices must be integers, not %s",
			 bz_dtypes[indices->dtype].name);
	return bz_compose_cast(b, indices, BRAZE_INT64);
}

struct bz_value *bz_compose_forward_indices(struct bz_builder *b, struct bz_value *indices)
{
	return bz_build_unary(b, BZ_OP_CHECK_INDEX, bz_compose_indices(b, indices));
}

struct bz_value *bz_compose_checked(struct bz_builder *b, struct bz_value *x,
				    struct bz_value *holds, const char *rule)
{
	struct bz_builder blamed = *b;

	blamed.origin = bz_format(b->graph->arena, "%s, whose %s", b->origin ?: "check", rule);
	/* The result reads the check, so that no pass removes it as dead code. */
	return bz_where(b, bz_build_unary(&blamed, BZ_OP_CHECK, holds), x, 0);
}

struct bz_value *bz_compose_lengths(struct bz_builder *b, struct bz_value *lengths,
				    const struct bz_expr *longest)
{
	struct bz_value *x = bz_compose_indices(b, lengths);
	struct bz_value *fits = bz_le(b, x, bz_compose_size(b, longest));

	fits = bz_and(b, fits, bz_le(b, bz_compose_like(b, x, 0), x));
	return bz_compose_checked(b, x, fits, "lengths must be from 0 to that of the sequence");
}

struct bz_value *bz_compose_positions(struct bz_builder *b, const struct bz_shape *shape)
{
	struct bz_shape flat = { 1, { bz_shape_elements(&b->graph->exprs, shape) } };

	return bz_compose_reshape(b, bz_build_iota(b, &flat, 0), shape);
}

static void check_ranks(const struct bz_value *data, const struct bz_value *indices)
{
	if (indices->shape.rank != data->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "the indices have %d axes, but the data has %d",
			 indices->shape.rank, data->shape.rank);
}

struct bz_value *bz_compose_take_along(struct bz_builder *b, struct bz_value *data,
				       struct bz_value *indices, int axis)
{
	int axes[BRAZE_MAX_RANK] = { 0 };

	check_ranks(data, indices);
	for (int i = 0; i < data->shape.rank; i++)
		axes[i] = i == axis ? BZ_INDEXED : i;
	return bz_build_gather(b, (struct bz_value *[]){ data, bz_compose_indices(b, indices) }, 2,
			       axes);
}

struct bz_value *bz_compose_put_along(struct bz_builder *b, enum bz_op combiner,
				      struct bz_value *data, struct bz_value *indices,
				      struct bz_value *updates, int axis)
{
	struct bz_value *operands[2 + BRAZE_MAX_RANK] = { data, updates };
	int axes[BRAZE_MAX_RANK] = { 0 };
	size_t count = 2;

	check_ranks(data, indices);
	for (int i = 0; i < data->shape.rank; i++) {
		/* An axis on which the updates may be shorter than the data is indexed too. */
		axes[i] =
			i != axis && indices->shape.dims[i] == data->shape.dims[i] ? i : BZ_INDEXED;
		if (axes[i] == BZ_INDEXED)
			operands[count++] = i == axis ? bz_compose_indices(b, indices) :
							bz_build_iota(b, &indices->shape, i);
	}
	return bz_build_scatter(b, combiner, operands, count, axes);
}

/* Fills in the @axes and index operands of a gather or scatter, and returns how many those are. */
static size_t unzip(struct bz_builder *b, const struct bz_value *data, struct bz_value *tuples,
		    int64_t batch, int *axes, struct bz_value **indices)
{
	int last = bz_normalise_axis(-1, tuples->shape.rank);
	struct bz_shape shape = { 0 };
	int64_t depth;

	if (!bz_expr_constant(tuples->shape.dims[last], &depth))
		bz_raise_error(bz_error_wanting_sizes(
			bz_error_new(BRAZE_ERROR_UNSUPPORTED,
				     "the last size of the indices must be constant, not %s",
				     bz_expr_string(tuples->shape.dims[last]))));
	if (batch < 0 || batch > last || depth < 1 || depth > data->shape.rank - batch)
		bz_raise(BRAZE_ERROR_MODEL,
			 "%" PRId64 " batch axes and %" PRId64
			 " indices do not fit data of %d axes",
			 batch, depth, data->shape.rank);
	for (int i = 0; i < last; i++)
		bz_shape_append(&shape, tuples->shape.dims[i]);
	for (int i = 0; i < data->shape.rank; i++) {
		if (i < batch) {
			bz_graph_require(b->graph, b->block,
					 (struct bz_guard){ shape.dims[i], BZ_EQUAL,
							    data->shape.dims[i], b->origin });
			axes[i] = i;
		} else if (i < batch + depth) {
			axes[i] = BZ_INDEXED;
		} else {
			axes[i] = shape.rank;
			bz_shape_append(&shape, data->shape.dims[i]);
		}
	}
	tuples = bz_compose_indices(b, tuples);
	for (int i = 0; i < depth; i++)
		indices[i] =
			bz_compose_broadcast_at(b, bz_compose_pick(b, tuples, last, i), &shape, 0);
	return (size_t)depth;
}

struct bz_value *bz_compose_take_tuples(struct bz_builder *b, struct bz_value *data,
					struct bz_value *tuples, int64_t batch)
{
	struct bz_value *operands[1 + BRAZE_MAX_RANK] = { data };
	int axes[BRAZE_MAX_RANK] = { 0 };
	size_t count = unzip(b, data, tuples, batch, axes, operands + 1);

	return bz_build_gather(b, operands, 1 + count, axes);
}

struct bz_value *bz_compose_put_tuples(struct bz_builder *b, enum bz_op combiner,
				       struct bz_value *data, struct bz_value *tuples,
				       struct bz_value *updates)
{
	struct bz_value *operands[2 + BRAZE_MAX_RANK] = { data, updates };
	int axes[BRAZE_MAX_RANK] = { 0 };
	size_t count = unzip(b, data, tuples, 0, axes, operands + 2);

	return bz_build_scatter(b, combiner, operands, 2 + count, axes);
}

/*
 * It takes the least or greatest position that holds the extreme, so the order of work cannot
 * matter.
 */
struct bz_value *bz_compose_find_extreme(struct bz_builder *b, enum bz_op combiner,
					 struct bz_value *x, int axis, bool last)
{
	struct bz_value *extreme = bz_build_reduce(b, combiner, x, 1u << axis), *matches,
			*positions, *elsewhere;
	enum bz_op tie = last ? BZ_OP_MAX : BZ_OP_MIN;

	matches = bz_build_binary(b, BZ_OP_EQ, x,
				  bz_compose_spread(b, extreme, &x->shape, 1u << axis));
	if (bz_dtype_is(x->dtype, BZ_CLASS_FLOAT))
		matches = bz_build_binary(b, BZ_OP_OR, matches, bz_build_binary(b, BZ_OP_NE, x, x));
	positions = bz_build_iota(b, &x->shape, axis);
	elsewhere =
		bz_compose_splat(b, BRAZE_INT64, &x->shape, bz_scalar_identity(tie, BRAZE_INT64));
	return bz_build_reduce(b, tie, bz_build_select(b, matches, positions, elsewhere),
			       1u << axis);
}

/*
 * Returns integer sort keys for the floats @x: the magnitude's bits, negated for a negative number.
 */
static struct bz_value *float_keys(struct bz_builder *b, struct bz_value *x)
{
	enum braze_dtype dtype = x->dtype == BRAZE_FLOAT64 ? BRAZE_INT64 : BRAZE_INT32;
	struct bz_value *wide = bz_compose_widen(b, x);
	struct bz_value *keys = bz_build_bitcast(b, bz_build_unary(b, BZ_OP_ABS, wide), dtype);

	keys = bz_build_select(b, bz_compose_with(b, BZ_OP_LT, wide, 0),
			       bz_build_unary(b, BZ_OP_NEG, keys), keys);
	return bz_build_select(
		b, bz_build_binary(b, BZ_OP_EQ, wide, wide), keys,
		bz_compose_splat(b, dtype, &x->shape, bz_scalar_identity(BZ_OP_MIN, dtype)));
}

struct bz_value *bz_compose_argsort(struct bz_builder *b, struct bz_value *x, int axis,
				    bool descending)
{
	if (bz_dtype_is(x->dtype, BZ_CLASS_FLOAT))
		x = float_keys(b, x);
	else if (x->dtype == BRAZE_BOOL)
		x = bz_build_cast(b, x, BRAZE_UINT8);
	return bz_build_argsort(b, descending ? bz_build_unary(b, BZ_OP_NOT, x) : x, axis);
}

struct bz_value *bz_compose_cumulative(struct bz_builder *b, enum bz_op combiner,
				       struct bz_value *x, int axis, bool exclusive, bool reverse)
{
	uint32_t reversed = (uint32_t)reverse << axis;

	x = bz_build_scan(b, combiner, bz_compose_reverse(b, x, reversed), axis);
	x = bz_compose_pad_axis(b, x, axis, bz_expr_int(&b->graph->exprs, exclusive),
				x->shape.dims[axis], bz_scalar_identity(combiner, x->dtype));
	return bz_compose_reverse(b, x, reversed);
}

/* Each position goes to its rank among the true ones, or else to a spare slot at the end. */
struct bz_value *bz_compose_where_true(struct bz_builder *b, struct bz_value *mask)
{
	struct bz_value *flat = bz_compose_merge_axes(b, mask, 0, mask->shape.rank);
	struct bz_value *ones = bz_build_cast(b, flat, BRAZE_INT64), *ranks, *slots;
	const struct bz_expr *count = bz_build_size(b, bz_build_reduce(b, BZ_OP_ADD, ones, 1));

	ranks = bz_build_binary(b, BZ_OP_MUL, bz_build_scan(b, BZ_OP_ADD, ones, 0), ones);
	slots = bz_compose_splat(b, BRAZE_INT64,
				 &(struct bz_shape){ 1, { bz_expr_offset(count, 1) } },
				 (union bz_scalar){ 0 });
	slots = bz_compose_put_along(b, BZ_OP_COPY, slots, bz_compose_with(b, BZ_OP_SUB, ranks, 1),
				     bz_build_iota(b, &flat->shape, 0), 0);
	return bz_compose_narrow(b, slots, 0, bz_expr_int(count->pool, 0), count);
}
