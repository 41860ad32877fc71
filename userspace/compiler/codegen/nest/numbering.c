// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/numbering.h"

void bz_unflatten(struct bz_kir *k, bz_kir_ref number, enum braze_dtype dtype,
		  const struct bz_expr *const *extents, size_t count, bz_kir_ref *coordinates)
{
	bz_kir_ref rest = count > 1 ? bz_kir_convert(k, number, dtype) : number;

	for (size_t i = 0; i < count; i++) {
		bz_kir_ref own = rest;

		if (i + 1 < count) {
			/* The division may be hoisted out of an empty axis's loop. */
			bz_kir_ref extent =
				bz_kir_size(k, bz_expr_max(extents[i], bz_expr_int(k->exprs, 1)));

			extent = bz_kir_convert(k, extent, dtype);
			rest = bz_kir_binary(k, BZ_OP_DIV, own, extent);
			own = bz_kir_binary(k, BZ_OP_SUB, own,
					    bz_kir_binary(k, BZ_OP_MUL, rest, extent));
		}
		coordinates[i] = bz_kir_convert(k, own, BRAZE_INT64);
	}
}

struct bz_numbering bz_number_axes(const struct bz_loop *loop, bz_axes axes)
{
	struct bz_numbering numbering = { 0 };

	for (size_t i = loop->axes.count; i-- > 0;)
		if (axes & bz_axis_bit(loop->axes.items[i]))
			numbering.axes[numbering.count++] = loop->axes.items[i];
	return numbering;
}

void bz_numbering_add(struct bz_numbering *numbering, const struct bz_axis *axis, int step)
{
	for (size_t i = numbering->count++; i > 0; i--) {
		numbering->axes[i] = numbering->axes[i - 1];
		numbering->steps[i] = numbering->steps[i - 1];
	}
	numbering->axes[0] = axis;
	numbering->steps[0] = step;
}

static int step_of(const struct bz_numbering *numbering, size_t i)
{
	return BZ_MAX(numbering->steps[i], 1);
}

static const struct bz_expr *points_along(const struct bz_numbering *numbering, size_t i)
{
	const struct bz_expr *extent = numbering->axes[i]->extent;

	return bz_expr_ceil_div(extent, bz_expr_int(extent->pool, step_of(numbering, i)));
}

const struct bz_expr *bz_numbering_extent(struct bz_exprs *exprs,
					  const struct bz_numbering *numbering)
{
	const struct bz_expr *extent = bz_expr_int(exprs, 1);

	for (size_t i = 0; i < numbering->count; i++)
		extent = bz_expr_mul(extent, points_along(numbering, i));
	return extent;
}

/* On a GPU, a division takes several times as long in 64 bits. A tile may overshoot the end. */
static enum braze_dtype type_for_divisions(const struct bz_nest *nest,
					   const struct bz_numbering *numbering)
{
	if (nest->target->placement != BZ_PLACE_GPU)
		return BRAZE_INT64;
	return bz_expr_range(bz_numbering_extent(nest->kir->exprs, numbering)).high <= INT32_MAX ?
		       BRAZE_UINT32 :
		       BRAZE_UINT64;
}

void bz_numbering_point(const struct bz_nest *nest, const struct bz_numbering *numbering,
			bz_kir_ref number, bz_kir_ref *counters)
{
	const struct bz_expr *extents[BZ_MAX_AXES];

	for (size_t i = 0; i < numbering->count; i++)
		extents[i] = points_along(numbering, i);
	bz_unflatten(nest->kir, number, type_for_divisions(nest, numbering), extents,
		     numbering->count, counters);
	for (size_t i = 0; i < numbering->count; i++)
		counters[i] = bz_kir_with(nest->kir, BZ_OP_MUL, counters[i], step_of(numbering, i));
}

struct bz_scope bz_nest_bind_number(struct bz_nest *nest, const struct bz_numbering *numbering,
				    bz_kir_ref number)
{
	struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);
	bz_kir_ref counters[BZ_MAX_AXES];

	bz_numbering_point(nest, numbering, number, counters);
	for (size_t i = 0; i < numbering->count; i++)
		bz_nest_bind_masked(nest, numbering->axes[i], counters[i]);
	return outside;
}
