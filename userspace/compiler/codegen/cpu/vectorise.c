// SPDX-License-Identifier: MIT
/*
 * Any axis can be the vector axis: a row's, an outer one (reductions then run down the columns),
 * or that of a reduction nested in another. Each choice is priced in instructions.
 */
#include "compiler/codegen/cpu/vectorise.h"

#include <math.h>

#define MIN_LANES 4
#define ALL_AXES (~(bz_axes)0)

/* This is the cost of folding a vector's lanes into one. */
#define FOLD_COST 8

/* A vector may span several registers, which hides latency, up to about this many operations. */
#define UNROLLED_COST 400

/* Beside this many whole vectors, even a slow partial one counts for little. */
#define SHORT_VECTORS 64

struct chooser {
	struct bz_nest *nest;
	struct bz_space *space;
	const bool *live;
	int native;
};

static bool is_inside(const struct bz_loop *loop, const struct bz_loop *outer)
{
	while (loop && loop != outer)
		loop = loop->parent;
	return loop;
}

static double iterations(const struct bz_loop *loop, bz_axes axes)
{
	double count = 1;

	for (; loop; loop = loop->parent)
		bz_vec_each(axis, &loop->axes)
			if (axes & bz_axis_bit(*axis))
				count *= BZ_MAX(bz_expr_estimate((*axis)->extent), 1);
	return count;
}

static double vectors_per_element(const struct chooser *c, const struct bz_axis *axis)
{
	double extent = BZ_MAX(bz_expr_estimate(axis->extent), 1);

	return ceil(extent / c->native) / extent;
}

/* Returns the cost of one register's worth of @f along @axis. */
static double vector_cost(const struct chooser *c, const struct bz_formula *f,
			  const struct bz_axis *axis)
{
	const struct bz_formula *shift = f->operands[BZ_SHIFT];

	if (f->kind != BZ_FORMULA_LOAD)
		return bz_formula_cost(f);
	if (shift && shift->axes & bz_axis_bit(axis))
		return 2.0 * c->native;
	return bz_stride_cost(bz_index_stride(f->index, axis), c->native);
}

/*
 * Returns the cost of all in and under @loop with @axis as the vector axis, or for NULL of @loop
 * alone.
 */
static double cost_of(const struct chooser *c, const struct bz_loop *loop,
		      const struct bz_axis *axis)
{
	const struct bz_body *body = c->nest->body;
	double share = axis ? vectors_per_element(c, axis) : 1, total = 0;

	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;
		const struct bz_loop *home = f->loop ? f->loop : bz_space_home(c->space, f->axes);
		bool varies = axis && (f->loop || f->axes & bz_axis_bit(axis));

		if (!c->live[f->id] || !(axis ? is_inside(home, loop) : home == loop))
			continue;
		if (varies)
			total += iterations(home, ALL_AXES) * share * vector_cost(c, f, axis);
		else if (home != loop)
			total += iterations(home, ALL_AXES) * share * bz_formula_cost(f);
		else
			total +=
				iterations(home, f->loop ? ALL_AXES : f->axes) * bz_formula_cost(f);
		if (axis && f->loop == loop)
			total += iterations(loop->parent, ALL_AXES) * FOLD_COST;
	}
	bz_vec_each(store, &body->stores) {
		if (!axis && store->loop == loop)
			total += iterations(loop, ALL_AXES);
		else if (axis && is_inside(store->loop, loop))
			total += iterations(store->loop, ALL_AXES) * share *
				 bz_stride_cost(bz_index_stride(store->index, axis), c->native);
	}
	return total;
}

/* Returns the least cost of @loop and all under it, and adds its vector axes to @chosen. */
static double choose(const struct chooser *c, const struct bz_loop *loop, bz_axes *chosen)
{
	double best = cost_of(c, loop, NULL);
	bz_axes axes = 0;

	bz_vec_each(child, &loop->children)
		best += choose(c, *child, &axes);
	bz_vec_each(axis, &loop->axes) {
		bz_axes bit = bz_axis_bit(*axis);
		double cost = cost_of(c, loop, *axis);

		if (cost <= best) {
			best = cost;
			axes = bit;
		}
	}
	*chosen |= axes;
	return best;
}

/* The most registers that a vector along @axis should span. */
static int unrolling(const struct chooser *c, const struct bz_loop *loop,
		     const struct bz_axis *axis)
{
	const struct bz_body *body = c->nest->body;
	/* Down columns, each visit to a row should cover enough of it for the prefetcher. */
	int most = loop->children.count ? 8 : 4;
	double cost = 0;

	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;

		if (!c->live[f->id] || !(f->axes & bz_axis_bit(axis)))
			continue;
		if (f->kind == BZ_FORMULA_POSITION || f->likely ||
		    (f->kind == BZ_FORMULA_LOAD && vector_cost(c, f, axis) > 2))
			return 1;
		cost += bz_formula_cost(f) * (bz_dtypes[f->dtype].size > sizeof(float) ? 8 : 1);
	}
	bz_vec_each(store, &body->stores)
		if (bz_stride_cost(bz_index_stride(store->index, axis), c->native) > 2)
			return 1;
	while (most > 1 && most * cost > UNROLLED_COST)
		most /= 2;
	return most;
}

static bool loads_bytes_along(const struct chooser *c, const struct bz_axis *axis)
{
	bz_vec_each(f, &c->nest->body->formulas)
		if (c->live[(*f)->id] && (*f)->kind == BZ_FORMULA_LOAD &&
		    (*f)->axes & bz_axis_bit(axis) && bz_dtypes[(*f)->dtype].size == 1)
			return true;
	return false;
}

static int lanes_for(const struct chooser *c, const struct bz_loop *loop,
		     const struct bz_axis *axis)
{
	int lanes = c->native * unrolling(c, loop, axis);
	int64_t extent;

	/* An unknown size is often a short sequence, unless it has a large factor. */
	if (!bz_expr_constant(axis->extent, &extent))
		return axis->extent->terms[0].coefficient >= lanes ? lanes :
								     BZ_MIN(lanes, 2 * c->native);
	while (lanes > c->native && (-extent & (lanes - 1)) * 8 > extent)
		lanes /= 2;
	/* Most processors move masked bytes one at a time, so a partial vector is worth avoiding.
	 */
	while (lanes > c->native && extent % lanes && extent < SHORT_VECTORS * (int64_t)lanes &&
	       loads_bytes_along(c, axis))
		lanes /= 2;
	while (lanes > MIN_LANES && lanes / 2 >= extent)
		lanes /= 2;
	return lanes;
}

static void assign_lanes(const struct chooser *c, const struct bz_loop *loop, bz_axes chosen)
{
	bz_vec_each(axis, &loop->axes)
		if (chosen & bz_axis_bit(*axis))
			c->nest->lanes[(*axis)->number] = lanes_for(c, loop, *axis);
	bz_vec_each(child, &loop->children)
		assign_lanes(c, *child, chosen);
}

static void vectorise(struct bz_nest *nest, const struct bz_loop *loop)
{
	struct chooser c = {
		.nest = nest,
		.space = &nest->body->group->space,
		.live = bz_body_live(nest->body),
		.native = bz_target_lanes(nest->target),
	};
	bz_axes chosen = 0;

	choose(&c, loop, &chosen);
	assign_lanes(&c, loop, chosen);
}

void bz_vectorise(struct bz_nest *nest)
{
	vectorise(nest, &nest->body->group->space.outer);
}

void bz_vectorise_rows(struct bz_nest *nest)
{
	bz_vec_each(row, &nest->body->group->space.outer.children)
		vectorise(nest, *row);
}
