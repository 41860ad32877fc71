// SPDX-License-Identifier: MIT
#include "codegen/nest/mask.h"

#define CLOSING (-1e30)

/* By formula: whether it depends on the scores. */
static const bool *mark_scored(const struct bz_body *body)
{
	bool *scored = bz_body_marks(body);

	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;

		scored[f->id] = f->memory == body->feeder->stores.items[0].memory;
		for (int i = 0; i < BZ_FORMULA_OPERANDS; i++)
			scored[f->id] |= f->operands[i] && scored[f->operands[i]->id];
	}
	return scored;
}

/* One step of masking: @side is added to @inner, or with a @condition may take its place. */
struct step {
	const struct bz_formula *inner, *side, *condition;
	bool keeps_if_true;
};

/* Has no side if @f is no such step. The step of a multiply-add is the last. */
static struct step step_of(const struct bz_formula *f, const bool *scored)
{
	struct bz_formula *const *x = f ? f->operands : NULL;
	bool selects;

	if (f && f->kind == BZ_FORMULA_MULADD && !scored[x[2]->id])
		return (struct step){ .side = x[2] };
	if (!f || f->kind != BZ_FORMULA_APPLY || (f->op != BZ_OP_ADD && f->op != BZ_OP_SELECT))
		return (struct step){ 0 };
	selects = f->op == BZ_OP_SELECT;
	if ((selects && scored[x[0]->id]) || scored[x[selects]->id] == scored[x[selects + 1]->id])
		return (struct step){ 0 };
	return (struct step){
		.inner = x[selects + !scored[x[selects]->id]],
		.side = x[selects + scored[x[selects]->id]],
		.condition = selects ? x[0] : NULL,
		.keeps_if_true = scored[x[1]->id],
	};
}

bool bz_has_mask(const struct bz_body *body)
{
	const bool *scored = mark_scored(body);
	bz_axes axes = 0;

	if (!body->top || body->top->dtype != BRAZE_FLOAT32)
		return false;
	for (struct step s = step_of(body->top->operands[0], scored); s.side;
	     s = step_of(s.inner, scored))
		axes |= s.side->axes | (s.condition ? s.condition->axes : 0);
	return axes & bz_loop_axes(body->top->loop);
}

/* What @f would be if the scores, as they come to the first step, were zero. */
static bz_kir_ref mask_of(struct bz_nest *nest, const struct bz_formula *f, const bool *scored)
{
	struct step s = step_of(f, scored);
	struct bz_kir *k = nest->kir;
	bz_kir_ref inner, side, condition;

	if (!s.side)
		return bz_kir_literal(k, (struct bz_kir_type){ BRAZE_FLOAT32, 1 },
				      (union bz_scalar){ 0 });
	inner = mask_of(nest, s.inner, scored);
	side = bz_nest_value(nest, s.side);
	if (!s.condition)
		return bz_kir_binary(k, BZ_OP_ADD, inner, side);
	condition = bz_nest_value(nest, s.condition);
	return s.keeps_if_true ? bz_kir_select(k, condition, inner, side) :
				 bz_kir_select(k, condition, side, inner);
}

bz_kir_ref bz_is_closing(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_with(k, BZ_OP_LE, x, CLOSING);
}

bz_kir_ref bz_mask_closes(struct bz_nest *nest)
{
	const struct bz_body *body = nest->body;

	return bz_is_closing(nest->kir, mask_of(nest, body->top->operands[0], mark_scored(body)));
}
