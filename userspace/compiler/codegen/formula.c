// SPDX-License-Identifier: MIT
#include "compiler/codegen/formula.h"

bool *bz_body_marks(const struct bz_body *body)
{
	return bz_new_array(body->group->space.exprs->arena, bool, body->formulas.count);
}

bool *bz_body_stored(const struct bz_body *body, const struct bz_loop *loop)
{
	bool *marks = bz_body_marks(body);

	bz_vec_each(store, &body->stores)
		if (!loop || store->loop == loop)
			marks[store->value->id] = true;
	return marks;
}

bool *bz_body_live(const struct bz_body *body)
{
	bool *marks = bz_body_stored(body, NULL);

	for (size_t i = body->formulas.count; i-- > 0;)
		if (marks[i])
			bz_formula_mark_operands(body->formulas.items[i], marks);
	return marks;
}

void bz_formula_mark_operands(const struct bz_formula *formula, bool *marks)
{
	for (int i = 0; i < BZ_FORMULA_OPERANDS; i++)
		if (formula->operands[i])
			marks[formula->operands[i]->id] = true;
}

int bz_formula_cost(const struct bz_formula *formula)
{
	if (formula->kind == BZ_FORMULA_APPLY)
		return bz_ops[formula->op].cost;
	return formula->kind != BZ_FORMULA_LITERAL && formula->kind != BZ_FORMULA_CHECKED;
}

const struct bz_axis *bz_matmul_rows(const struct bz_body *body)
{
	bz_axes others = body->matmul->operands[1]->axes | bz_axis_bit(body->group->columns);
	const struct bz_axis *rows = NULL;

	bz_vec_each(axis, &body->group->space.outer.axes)
		if (!(others & bz_axis_bit(*axis)) &&
		    (!rows || bz_expr_estimate((*axis)->extent) >= bz_expr_estimate(rows->extent)))
			rows = *axis;
	return rows;
}
