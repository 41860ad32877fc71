// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/row_plan.h"

/* Keeping costs a store and a load, so less than this is as cheap to repeat. */
#define WORTH_KEEPING 4

struct row {
	struct bz_nest *nest;
	const struct bz_loop *loop;
	const struct bz_axis *axis;
	const struct bz_expr *elements; /* of one kept formula */
	const bool *live;
};

/* What @pass spends per element on each formula, its operands included; 0 if it has no use for it.
 */
static int *costs_in_pass(const struct row *row, const struct bz_formula *pass)
{
	const struct bz_body *body = row->nest->body;
	int *costs = bz_new_array(row->nest->kir->arena, int, body->formulas.count);
	bool *needed = bz_body_marks(body);

	bz_formula_mark_operands(pass, needed);
	for (size_t i = pass->id; i-- > 0;)
		if (needed[i] && !row->nest->kept[i].pass)
			bz_formula_mark_operands(body->formulas.items[i], needed);

	for (size_t i = 0; i < pass->id; i++) {
		const struct bz_formula *f = body->formulas.items[i];

		if (!needed[i] || !(f->axes & bz_axis_bit(row->axis)))
			continue;
		if (row->nest->kept[i].pass) {
			costs[i] = 1;
			continue;
		}
		costs[i] = f->loop ? WORTH_KEEPING : bz_formula_cost(f);
		for (int j = 0; j < BZ_FORMULA_OPERANDS; j++)
			if (f->operands[j])
				costs[i] =
					BZ_MIN(costs[i] + costs[f->operands[j]->id], WORTH_KEEPING);
	}
	return costs;
}

static bool is_pass(const struct row *row, const struct bz_formula *f)
{
	return f->loop == row->loop && row->live[f->id];
}

static void plan_pass(const struct row *row, const struct bz_formula *pass)
{
	struct bz_nest *nest = row->nest;
	const struct bz_body *body = nest->body;
	const int *costs = costs_in_pass(row, pass);
	bool *later = bz_body_stored(body, row->loop);

	for (size_t i = body->formulas.count; i-- > 0;) {
		const struct bz_formula *f = body->formulas.items[i];

		if (is_pass(row, f) && i > pass->id)
			bz_formula_mark_operands(f, later);
		if (!later[i] || nest->kept[i].pass || !(f->axes & bz_axis_bit(row->axis)))
			continue;
		if (costs[i] >= WORTH_KEEPING && f->dtype != BRAZE_BOOL &&
		    bz_space_home(&body->group->space, f->axes) == row->loop)
			nest->kept[i] = (struct bz_kept){
				.pass = bz_pass_number(pass),
				.offset = bz_kir_reserve(nest->kir, f->dtype, row->elements),
				.along = row->axis,
			};
		else
			bz_formula_mark_operands(f, later);
	}
}

void bz_plan_rows(struct bz_nest *nest)
{
	const struct bz_loop *outer = &nest->body->group->space.outer;
	struct row row = { .nest = nest, .live = bz_body_live(nest->body) };
	int outer_lanes = 1;

	bz_vec_each(axis, &outer->axes)
		outer_lanes *= nest->lanes[(*axis)->number];
	bz_vec_each(loop, &outer->children) {
		if ((*loop)->axes.count != 1)
			continue;
		row.loop = *loop;
		row.axis = row.loop->axes.items[0];
		row.elements = bz_expr_scale(
			bz_expr_offset(row.axis->extent, nest->lanes[row.axis->number] - 1),
			outer_lanes);
		if (bz_expr_estimate(row.elements) * sizeof(float) >
		    nest->target->costs.cache_bytes / 2)
			continue;
		bz_vec_each(f, &nest->body->formulas)
			if (is_pass(&row, *f))
				plan_pass(&row, *f);
	}
}
