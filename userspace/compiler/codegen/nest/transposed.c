// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/transposed.h"

static const struct bz_axis *dense_axis(const struct bz_body *body, const struct bz_expr *index,
					int shortest)
{
	bz_vec_each(axis, &body->group->space.outer.axes)
		if (bz_expr_is(bz_index_stride(index, *axis), 1) &&
		    bz_expr_estimate((*axis)->extent) >= shortest)
			return *axis;
	return NULL;
}

struct bz_transposed_access bz_find_transposed_access(const struct bz_body *body, int shortest)
{
	const struct bz_axis *written =
		dense_axis(body, body->stores.items[body->stores.count - 1].index, shortest);
	struct bz_transposed_access c = { .axes[BZ_WRITTEN] = written };
	const bool *live = bz_body_live(body);

	if (!written || body->group->space.outer.children.count)
		return c;
	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;
		const struct bz_axis *axis;

		if (!live[f->id] || f->kind != BZ_FORMULA_LOAD || f->operands[BZ_SHIFT] ||
		    f->operands[BZ_GUARD] || !(f->axes & bz_axis_bit(written)) ||
		    bz_expr_is(bz_index_stride(f->index, written), 1) ||
		    c.count == BZ_MAX_TRANSPOSED)
			continue;
		axis = dense_axis(body, f->index, shortest);
		if (!axis || (c.count && axis != c.axes[BZ_READ]))
			continue;
		c.axes[BZ_READ] = axis;
		c.loads[c.count++] = f;
	}
	return c;
}
