// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/nest.h"

#include <string.h>

#include "base/error.h"
#include "compiler/codegen/nest/accumulator.h"
#include "compiler/codegen/nest/arith.h"

/* One walk over a loop's axes, for a reduction or for stores. */
struct pass {
	const struct bz_loop *loop;
	const struct bz_formula *reduction; /* or NULL */
	struct bz_accumulator accumulator;
	bool *wanted;
	bz_axes left; /* to open */
};

void bz_nest_init(struct bz_nest *nest, const struct bz_body *body, const struct bz_target *target)
{
	bz_nest_init_in(nest, body, target, NULL);
}

void bz_nest_init_in(struct bz_nest *nest, const struct bz_body *body,
		     const struct bz_target *target, struct bz_kir *k)
{
	k = k ? k : bz_kir_new(body->group->space.exprs);
	*nest = (struct bz_nest){ .kir = k, .target = target, .body = body };
	k->in_place |= body->group->in_place;
	nest->kept = bz_new_array(k->arena, struct bz_kept, body->formulas.count);
	nest->scope.values = bz_new_array(k->arena, bz_kir_ref, body->formulas.count);
	for (int i = 0; i < BZ_MAX_AXES; i++)
		nest->lanes[i] = 1;
}

struct bz_scope bz_nest_bind(struct bz_nest *nest, const struct bz_axis *axis, bz_kir_ref counter)
{
	struct bz_scope outside = nest->scope;

	nest->scope.values = bz_memdup(nest->kir->arena, outside.values,
				       nest->body->formulas.count * sizeof(bz_kir_ref));
	if (!axis)
		return outside;
	nest->scope.bound |= bz_axis_bit(axis);
	nest->counters[axis->number] = counter;
	if (nest->lanes[axis->number] > 1) {
		bz_assert(!outside.vector);
		nest->scope.vector = axis;
	}
	return outside;
}

static bool is_border_test(const struct bz_formula *f, bz_axes bound)
{
	return f->kind == BZ_FORMULA_CONDITION && f->likely && !(f->axes & ~bound);
}

static bool has_border_tests(const struct bz_nest *nest, bz_axes bound)
{
	bz_vec_each(f, &nest->body->formulas)
		if (is_border_test(*f, bound))
			return true;
	return false;
}

/* Whether every border test holds in every lane. They are linear, so the end lanes decide. */
static bz_kir_ref in_interior(struct bz_nest *nest)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref all = NULL;

	bz_vec_each(f, &nest->body->formulas) {
		struct bz_place slack;
		bz_kir_ref fall;

		if (!is_border_test(*f, nest->scope.bound))
			continue;
		slack = bz_nest_place(nest, 0, (*f)->index);
		fall = bz_kir_with(k, BZ_OP_MUL, bz_kir_min(k, slack.stride, bz_kir_index(k, 0)),
				   1 - slack.lanes);
		all = bz_kir_both(k, all, bz_kir_binary(k, BZ_OP_LE, fall, slack.offset));
	}
	return all;
}

static void assume_interior(struct bz_nest *nest)
{
	bz_kir_ref yes = bz_kir_literal(nest->kir, (struct bz_kir_type){ BRAZE_BOOL, 1 },
					(union bz_scalar){ .natural = 1 });

	bz_vec_each(f, &nest->body->formulas)
		if (is_border_test(*f, nest->scope.bound))
			nest->scope.values[(*f)->id] = yes;
}

void bz_nest_mask_lanes(struct bz_nest *nest, bz_kir_ref counter, bz_kir_ref end)
{
	struct bz_kir *k = nest->kir;
	struct bz_place room = {
		.lanes = nest->lanes[nest->scope.vector->number],
		.offset = bz_kir_binary(k, BZ_OP_SUB, bz_kir_offset(k, end, -1), counter),
		.stride = bz_kir_index(k, -1),
	};

	nest->scope.mask = bz_lanes_not_negative(k, &room);
}

static bool has_partial_vector(const struct bz_nest *nest, const struct bz_axis *axis)
{
	const struct bz_expr *rest;

	bz_expr_divide(axis->extent, bz_expr_int(nest->kir->exprs, nest->lanes[axis->number]),
		       &rest);
	return !bz_expr_is(rest, 0);
}

struct bz_scope bz_nest_bind_masked(struct bz_nest *nest, const struct bz_axis *axis,
				    bz_kir_ref counter)
{
	struct bz_scope outside = bz_nest_bind(nest, axis, counter);

	if (axis && has_partial_vector(nest, axis))
		bz_nest_mask_lanes(nest, counter, bz_kir_size(nest->kir, axis->extent));
	return outside;
}

