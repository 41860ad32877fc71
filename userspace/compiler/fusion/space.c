// SPDX-License-Identifier: MIT
#include "compiler/fusion/space.h"

#include "base/error.h"

static struct bz_axis *new_axis(struct bz_space *space, const struct bz_expr *extent, int number)
{
	struct bz_axis *axis = bz_new(space->exprs->arena, struct bz_axis);

	axis->symbol =
		bz_expr_symbol(space->exprs, "axis", (struct bz_range){ 0, INT64_MAX }, axis);
	axis->extent = extent;
	axis->number = number;
	return axis;
}

struct bz_loop *bz_loop_new(struct bz_space *space, struct bz_loop *parent)
{
	struct bz_loop *loop = bz_new(space->exprs->arena, struct bz_loop);

	loop->parent = parent;
	bz_vec_push(space->exprs->arena, &parent->children, loop);
	return loop;
}

struct bz_axis *bz_loop_add_axis(struct bz_space *space, struct bz_loop *loop,
				 const struct bz_expr *extent)
{
	struct bz_axis *axis;

	bz_assert(space->axis_count < BZ_MAX_AXES);
	axis = new_axis(space, extent, space->axis_count++);
	bz_vec_push(space->exprs->arena, &loop->axes, axis);
	return axis;
}

struct bz_axis *bz_position_new(struct bz_space *space, const struct bz_expr *extent,
				const struct bz_read *source, bz_axes varies_with)
{
	struct bz_axis *position = new_axis(space, extent, 0);

	position->whole = true;
	position->source = source;
	position->varies_with = varies_with;
	return position;
}

bz_axes bz_loop_axes(const struct bz_loop *loop)
{
	bz_axes axes = 0;

	bz_vec_each(axis, &loop->axes)
		axes |= bz_axis_bit(*axis);
	return axes;
}

bz_axes bz_loop_scope(const struct bz_loop *loop)
{
	bz_axes axes = 0;

	for (; loop; loop = loop->parent)
		axes |= bz_loop_axes(loop);
	return axes;
}

const struct bz_expr *bz_loop_trips(const struct bz_space *space, const struct bz_loop *loop)
{
	const struct bz_expr *trips = bz_expr_int(space->exprs, 1);

	bz_vec_each(axis, &loop->axes)
		trips = bz_expr_mul(trips, (*axis)->extent);
	return trips;
}

static struct bz_loop *innermost_with(struct bz_loop *loop, bz_axes axes)
{
	bz_vec_each(child, &loop->children) {
		struct bz_loop *found = innermost_with(*child, axes);

		if (found)
			return found;
	}
	return bz_loop_axes(loop) & axes ? loop : NULL;
}

struct bz_loop *bz_space_home(struct bz_space *space, bz_axes axes)
{
	struct bz_loop *home = innermost_with(&space->outer, axes);

	return home ? home : &space->outer;
}

double bz_space_repeats(struct bz_space *space, bz_axes axes)
{
	bool inside = false;
	double repeats = 1;

	for (const struct bz_loop *loop = bz_space_home(space, axes); loop; loop = loop->parent) {
		for (size_t i = loop->axes.count; i-- > 0;) {
			const struct bz_axis *axis = loop->axes.items[i];
			bool depends = axes & bz_axis_bit(axis);

			inside |= depends;
			if (depends || (inside && !axis->stacked))
				repeats *= bz_expr_estimate(axis->extent);
		}
	}
	return repeats;
}

void bz_space_sink(struct bz_space *space, bz_axes kept)
{
	struct bz_loop *outer = &space->outer, *inner = bz_loop_new(space, outer);
	size_t count = 0;

	bz_vec_each(axis, &outer->axes) {
		if (kept & bz_axis_bit(*axis))
			outer->axes.items[count++] = *axis;
		else
			bz_vec_push(space->exprs->arena, &inner->axes, *axis);
	}
	outer->axes.count = count;
}

void bz_space_split(struct bz_space *space, struct bz_axis *axis, const struct bz_expr *inner)
{
	const struct bz_expr *rest, *outer = bz_expr_divide(axis->extent, inner, &rest);
	struct bz_axis *low, *high;
	struct bz_loop *loop;
	size_t at;

	if (axis->whole || space->axis_count == BZ_MAX_AXES || !bz_expr_is(rest, 0) ||
	    bz_expr_is(inner, 1) || bz_expr_is(outer, 1) || bz_expr_range(outer).low < 0)
		return;
	loop = bz_space_home(space, bz_axis_bit(axis));
	high = new_axis(space, outer, axis->number);
	low = bz_loop_add_axis(space, loop, inner);
	for (at = loop->axes.count - 1; loop->axes.items[at - 1] != axis; at--)
		loop->axes.items[at] = loop->axes.items[at - 1];
	loop->axes.items[at - 1] = high;
	loop->axes.items[at] = low;
	axis->replacement = bz_expr_add(bz_expr_mul(high->symbol, inner), low->symbol);
}

