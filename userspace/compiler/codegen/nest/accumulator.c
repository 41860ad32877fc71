// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/accumulator.h"

#include <math.h>

#define BLOCK_STEPS 32

static bool adds_floats(const struct bz_formula *f)
{
	return f->op == BZ_OP_ADD && bz_dtype_is(f->dtype, BZ_CLASS_FLOAT);
}

/* A float64 sum of narrower terms has precision to spare. */
static bool has_spare_precision(const struct bz_formula *f)
{
	const struct bz_formula *term = f->operands[0];

	return f->dtype == BRAZE_FLOAT64 && term->kind == BZ_FORMULA_APPLY &&
	       term->op == BZ_OP_CAST;
}

struct bz_accumulator bz_accumulator_new(struct bz_nest *nest, const struct bz_formula *f,
					 int64_t threads)
{
	int64_t steps = bz_expr_range(bz_loop_trips(&nest->body->group->space, f->loop)).high;
	const struct bz_axis *outer = nest->scope.vector;
	struct bz_kir_type type = { f->dtype, outer ? nest->lanes[outer->number] : 1 };
	struct bz_accumulator accumulator = { .reduction = f };
	struct bz_kir *k = nest->kir;
	bz_kir_ref identity;

	bz_vec_each(axis, &f->loop->axes) {
		type.lanes = BZ_MAX(type.lanes, nest->lanes[(*axis)->number]);
		steps /= nest->lanes[(*axis)->number];
	}
	identity = bz_kir_literal(k, type, bz_scalar_identity(f->op, f->dtype));
	accumulator.partial = bz_kir_variable(k, identity);
	if (adds_floats(f) && !has_spare_precision(f) &&
	    steps / threads > 2 * (int64_t)BLOCK_STEPS) {
		accumulator.total = bz_kir_variable(k, identity);
		accumulator.steps = bz_kir_variable(k, bz_kir_index(k, 0));
	}
	return accumulator;
}

/* What the total loses by rounding starts the next block. An infinite total loses nothing. */
static void end_block(struct bz_kir *k, const struct bz_accumulator *accumulator)
{
	bz_kir_ref block = bz_kir_get(k, accumulator->partial);
	bz_kir_ref before = bz_kir_get(k, accumulator->total);
	bz_kir_ref after = bz_kir_binary(k, BZ_OP_ADD, before, block);
	bz_kir_ref lost =
		bz_kir_binary(k, BZ_OP_SUB, block, bz_kir_binary(k, BZ_OP_SUB, after, before));
	bz_kir_ref finite = bz_kir_with(k, BZ_OP_LT, bz_kir_unary(k, BZ_OP_ABS, lost), INFINITY);

	bz_kir_set(k, accumulator->total, after);
	bz_kir_set(k, accumulator->partial,
		   bz_kir_select(k, finite, lost, bz_kir_like(k, lost, 0)));
}

void bz_accumulate(struct bz_nest *nest, const struct bz_accumulator *accumulator)
{
	const struct bz_formula *f = accumulator->reduction, *term = f->operands[0];
	bz_kir_ref *values = nest->scope.values;
	struct bz_kir *k = nest->kir;
	bz_kir_ref before = bz_kir_get(k, accumulator->partial), after, steps;

	if (adds_floats(f) && term->kind == BZ_FORMULA_APPLY && term->op == BZ_OP_MUL &&
	    values[term->operands[0]->id] && values[term->operands[1]->id])
		after = bz_kir_muladd(k, values[term->operands[0]->id],
				      values[term->operands[1]->id], before);
	else
		after = bz_nest_combine(nest, f->op, before, values[term->id]);
	if (nest->scope.mask && bz_loop_axes(f->loop) & bz_axis_bit(nest->scope.vector))
		after = bz_kir_select(k, nest->scope.mask, after, before);
	bz_kir_set(k, accumulator->partial, after);
	if (!accumulator->total)
		return;

	steps = bz_kir_offset(k, bz_kir_get(k, accumulator->steps), 1);
	bz_kir_set(k, accumulator->steps, steps);
	bz_kir_if(k,
		  bz_kir_with(k, BZ_OP_EQ, bz_kir_with(k, BZ_OP_AND, steps, BLOCK_STEPS - 1), 0));
	end_block(k, accumulator);
	bz_kir_end(k);
}

bz_kir_ref bz_accumulated(struct bz_nest *nest, const struct bz_accumulator *accumulator)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref result = bz_kir_get(k, accumulator->partial);

	if (accumulator->total)
		result = bz_kir_binary(k, BZ_OP_ADD, bz_kir_get(k, accumulator->total), result);
	return nest->scope.vector ? result :
				    bz_nest_fold_lanes(nest, accumulator->reduction->op, result);
}
