// SPDX-License-Identifier: MIT
#include "compiler/compose/sample.h"

#include "compiler/compose/arithmetic.h"

/* No axis is as long, and int64 arithmetic on it cannot wrap. */
#define FAR ((double)BZ_MAX_SIZE)

/* Keys' kernel: one cubic within a distance of 1, and another from there to 2. */
static struct bz_value *cubic_weights(struct bz_builder *b, struct bz_value *d, double a)
{
	struct bz_value *near = bz_sub_number(b, bz_mul_number(b, d, a + 2), a + 3);
	struct bz_value *far = bz_add_number(b, bz_mul(b, bz_sub_number(b, d, 5), d), 8);

	near = bz_add_number(b, bz_mul(b, bz_mul(b, near, d), d), 1);
	far = bz_mul_number(b, bz_sub_number(b, bz_mul(b, far, d), 4), a);
	far = bz_where(b, bz_lt_number(b, d, 2), far, 0);
	return bz_build_select(b, bz_le_number(b, d, 1), near, far);
}

struct bz_taps bz_compose_taps(struct bz_builder *b, const struct bz_filter *filter,
			       struct bz_value *coordinates)
{
	const struct bz_expr *half =
		bz_expr_int(&b->graph->exprs, filter->kind == BZ_FILTER_CUBIC ? 2 : 1);
	struct bz_value *at = bz_compose_unsqueeze(b, coordinates, coordinates->shape.rank);
	struct bz_value *whole = bz_build_unary(b, BZ_OP_FLOOR, at), *steps, *distances;
	struct bz_taps taps = { 0 };

	taps.indices =
		bz_build_cast(b, bz_min_number(b, bz_max_number(b, whole, -FAR), FAR), BRAZE_INT64);
	if (filter->kind == BZ_FILTER_NEAREST)
		return taps;
	if (filter->wide)
		half = bz_expr_ceil_div(bz_expr_mul(half, filter->wide), filter->narrow);
	steps = bz_count_up(b, bz_expr_scale(half, 2), BRAZE_INT64);
	steps = bz_sub(b, steps, bz_compose_size(b, bz_expr_offset(half, -1)));
	taps.indices = bz_add(b, taps.indices, steps);

	steps = bz_build_cast(b, steps, at->dtype);
	distances = bz_build_unary(b, BZ_OP_ABS, bz_sub(b, steps, bz_sub(b, at, whole)));
	if (filter->wide) {
		distances = bz_mul(b, distances, bz_size_as(b, filter->narrow, at->dtype));
		distances = bz_div(b, distances, bz_size_as(b, filter->wide, at->dtype));
	}
	taps.weights = filter->kind == BZ_FILTER_CUBIC ?
			       cubic_weights(b, distances, filter->sharpness) :
			       bz_max_number(b, bz_number_sub(b, 1, distances), 0);
	return taps;
}

struct bz_value *bz_compose_clamp_to_axis(struct bz_builder *b, struct bz_value *x,
					  const struct bz_expr *size)
{
	x = bz_max_number(b, x, 0);
	return bz_min(b, x, bz_size_as(b, bz_expr_offset(size, -1), x->dtype));
}

struct bz_value *bz_compose_resample(struct bz_builder *b, struct bz_value *x, int axis,
				     struct bz_taps taps)
{
	x = bz_compose_take(b, x, bz_compose_clamp_to_axis(b, taps.indices, x->shape.dims[axis]),
			    axis);
	if (!taps.weights)
		return bz_compose_merge_axes(b, x, axis, 2);
	x = bz_mul(b, x,
		   bz_compose_broadcast_at(b, bz_compose_cast(b, taps.weights, x->dtype), &x->shape,
					   axis));
	return bz_build_reduce(b, BZ_OP_ADD, x, 2u << axis);
}

/* [n, points…, taps] in @space, which is [n, channels, points…, taps…], with its taps on @axis. */
static struct bz_value *spread_taps(struct bz_builder *b, struct bz_value *x,
				    const struct bz_shape *space, int axis)
{
	int axes[BRAZE_MAX_RANK] = { 0 }, last = x->shape.rank - 1;

	for (int i = 1; i < last; i++)
		axes[i] = i + 1;
	axes[last] = axis;
	return bz_build_broadcast(b, x, space, axes);
}

struct bz_value *bz_compose_sample(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				   struct bz_value *images, const struct bz_taps *taps)
{
	int spatial = x->shape.rank - BZ_FIRST_SPATIAL, first_tap = taps->indices->shape.rank;
	struct bz_shape space = { 2, { taps->indices->shape.dims[0], x->shape.dims[1] } };
	int axes[BRAZE_MAX_RANK] = { images ? BZ_INDEXED : 0, 1 };
	struct bz_value *operands[1 + BRAZE_MAX_RANK];
	size_t count = 1;

	for (int i = 1; i < first_tap - 1; i++)
		bz_shape_append(&space, taps->indices->shape.dims[i]);
	for (int i = 0; i < spatial; i++)
		bz_shape_append(&space, taps[i].indices->shape.dims[first_tap - 1]);
	if (images)
		operands[count++] = bz_compose_broadcast_at(b, images, &space, 0);

	/* All that is outside reads a border of zeros, or else the edge. */
	for (int i = 0, axis = BZ_FIRST_SPATIAL; i < spatial; i++, axis++) {
		int border = !taps[i].repeats_edges;
		const struct bz_expr *size =
			bz_expr_offset(x->shape.dims[axis], 2 * (int64_t)border);
		struct bz_value *at = bz_compose_clamp_to_axis(
			b, bz_add_number(b, taps[i].indices, border), size);

		x = bz_compose_pad_axis(b, x, axis, bz_expr_int(size->pool, border), size,
					(union bz_scalar){ 0 });
		operands[count++] = spread_taps(b, at, &space, first_tap + i);
		axes[axis] = BZ_INDEXED;
	}
	operands[0] = x;
	x = bz_build_gather(b, operands, count, axes);
	for (int i = 0; i < spatial; i++)
		if (taps[i].weights)
			x = bz_mul(b, x,
				   spread_taps(b, bz_compose_cast(b, taps[i].weights, x->dtype),
					       &space, first_tap + i));
	return bz_build_reduce(b, taps->weights ? combiner : BZ_OP_MAX, x,
			       (1u << space.rank) - (1u << first_tap));
}
