// SPDX-License-Identifier: MIT
/* Single formulas as kernel IR. The loops around them are in nest.c. */
#include "compiler/codegen/nest/nest.h"

#include "base/error.h"
#include "compiler/codegen/nest/arith.h"
#include "compiler/codegen/nest/cast.h"
#include "uapi/braze_cmd.h"

/* A slack beyond this is beyond what any lane adds to it, so lanes can be compared in 32 bits. */
#define FAR_SLACK (1 << 30)
#define NEAR_STRIDE (FAR_SLACK / BZ_MAX_LANES)

static int depth_of(const struct bz_nest *nest, const struct bz_stride *stride)
{
	bz_assert(nest->scope.bound & bz_axis_bit(stride->axis));
	return nest->counters[stride->axis->number]->region->depth;
}

struct bz_place bz_nest_place(struct bz_nest *nest, int64_t buffer, const struct bz_expr *index)
{
	struct bz_kir *k = nest->kir;
	const struct bz_axis *vector = nest->scope.vector;
	struct bz_place place = {
		.buffer = buffer,
		.lanes = vector ? nest->lanes[vector->number] : 1,
		.offset = bz_kir_index(k, 0),
		.stride = bz_kir_index(k, 0),
		.mask = nest->scope.mask,
		.streams = nest->streams,
	};
	struct bz_linear linear;

	/* Outer loops first, so that the partial sums are hoisted. */
	bz_index_linear(index, &linear);
	for (int depth = 0; depth <= k->current->depth; depth++) {
		for (const struct bz_stride *s = linear.strides; s < linear.strides + linear.count;
		     s++) {
			if (depth_of(nest, s) != depth)
				continue;
			place.offset =
				bz_kir_advance(k, place.offset, nest->counters[s->axis->number],
					       bz_kir_size(k, s->step));
			if (s->axis != vector)
				continue;
			place.stride = bz_kir_size(k, s->step);
			place.may_broadcast = bz_stride_is_zero_or_one(s->step);
		}
	}
	place.offset = bz_kir_binary(k, BZ_OP_ADD, place.offset, bz_kir_size(k, linear.base));
	return place;
}

struct bz_place bz_nest_locate(struct bz_nest *nest, struct bz_place place, struct bz_value *memory,
			       bool written)
{
	const struct bz_held *held = written ? &nest->held_result : &nest->held_operand;

	if (held->memory != memory) {
		place.buffer = bz_kir_buffer(nest->kir, memory, written);
		return place;
	}
	place.buffer = BZ_KIR_SCRATCH;
	place.offset = bz_kir_binary(nest->kir, BZ_OP_ADD, place.offset, held->shift);
	return place;
}

void bz_nest_prefetch(struct bz_nest *nest, struct bz_value *memory, bool written,
		      const struct bz_expr *index, int64_t count)
{
	struct bz_place place =
		bz_nest_locate(nest, bz_nest_place(nest, 0, index), memory, written);
	enum braze_dtype dtype = memory->dtype == BRAZE_BOOL ? BRAZE_UINT8 : memory->dtype;

	for (int64_t i = 0; i < count; i += BZ_CACHE_LINE / (int64_t)bz_dtypes[dtype].size)
		bz_kir_prefetch(nest->kir, place.buffer, dtype,
				bz_kir_offset(nest->kir, place.offset, i));
}

static bz_kir_ref index_value(struct bz_kir *k, const struct bz_place *place)
{
	int64_t stride;

	if (bz_kir_known(place->stride, &stride) && !stride)
		return place->offset;
	return bz_kir_advance(k, place->offset,
			      bz_kir_lanes(k, (struct bz_kir_type){ BRAZE_INT64, place->lanes }),
			      place->stride);
}

bz_kir_ref bz_lanes_not_negative(struct bz_kir *k, const struct bz_place *place)
{
	bz_kir_ref slack = place->offset, lanes;
	int64_t stride;

	if (slack->type.lanes > 1 || !bz_kir_known(place->stride, &stride) || !stride ||
	    stride > NEAR_STRIDE || stride < -NEAR_STRIDE)
		return bz_kir_binary(k, BZ_OP_LE, bz_kir_index(k, 0), index_value(k, place));

	slack = bz_kir_min(k, bz_kir_max(k, slack, bz_kir_index(k, -FAR_SLACK)),
			   bz_kir_index(k, FAR_SLACK));
	lanes = bz_kir_lanes(k, (struct bz_kir_type){ BRAZE_INT32, place->lanes });
	return bz_kir_binary(k, BZ_OP_LE, bz_kir_with(k, BZ_OP_MUL, lanes, (double)-stride),
			     bz_kir_convert(k, slack, BRAZE_INT32));
}

static struct bz_place shifted_place(struct bz_nest *nest, const struct bz_formula *f,
				     const bz_kir_ref *operands)
{
	struct bz_place place = bz_nest_place(nest, 0, f->index);

	if (operands[BZ_SHIFT])
		place.offset =
			bz_kir_binary(nest->kir, BZ_OP_ADD, place.offset, operands[BZ_SHIFT]);
	place.guard = operands[BZ_GUARD];
	return place;
}

static bz_kir_ref condition(struct bz_nest *nest, const struct bz_formula *f,
			    const bz_kir_ref *operands)
{
	struct bz_place slack = shifted_place(nest, f, operands);
	bz_kir_ref own = bz_lanes_not_negative(nest->kir, &slack);

	return bz_kir_and(nest->kir, own, slack.guard);
}

