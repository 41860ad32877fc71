// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/seam.h"

/* Returns where along @axis the condition @f holds, its guard apart, unless that is no interval. */
static bool find_interval(const struct bz_formula *f, const struct bz_axis *axis,
			  struct bz_interval *holds)
{
	struct bz_linear linear;

	if (f->kind != BZ_FORMULA_CONDITION || f->operands[BZ_SHIFT])
		return false;
	bz_index_linear(f->index, &linear);
	if (linear.count != 1 || linear.strides[0].axis != axis)
		return false;
	*holds = (struct bz_interval){ axis, bz_expr_int(axis->extent->pool, 0), axis->extent };
	if (bz_expr_is(linear.strides[0].step, -1))
		holds->end = bz_expr_offset(linear.base, 1);
	else
		holds->start = bz_expr_scale(linear.base, -1);
	return bz_expr_is(linear.strides[0].step, -1) || bz_expr_is(linear.strides[0].step, 1);
}

struct bz_interval bz_interval_of(const struct bz_formula *load, const struct bz_axis *axis)
{
	struct bz_interval all = { axis, bz_expr_int(axis->extent->pool, 0), axis->extent }, own;

	for (const struct bz_formula *f = load->operands[BZ_GUARD]; f; f = f->operands[BZ_GUARD]) {
		if (find_interval(f, axis, &own)) {
			all.start = bz_expr_max(all.start, own.start);
			all.end = bz_expr_min(all.end, own.end);
		}
	}
	return all;
}

void bz_nest_assume_within(struct bz_nest *nest, struct bz_interval interval)
{
	bz_kir_ref *values = nest->scope.values;

	bz_vec_each(at, &nest->body->formulas) {
		const struct bz_formula *f = *at, *guard = f->operands[BZ_GUARD];
		struct bz_interval own;
		bool always, never;

		if (!find_interval(f, interval.axis, &own))
			continue;
		always = bz_expr_proves_le(own.start, interval.start) &&
			 bz_expr_proves_le(interval.end, own.end);
		never = bz_expr_proves_le(own.end, interval.start) ||
			bz_expr_proves_le(interval.end, own.start);
		if (never || (always && !guard))
			values[f->id] =
				bz_kir_literal(nest->kir, (struct bz_kir_type){ BRAZE_BOOL, 1 },
					       (union bz_scalar){ .natural = !never });
		else if (always)
			values[f->id] = values[guard->id];
	}
}
