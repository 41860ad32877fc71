// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/threads.h"

#include "firmware-stubs/cuda/abi.h"

static const struct bz_expr *steps_along(const struct bz_axis *axis, int step)
{
	return bz_expr_ceil_div(axis->extent, bz_expr_int(axis->extent->pool, step));
}

struct bz_walk bz_walk_start(const struct bz_nest *nest)
{
	return (struct bz_walk){ .count = bz_expr_int(nest->kir->exprs, 1) };
}

void bz_walk_add(struct bz_walk *walk, const struct bz_axis *axis, int step)
{
	walk->axes[walk->rank] = axis;
	walk->steps[walk->rank++] = step;
	walk->count = bz_expr_mul(walk->count, steps_along(axis, step));
}

struct bz_walk bz_walk_loop(const struct bz_nest *nest, const struct bz_loop *loop,
			    const struct bz_axis *fastest)
{
	struct bz_walk walk = bz_walk_start(nest);

	bz_vec_each(axis, &loop->axes)
		if (*axis != fastest)
			bz_walk_add(&walk, *axis, 1);
	if (fastest && bz_loop_axes(loop) & bz_axis_bit(fastest))
		bz_walk_add(&walk, fastest, nest->lanes[fastest->number]);
	return walk;
}

/* A division takes several times as long in 64 bits. */
void bz_walk_point(struct bz_kir *k, const struct bz_walk *walk, bz_kir_ref number,
		   bz_kir_ref *counters)
{
	bool narrow = walk->rank > 1 && bz_expr_range(walk->count).high <= UINT32_MAX;
	enum braze_dtype dtype = narrow ? BRAZE_UINT32 : BRAZE_UINT64;
	bz_kir_ref rest = bz_kir_convert(k, number, dtype);

	for (int i = walk->rank - 1; i >= 0; i--) {
		bz_kir_ref own = rest, size;

		if (i) {
			/* Hoisting can take the division to where the walk is empty. */
			size = bz_kir_size(k,
					   bz_expr_max(steps_along(walk->axes[i], walk->steps[i]),
						       bz_expr_int(k->exprs, 1)));
			size = bz_kir_convert(k, size, dtype);
			rest = bz_kir_binary(k, BZ_OP_DIV, own, size);
			own = bz_kir_binary(k, BZ_OP_SUB, own,
					    bz_kir_binary(k, BZ_OP_MUL, rest, size));
		}
		counters[i] = bz_kir_with(k, BZ_OP_MUL, bz_kir_convert(k, own, BRAZE_INT64),
					  walk->steps[i]);
	}
}

struct bz_scope bz_walk_bind(struct bz_nest *nest, const struct bz_walk *walk, bz_kir_ref number)
{
	struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);
	bz_kir_ref counters[BZ_MAX_AXES];

	bz_walk_point(nest->kir, walk, number, counters);
	for (int i = 0; i < walk->rank; i++)
		bz_cuda_bind(nest, walk->axes[i], counters[i]);
	return outside;
}

static bool divides(const struct bz_expr *step, const struct bz_expr *extent)
{
	const struct bz_expr *rest;

	bz_expr_divide(extent, step, &rest);
	return bz_expr_is(rest, 0);
}

struct bz_scope bz_cuda_bind(struct bz_nest *nest, const struct bz_axis *axis, bz_kir_ref counter)
{
	struct bz_scope outside = bz_nest_bind(nest, axis, counter);
	struct bz_kir *k = nest->kir;

	if (axis && !divides(bz_expr_int(k->exprs, nest->lanes[axis->number]), axis->extent))
		bz_nest_mask_lanes(nest, counter, bz_kir_size(k, axis->extent));
	return outside;
}

bz_kir_ref bz_cuda_within(struct bz_kir *k, bz_kir_ref counter, const struct bz_expr *extent,
			  const struct bz_expr *step)
{
	return divides(step, extent) ? NULL :
				       bz_kir_binary(k, BZ_OP_LT, counter, bz_kir_size(k, extent));
}

void bz_cuda_if(struct bz_kir *k, bz_kir_ref condition)
{
	if (condition)
		bz_kir_if(k, condition);
}