/* Fails the run where @bad holds, but not in idle lanes or outside the guard in @operands. */
static void fail_if(struct bz_nest *nest, const struct bz_formula *f, const bz_kir_ref *operands,
		    bz_kir_ref bad, bz_kir_ref extent)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref given = bz_kir_convert(k, operands[0], BRAZE_INT64);
	struct bz_kir_value failure = { BZ_KIR_FAIL_IF, given->type,
					.number = (int64_t)k->checks.count };

	bad = bz_kir_and(k, bad, operands[BZ_GUARD]);
	if (bad->type.lanes > 1)
		bad = bz_kir_and(k, bad, nest->scope.mask);

	bz_vec_push(k->arena, &k->checks, f->origin);
	failure.operands[0] = bad;
	failure.operands[1] = bz_kir_splat(k, given, bad->type.lanes);
	failure.operands[2] = extent;
	bz_kir_add(k, failure);
}

static bz_kir_ref check(struct bz_nest *nest, const struct bz_formula *f,
			const bz_kir_ref *operands)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref x = operands[0];

	if (f->op == BZ_OP_CHECK_INDEX)
		fail_if(nest, f, operands, bz_kir_with(k, BZ_OP_LT, x, 0),
			bz_kir_index(k, BRAZE_FAULT_NEGATIVE_INDEX));
	else if (f->op == BZ_OP_CHECK_DIVISOR)
		fail_if(nest, f, operands, bz_kir_with(k, BZ_OP_EQ, x, 0),
			bz_kir_index(k, BRAZE_FAULT_ZERO_DIVISOR));
	else
		fail_if(nest, f, operands, bz_kir_unary(k, BZ_OP_NOT, x),
			bz_kir_index(k, BRAZE_FAULT_BAD_VALUE));
	return x;
}

static bz_kir_ref position(struct bz_nest *nest, const struct bz_formula *f,
			   const bz_kir_ref *operands)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref given = operands[0], extent = bz_kir_size(k, f->index), wrapped, bad;

	wrapped = bz_kir_select(k, bz_kir_with(k, BZ_OP_LT, given, 0),
				bz_kir_binary(k, BZ_OP_ADD, given, extent), given);
	bad = bz_kir_binary(k, BZ_OP_LE, bz_kir_bitcast(k, extent, BRAZE_UINT64),
			    bz_kir_bitcast(k, wrapped, BRAZE_UINT64));
	/* The others would wait for a thread that returned, so it goes on. */
	if (k->threads)
		wrapped = bz_kir_select(k, bad, bz_kir_index(k, 0), wrapped);
	fail_if(nest, f, operands, bad, extent);
	return wrapped;
}

/* Whether each position in @shift has any valid value to go on with. NULL if that is certain. */
static bz_kir_ref positions_exist(struct bz_kir *k, const struct bz_formula *shift)
{
	bz_kir_ref all = NULL;

	if (shift && shift->kind == BZ_FORMULA_POSITION)
		return bz_kir_binary(k, BZ_OP_LT, bz_kir_index(k, 0), bz_kir_size(k, shift->index));
	for (int i = 0; shift && i < BZ_FORMULA_OPERANDS; i++)
		all = bz_kir_both(k, all, positions_exist(k, shift->operands[i]));
	return all;
}

static bool fills_with_zero(const struct bz_formula *f)
{
	return f->kind == BZ_FORMULA_APPLY && f->op == BZ_OP_SELECT &&
	       f->operands[2]->kind == BZ_FORMULA_LITERAL && !f->operands[2]->literal.natural;
}

/* A load gives zero where its guard fails, which is all that padding with zeros asks. */
static bool is_zero_unless(const struct bz_formula *f, const struct bz_formula *condition)
{
	while (fills_with_zero(f))
		f = f->operands[1];
	if (f->kind != BZ_FORMULA_LOAD)
		return false;
	do {
		f = f->operands[BZ_GUARD];
	} while (f && f != condition);
	return f;
}

bz_kir_ref bz_nest_evaluate(struct bz_nest *nest, const struct bz_formula *f)
{
	bz_kir_ref operands[BZ_FORMULA_OPERANDS] = { 0 };
	struct bz_kir *k = nest->kir;
	struct bz_place place;

	for (int i = 0; i < BZ_FORMULA_OPERANDS; i++)
		if (f->operands[i])
			operands[i] = nest->scope.values[f->operands[i]->id];

	switch (f->kind) {
	case BZ_FORMULA_LITERAL:
		return bz_kir_literal(k, (struct bz_kir_type){ f->dtype, 1 }, f->literal);
	case BZ_FORMULA_INDEX:
		place = bz_nest_place(nest, 0, f->index);
		return index_value(k, &place);
	case BZ_FORMULA_CONDITION:
		return condition(nest, f, operands);
	case BZ_FORMULA_POSITION:
		bz_assert(operands[0]);
		return position(nest, f, operands);
	case BZ_FORMULA_CHECK:
		bz_assert(operands[0]);
		return check(nest, f, operands);
	case BZ_FORMULA_CHECKED:
		return operands[0];
	case BZ_FORMULA_LOAD:
		place = bz_nest_locate(nest, shifted_place(nest, f, operands), f->memory, false);
		if (k->threads)
			place.guard = bz_kir_both(k, place.guard,
						  positions_exist(k, f->operands[BZ_SHIFT]));
		return bz_lower_load(k, f->dtype, place);
	case BZ_FORMULA_MULADD:
		return bz_kir_muladd(k, operands[0], operands[1], operands[2]);
	default:
		bz_assert(f->kind == BZ_FORMULA_APPLY);
		if (fills_with_zero(f) && is_zero_unless(f->operands[1], f->operands[0]))
			return operands[1];
		if (f->op == BZ_OP_CAST)
			return bz_lower_cast(k, nest->target, operands[0], f->dtype);
		if (f->op == BZ_OP_BITCAST)
			return bz_kir_bitcast(k, operands[0], f->dtype);
		return bz_lower_apply(k, nest->target, f->op, operands);
	}
}