/* Whole vectors away from every border take a path with no masks at all. */
static void along_with_borders(struct bz_nest *nest, const struct bz_axis *axis, bz_kir_ref start,
			       bz_kir_ref end, bz_nest_fn *emit, void *context)
{
	struct bz_kir *k = nest->kir;
	int lanes = nest->lanes[axis->number];
	bz_kir_ref counter = bz_kir_loop(k, start, end, lanes);
	bz_kir_ref whole = bz_kir_binary(k, BZ_OP_LE, counter, bz_kir_offset(k, end, -lanes));
	struct bz_scope outside = bz_nest_bind(nest, axis, counter);

	bz_kir_if(k, bz_kir_and(k, whole, in_interior(nest)));
	assume_interior(nest);
	emit(nest, context);
	nest->scope = outside;

	bz_kir_else(k);
	bz_nest_bind(nest, axis, counter);
	if (has_partial_vector(nest, axis))
		bz_nest_mask_lanes(nest, counter, end);
	emit(nest, context);
	nest->scope = outside;
	bz_kir_end(k);
	bz_kir_end(k);
}

static bool certainly_empty(bz_kir_ref start, bz_kir_ref end)
{
	int64_t first, limit;

	return start == end ||
	       (bz_kir_known(start, &first) && bz_kir_known(end, &limit) && first >= limit);
}

void bz_nest_along(struct bz_nest *nest, const struct bz_axis *axis, bz_kir_ref start,
		   bz_kir_ref end, bz_nest_fn *emit, void *context)
{
	struct bz_kir *k = nest->kir;
	int lanes = nest->lanes[axis->number];
	bz_kir_ref tail = end;
	struct bz_scope outside;

	if (lanes > 1 && has_border_tests(nest, nest->scope.bound | bz_axis_bit(axis))) {
		along_with_borders(nest, axis, start, end, emit, context);
		return;
	}
	if (has_partial_vector(nest, axis))
		tail = bz_kir_with(k, BZ_OP_AND, end, -lanes);

	if (!certainly_empty(start, tail)) {
		outside = bz_nest_bind(nest, axis, bz_kir_loop(k, start, tail, lanes));
		emit(nest, context);
		nest->scope = outside;
		bz_kir_end(k);
	}
	if (!certainly_empty(tail, end)) {
		bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, tail, end));
		outside = bz_nest_bind(nest, axis, tail);
		bz_nest_mask_lanes(nest, tail, end);
		emit(nest, context);
		nest->scope = outside;
		bz_kir_end(k);
	}
}

bz_kir_ref bz_nest_combine(struct bz_nest *nest, enum bz_op op, bz_kir_ref a, bz_kir_ref b)
{
	return bz_lower_apply(nest->kir, nest->target, op, (bz_kir_ref[]){ a, b });
}

void bz_nest_store(struct bz_nest *nest, const struct bz_loop *loop)
{
	bz_vec_each(store, &nest->body->stores) {
		if (store->loop == loop)
			bz_lower_store(nest->kir,
				       bz_nest_locate(nest, bz_nest_place(nest, 0, store->index),
						      store->memory, true),
				       nest->scope.values[store->value->id]);
	}
}

/* The outermost of @left, except that the axis with lanes goes innermost. */
static const struct bz_axis *next_axis(const struct bz_nest *nest, const struct pass *pass)
{
	const struct bz_axis *next = NULL;

	bz_vec_each(axis, &pass->loop->axes)
		if (pass->left & bz_axis_bit(*axis) && (!next || nest->lanes[next->number] > 1))
			next = *axis;
	return next;
}

static void descend(struct bz_nest *nest, void *context)
{
	struct pass pass = *(struct pass *)context;
	const struct bz_axis *axis = next_axis(nest, &pass);

	bz_nest_hoist(nest, pass.wanted);
	if (axis) {
		pass.left &= ~bz_axis_bit(axis);
		bz_nest_along(nest, axis, bz_kir_index(nest->kir, 0), bz_nest_end(nest, axis),
			      descend, &pass);
	} else if (pass.reduction) {
		bz_accumulate(nest, &pass.accumulator);
	} else {
		bz_nest_store(nest, pass.loop);
	}
}

static void run_pass(struct bz_nest *nest, struct pass *pass)
{
	struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);

	if (!pass->loop->parent->parent)
		nest->scope.pass = bz_pass_number(pass->reduction);
	pass->left = bz_loop_axes(pass->loop);
	descend(nest, pass);
	nest->scope = outside;
}