void bz_cuda_end_if(struct bz_kir *k, bz_kir_ref condition)
{
	if (condition)
		bz_kir_end(k);
}

bz_kir_ref bz_cuda_task(struct bz_kir *k)
{
	return bz_kir_add(k,
			  (struct bz_kir_value){ BZ_KIR_FIRST_TASK, .type = { BRAZE_INT64, 1 } });
}

bz_kir_ref bz_cuda_thread(struct bz_kir *k, const struct bz_expr *unit, const struct bz_expr *count)
{
	bz_kir_ref x =
		bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_THREAD, .type = { BRAZE_UINT32, 1 } });

	if ((count && bz_expr_is(count, 1)) || bz_expr_is(unit, k->threads))
		return bz_kir_index(k, 0);
	if (!bz_expr_is(unit, 1))
		x = bz_kir_binary(k, BZ_OP_DIV, x,
				  bz_kir_convert(k, bz_kir_size(k, unit), BRAZE_UINT32));
	if (count)
		x = bz_kir_binary(k, BZ_OP_REM, x,
				  bz_kir_convert(k, bz_kir_size(k, count), BRAZE_UINT32));
	return bz_kir_convert(k, x, BRAZE_INT64);
}

bz_kir_ref bz_cuda_digit(struct bz_kir *k, int unit, int count)
{
	return bz_cuda_thread(k, bz_expr_int(k->exprs, unit),
			      count ? bz_expr_int(k->exprs, count) : NULL);
}

struct tally {
	double bytes;
	size_t widest; /* element, in the accesses that move the most */
	double most;
};

static void count_access(struct tally *tally, const struct bz_value *memory,
			 const struct bz_expr *index, const struct bz_axis *axis, double repeats)
{
	const struct bz_expr *stride = bz_index_stride(index, axis);
	size_t size = bz_dtypes[memory->dtype].size;
	/* What is read again and again comes from a cache. */
	double elements =
		BZ_MIN(repeats, bz_expr_estimate(bz_shape_elements(index->pool, &memory->shape)));

	if (!bz_expr_is(stride, 1) && !bz_expr_is(stride, -1))
		return;
	tally->bytes += elements * (double)size;
	if (elements * (double)size > tally->most) {
		tally->most = elements * (double)size;
		tally->widest = size;
	}
}

static struct tally tally_along(const struct bz_body *body, const struct bz_axis *axis)
{
	struct bz_space *space = &body->group->space;
	struct tally tally = { .widest = sizeof(float) };

	bz_vec_each(f, &body->formulas)
		if ((*f)->kind == BZ_FORMULA_LOAD)
			count_access(&tally, (*f)->memory, (*f)->index, axis,
				     bz_space_repeats(space, (*f)->axes));
	bz_vec_each(store, &body->stores)
		count_access(&tally, store->memory, store->index, axis,
			     bz_space_repeats(space, bz_loop_scope(store->loop)));
	return tally;
}

double bz_cuda_traffic(const struct bz_body *body, const struct bz_axis *axis)
{
	return axis ? tally_along(body, axis).bytes : 0;
}

const struct bz_axis *bz_cuda_fastest_axis(const struct bz_body *body, const struct bz_loop *loop)
{
	const struct bz_axis *fastest = NULL;

	bz_vec_each(axis, &loop->axes)
		if (bz_cuda_traffic(body, *axis) >= bz_cuda_traffic(body, fastest))
			fastest = *axis;
	return fastest;
}

int bz_cuda_lanes(const struct bz_body *body, const struct bz_axis *axis)
{
	struct tally tally = tally_along(body, axis);
	int64_t lanes = BZ_CUDA_ALIGN / (tally.widest < sizeof(float) ? 2 : 4), extent;
	const struct bz_loop *outer = &body->group->space.outer;
	bool alone = outer->axes.count + outer->children.count == 1;

	if (!tally.bytes)
		return 1;
	/* Rows that are no whole number of vectors start out of line. */
	if (bz_expr_constant(axis->extent, &extent) && extent && (!alone || extent < lanes))
		lanes = BZ_MIN(lanes, extent & -extent);
	return (int)lanes;
}
