// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/mask.h"

#include <math.h>

#define MASK_VALUE (-1e30)

/*
 * With moderate queries and keys of fewer than 2^32 features, and a gain up to the limit, no score
 * passes the ceiling. Adding that to -1e30 changes nothing in float32.
 */
#define MODERATE 0x1p16
#define GAIN_LIMIT 0x1p10
#define CEILING 0x1p74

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
	const struct bz_formula *scaled; /* This multiply-add has a product in place of @inner. */
};

/* Has no side if @f is no such step. The step of a multiply-add is the last. */
static struct step step_of(const struct bz_formula *f, const bool *scored)
{
	struct bz_formula *const *x = f ? f->operands : NULL;
	bool selects;

	if (f && f->kind == BZ_FORMULA_MULADD && !scored[x[2]->id])
		return (struct step){ .side = x[2], .scaled = f };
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

static double size_of_literal(const struct bz_formula *f)
{
	return f->kind == BZ_FORMULA_LITERAL && f->dtype == BRAZE_FLOAT32 ? fabs(f->literal.real) :
									    NAN;
}

static double gain_of(const struct bz_body *body, const struct bz_formula *f);

static double gain_of_product(const struct bz_body *body, struct bz_formula *const *x)
{
	int literal = x[1]->kind == BZ_FORMULA_LITERAL;

	return size_of_literal(x[literal]) * gain_of(body, x[!literal]);
}

/*
 * Returns how many times larger than the first matmul's result @f can be, or NaN if that is not
 * known. No step on the way may pass the limit either.
 */
static double gain_of(const struct bz_body *body, const struct bz_formula *f)
{
	double gain = NAN;

	if (f == body->matmul)
		return 1;
	if (body->feeder && f->memory == body->feeder->stores.items[0].memory)
		return gain_of(body->feeder, body->feeder->stores.items[0].value);
	if (f->kind != BZ_FORMULA_APPLY)
		return NAN;
	if (f->op == BZ_OP_MUL)
		gain = gain_of_product(body, f->operands);
	else if (f->op == BZ_OP_DIV)
		gain = gain_of(body, f->operands[0]) / size_of_literal(f->operands[1]);
	else if (f->op == BZ_OP_TANH || f->op == BZ_OP_NEG)
		gain = gain_of(body, f->operands[0]);
	return gain <= GAIN_LIMIT ? gain : NAN;
}

/* Whether the scores, as they come to the first step of masking, are below the ceiling. */
static bool scores_are_bounded(const struct bz_body *body, const bool *scored)
{
	const struct bz_formula *f = body->row_max->operands[0];

	for (struct step s; (s = step_of(f, scored)).side; f = s.inner)
		if (s.scaled)
			return gain_of_product(body, s.scaled->operands) <= GAIN_LIMIT;
	return gain_of(body, f) <= GAIN_LIMIT;
}

bool bz_has_mask(const struct bz_body *body)
{
	const bool *scored = mark_scored(body);
	bz_axes axes = 0;
	bool bounded;

	if (!body->row_max || body->row_max->dtype != BRAZE_FLOAT32)
		return false;
	bounded = scores_are_bounded(body, scored);
	for (struct step s = step_of(body->row_max->operands[0], scored); s.side;
	     s = step_of(s.inner, scored))
		if (bounded || s.condition)
			axes |= s.side->axes | (s.condition ? s.condition->axes : 0);
	return axes & bz_loop_axes(body->row_max->loop);
}

/* Returns what @f would be if the scores, as they come to the first step, were all @highest. */
static bz_kir_ref mask_of(struct bz_nest *nest, const struct bz_formula *f, const bool *scored,
			  double highest)
{
	struct step s = step_of(f, scored);
	struct bz_kir *k = nest->kir;
	bz_kir_ref inner, side, condition;

	if (!s.side)
		return bz_kir_literal(k, (struct bz_kir_type){ BRAZE_FLOAT32, 1 },
				      (union bz_scalar){ .real = highest });
	inner = mask_of(nest, s.inner, scored, highest);
	side = bz_nest_value(nest, s.side);
	if (!s.condition)
		return bz_kir_binary(k, BZ_OP_ADD, inner, side);
	condition = bz_nest_value(nest, s.condition);
	return s.keeps_if_true ? bz_kir_select(k, condition, inner, side) :
				 bz_kir_select(k, condition, side, inner);
}

bz_kir_ref bz_is_immoderate(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_unary(k, BZ_OP_NOT,
			    bz_kir_with(k, BZ_OP_LE, bz_kir_unary(k, BZ_OP_ABS, x), MODERATE));
}

bz_kir_ref bz_is_mask_value(struct bz_kir *k, bz_kir_ref x)
{
	return bz_kir_with(k, BZ_OP_LE, x, MASK_VALUE);
}

bz_kir_ref bz_is_masked(struct bz_nest *nest)
{
	const struct bz_body *body = nest->body;
	const bool *scored = mark_scored(body);
	double highest = scores_are_bounded(body, scored) ? CEILING : NAN;

	return bz_is_mask_value(nest->kir,
				mask_of(nest, body->row_max->operands[0], scored, highest));
}