static bool walked_as_one(const struct bz_axis *outer, const struct bz_axis *inner,
			  const struct bz_expr *const *indices, size_t count)
{
	if (outer->whole || inner->whole)
		return false;
	for (size_t i = 0; i < count; i++)
		if (bz_index_stride(indices[i], outer) !=
		    bz_expr_mul(bz_index_stride(indices[i], inner), inner->extent))
			return false;
	return true;
}

static void coalesce_loop(struct bz_space *space, struct bz_loop *loop,
			  const struct bz_expr *const *indices, size_t count)
{
	struct bz_axis **axes = loop->axes.items;
	size_t kept = 0;

	for (size_t i = 0; i < loop->axes.count; i++) {
		struct bz_axis *inner = axes[i], *outer = kept ? axes[kept - 1] : NULL;

		if (!outer || !walked_as_one(outer, inner, indices, count)) {
			axes[kept++] = inner;
			continue;
		}
		axes[kept - 1] =
			new_axis(space, bz_expr_mul(outer->extent, inner->extent), inner->number);
		outer->replacement = bz_expr_int(space->exprs, 0);
		inner->replacement = axes[kept - 1]->symbol;
	}
	loop->axes.count = kept;
	bz_vec_each(child, &loop->children)
		coalesce_loop(space, *child, indices, count);
}

void bz_space_coalesce(struct bz_space *space, const struct bz_expr *const *indices, size_t count)
{
	coalesce_loop(space, &space->outer, indices, count);
}

/* The first axis in @index, or with @replaced the first that has been split or merged. */
static struct bz_axis *find_axis(const struct bz_expr *index, bool replaced)
{
	for (size_t i = 0; i < index->term_count; i++) {
		for (int64_t j = 0; j < index->terms[i].degree; j++) {
			struct bz_axis *axis = index->terms[i].factors[j]->meaning;

			if (axis && (!replaced || axis->replacement))
				return axis;
		}
	}
	return NULL;
}

const struct bz_expr *bz_index_update(const struct bz_expr *index)
{
	const struct bz_axis *axis;

	while ((axis = find_axis(index, true))) {
		const struct bz_expr *rest, *stride = bz_expr_divide(index, axis->symbol, &rest);

		index = bz_expr_add(rest, bz_expr_mul(stride, axis->replacement));
	}
	return index;
}

void bz_index_linear(const struct bz_expr *index, struct bz_linear *linear)
{
	struct bz_axis *axis;

	linear->base = bz_index_update(index);
	linear->count = 0;
	while ((axis = find_axis(linear->base, false))) {
		bz_assert(linear->count < BZ_COUNT_OF(linear->strides));
		linear->strides[linear->count++] =
			(struct bz_stride){ axis, bz_expr_divide(linear->base, axis->symbol,
								 &linear->base) };
	}
}

const struct bz_expr *bz_index_stride(const struct bz_expr *index, const struct bz_axis *axis)
{
	const struct bz_expr *rest;

	return bz_expr_divide(bz_index_update(index), axis->symbol, &rest);
}

bool bz_index_bounds(const struct bz_expr *index, const struct bz_expr **low,
		     const struct bz_expr **high)
{
	const struct bz_expr *zero = bz_expr_int(index->pool, 0);
	struct bz_linear linear;

	bz_index_linear(index, &linear);
	*low = *high = linear.base;
	for (size_t i = 0; i < linear.count; i++) {
		const struct bz_stride *stride = &linear.strides[i];
		const struct bz_expr *reach =
			bz_expr_mul(stride->step, bz_expr_offset(stride->axis->extent, -1));

		if (bz_expr_proves_le(zero, stride->step))
			*high = bz_expr_add(*high, reach);
		else if (bz_expr_proves_le(stride->step, zero))
			*low = bz_expr_add(*low, reach);
		else
			return false;
	}
	return true;
}

bool bz_index_below(const struct bz_expr *index, const struct bz_expr *size)
{
	const struct bz_expr *low, *high;

	return bz_index_bounds(index, &low, &high) &&
	       bz_expr_proves_le(bz_expr_int(index->pool, 0), low) &&
	       bz_expr_proves_le(bz_expr_offset(high, 1), size);
}
