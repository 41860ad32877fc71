// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/threads.h"

#include "firmware-stubs/cuda/abi.h"

struct bz_numbering bz_cuda_number_loop(const struct bz_nest *nest, const struct bz_loop *loop,
					const struct bz_axis *fastest)
{
	bz_axes last = fastest ? bz_loop_axes(loop) & bz_axis_bit(fastest) : 0;
	struct bz_numbering numbering = bz_number_axes(loop, ~last);

	if (last)
		bz_numbering_add(&numbering, fastest, nest->lanes[fastest->number]);
	return numbering;
}

static bool divides(const struct bz_expr *step, const struct bz_expr *extent)
{
	const struct bz_expr *rest;

	bz_expr_divide(extent, step, &rest);
	return bz_expr_is(rest, 0);
}

int bz_cuda_even_part(const struct bz_expr *size, int most)
{
	while (most > 1 && !divides(bz_expr_int(size->pool, most), size))
		most /= 2;
	return most;
}

bz_kir_ref bz_cuda_number(struct bz_kir *k, enum braze_dtype dtype, int lanes, double value)
{
	return bz_kir_literal(k, (struct bz_kir_type){ dtype, lanes },
			      bz_scalar_cast(dtype, BRAZE_FLOAT64, (union bz_scalar){ value }));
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

bz_kir_ref bz_cuda_grid_thread(struct bz_kir *k, const struct bz_expr *count)
{
	k->tasks = bz_expr_ceil_div(count, bz_expr_int(k->exprs, k->threads));
	return bz_kir_advance(k, bz_cuda_digit(k, 1, 0), bz_cuda_task(k),
			      bz_kir_index(k, k->threads));
}

struct traffic {
	double bytes;
	size_t widest; /* element, in the accesses that move the most */
	double most;
};

static void count_access(struct traffic *traffic, const struct bz_value *memory,
			 const struct bz_expr *index, const struct bz_axis *axis, double repeats)
{
	const struct bz_expr *stride = bz_index_stride(index, axis);
	size_t size = bz_dtypes[memory->dtype].size;
	/* What is read again and again comes from a cache. */
	double elements =
		BZ_MIN(repeats, bz_expr_estimate(bz_shape_elements(index->pool, &memory->shape)));

	if (!bz_expr_is(stride, 1) && !bz_expr_is(stride, -1))
		return;
	traffic->bytes += elements * (double)size;
	if (elements * (double)size > traffic->most) {
		traffic->most = elements * (double)size;
		traffic->widest = size;
	}
}

static struct traffic traffic_along(const struct bz_body *body, const struct bz_axis *axis)
{
	struct bz_space *space = &body->group->space;
	struct traffic traffic = { .widest = sizeof(float) };

	bz_vec_each(f, &body->formulas)
		if ((*f)->kind == BZ_FORMULA_LOAD)
			count_access(&traffic, (*f)->memory, (*f)->index, axis,
				     bz_space_repeats(space, (*f)->axes));
	bz_vec_each(store, &body->stores)
		count_access(&traffic, store->memory, store->index, axis,
			     bz_space_repeats(space, bz_loop_scope(store->loop)));
	return traffic;
}

double bz_cuda_traffic(const struct bz_body *body, const struct bz_axis *axis)
{
	return axis ? traffic_along(body, axis).bytes : 0;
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
	struct traffic traffic = traffic_along(body, axis);
	int64_t lanes = BZ_CUDA_ALIGN / (traffic.widest < sizeof(float) ? 2 : 4), extent;
	const struct bz_loop *outer = &body->group->space.outer;
	bool alone = outer->axes.count + outer->children.count == 1;

	if (!traffic.bytes)
		return 1;
	/* Rows that are no whole number of vectors start out of line. */
	if (bz_expr_constant(axis->extent, &extent) && extent && (!alone || extent < lanes))
		lanes = BZ_MIN(lanes, extent & -extent);
	return (int)lanes;
}