bz_kir_ref bz_nest_fold_lanes(struct bz_nest *nest, enum bz_op op, bz_kir_ref x)
{
	int numbers[BZ_MAX_LANES];

	if (x->type.lanes == 1)
		return x;
	for (int lane = 0; lane < x->type.lanes; lane++)
		numbers[lane] = lane;
	for (int half = x->type.lanes / 2; half > 1; half /= 2)
		x = bz_nest_combine(nest, op, bz_kir_shuffle(nest->kir, x, x, numbers, half),
				    bz_kir_shuffle(nest->kir, x, x, numbers + half, half));
	return bz_nest_combine(nest, op, bz_kir_extract(nest->kir, x, 0),
			       bz_kir_extract(nest->kir, x, 1));
}

static bz_kir_ref reduce(struct bz_nest *nest, const struct bz_formula *f)
{
	struct pass pass = { f->loop, f, bz_accumulator_new(nest, f, 1),
			     .wanted = bz_body_marks(nest->body) };

	pass.wanted[f->operands[0]->id] = true;
	run_pass(nest, &pass);
	return bz_accumulated(nest, &pass.accumulator);
}

/* Rows in scratch memory are padded to whole vectors, so they need no masks. */
static struct bz_kir_type kept_type(struct bz_nest *nest, const struct bz_formula *f,
				    bz_kir_ref *offset)
{
	const struct bz_kept *kept = &nest->kept[f->id];
	const struct bz_axis *vector = nest->scope.vector;
	int lanes = vector ? nest->lanes[vector->number] : 1;
	struct bz_kir *k = nest->kir;

	*offset =
		bz_kir_advance(k, bz_kir_size(k, kept->offset), nest->counters[kept->along->number],
			       bz_kir_index(k, vector == kept->along ? 1 : lanes));
	return (struct bz_kir_type){ f->dtype,
				     vector && f->axes & bz_axis_bit(vector) ? lanes : 1 };
}

static bool was_kept(const struct bz_nest *nest, const struct bz_formula *f)
{
	return nest->kept[f->id].pass && nest->kept[f->id].pass < nest->scope.pass;
}

static bz_kir_ref compute(struct bz_nest *nest, const struct bz_formula *f)
{
	struct bz_kir_type type;
	bz_kir_ref value, offset;

	if (was_kept(nest, f)) {
		type = kept_type(nest, f, &offset);
		return bz_kir_load(nest->kir, BZ_KIR_SCRATCH, type, offset, NULL);
	}
	value = f->kind == BZ_FORMULA_REDUCE ? reduce(nest, f) : bz_nest_evaluate(nest, f);
	if (nest->kept[f->id].pass) {
		type = kept_type(nest, f, &offset);
		bz_kir_store(nest->kir, BZ_KIR_SCRATCH, offset, NULL,
			     bz_kir_splat(nest->kir, value, type.lanes));
	}
	return value;
}

void bz_nest_hoist(struct bz_nest *nest, const bool *wanted)
{
	const struct bz_body *body = nest->body;
	bool *needed = bz_memdup(nest->kir->arena, wanted, body->formulas.count);
	bz_kir_ref *values = nest->scope.values;

	for (size_t i = body->formulas.count; i-- > 0;) {
		const struct bz_formula *f = body->formulas.items[i];

		if (needed[i] && !values[i] && !was_kept(nest, f) && f != body->matmul)
			bz_formula_mark_operands(f, needed);
	}
	bz_vec_each(f, &body->formulas)
		if (needed[(*f)->id] && !values[(*f)->id] && !((*f)->axes & ~nest->scope.bound))
			values[(*f)->id] = compute(nest, *f);
}

bz_kir_ref bz_nest_value(struct bz_nest *nest, const struct bz_formula *formula)
{
	bool *wanted = bz_body_marks(nest->body);

	wanted[formula->id] = true;
	bz_nest_hoist(nest, wanted);
	bz_assert(nest->scope.values[formula->id]);
	return nest->scope.values[formula->id];
}

void bz_nest_hoist_stores(struct bz_nest *nest)
{
	bz_nest_hoist(nest, bz_body_stored(nest->body, NULL));
}

void bz_nest_store_all(struct bz_nest *nest, void *unused)
{
	const struct bz_loop *outer = &nest->body->group->space.outer;

	(void)unused;
	bz_nest_hoist_stores(nest);
	bz_nest_store(nest, outer);
	bz_vec_each(row, &outer->children) {
		struct pass pass = { *row, .wanted = bz_body_stored(nest->body, *row) };

		if (memchr(pass.wanted, true, nest->body->formulas.count))
			run_pass(nest, &pass);
	}
}
