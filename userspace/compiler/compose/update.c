// SPDX-License-Identifier: MIT
#include "compiler/compose/update.h"

static struct bz_value *pad_with_zeros(struct bz_builder *b, struct bz_value *x,
				       const struct bz_shape *shape,
				       const struct bz_expr *const *starts)
{
	return bz_build_pad(
		b, x,
		bz_compose_splat(b, x->dtype, &(struct bz_shape){ 0 }, (union bz_scalar){ 0 }),
		shape, starts);
}

static struct bz_value *reverse(struct bz_builder *b, struct bz_value *x, int axis)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK];
	int64_t steps[BRAZE_MAX_RANK];

	for (int i = 0; i < x->shape.rank; i++) {
		starts[i] = i == axis ? bz_expr_offset(x->shape.dims[i], -1) :
					bz_expr_int(&b->graph->exprs, 0);
		steps[i] = i == axis ? -1 : 1;
	}
	return bz_build_slice(b, x, &x->shape, starts, steps);
}

/* Puts @step - 1 zeros after each position of @axis. */
static struct bz_value *space_out(struct bz_builder *b, struct bz_value *x, int axis, int64_t step)
{
	struct bz_exprs *exprs = &b->graph->exprs;
	struct bz_shape split = { 0 }, spaced = x->shape;
	const struct bz_expr *starts[BRAZE_MAX_RANK];

	for (int i = 0; i < x->shape.rank; i++) {
		bz_shape_append(&split, x->shape.dims[i]);
		if (i == axis)
			bz_shape_append(&split, bz_expr_int(exprs, 1));
	}
	for (int i = 0; i < split.rank; i++)
		starts[i] = bz_expr_int(exprs, 0);
	x = bz_build_reshape(b, x, &split);
	split.dims[axis + 1] = bz_expr_int(exprs, step);
	spaced.dims[axis] = bz_expr_scale(spaced.dims[axis], step);
	return bz_build_reshape(b, pad_with_zeros(b, x, &split, starts), &spaced);
}

struct bz_value *bz_compose_unslice(struct bz_builder *b, struct bz_value *part,
				    const struct bz_shape *shape, const struct bz_attributes *slice)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK];

	for (int axis = 0; axis < shape->rank; axis++) {
		int64_t step = slice->steps[axis];

		starts[axis] = slice->starts[axis];
		if (step < 0) {
			starts[axis] = bz_expr_add(
				starts[axis],
				bz_expr_scale(bz_expr_offset(part->shape.dims[axis], -1), step));
			part = reverse(b, part, axis);
			step = -step;
		}
		if (step > 1)
			part = space_out(b, part, axis, step);
	}
	return pad_with_zeros(b, part, shape, starts);
}

struct bz_value *bz_compose_update(struct bz_builder *b, struct bz_value *whole,
				   struct bz_value *part, const struct bz_attributes *slice)
{
	struct bz_value *all =
		bz_compose_splat(b, BRAZE_BOOL, &part->shape, (union bz_scalar){ .natural = 1 });
	struct bz_value *inside = bz_compose_unslice(b, all, &whole->shape, slice);

	return bz_build_select(b, inside, bz_compose_unslice(b, part, &whole->shape, slice), whole);
}

struct bz_value *bz_compose_untranspose(struct bz_builder *b, struct bz_value *x, const int *axes)
{
	int inverse[BRAZE_MAX_RANK] = { 0 };

	for (int i = 0; i < x->shape.rank; i++)
		inverse[axes[i]] = i;
	return bz_build_transpose(b, x, inverse);
}
