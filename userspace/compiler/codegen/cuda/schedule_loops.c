// SPDX-License-Identifier: MIT
/*
 * Schedules loop and row groups. Every thread of a block must reach each barrier and warp shuffle,
 * so a thread that has no point of its own repeats the last one and stores nothing.
 */
#include "compiler/codegen/cuda/schedule.h"

#include <string.h>

#include "compiler/codegen/cuda/thread_groups.h"
#include "compiler/codegen/nest/accumulator.h"

struct schedule {
	struct bz_nest *nest;
	struct bz_kir *k;
	struct bz_thread_groups plan;
	bz_kir_ref lane;   /* This is the thread's number in its thread group. */
	bz_kir_ref active; /* Its group has a point of its own. NULL means always. */
	bz_kir_ref *(
		*held)[BZ_MAX_SLOTS]; /* by row and slot: the values that earlier passes left */
};

/* One walk along a row, for some reductions or else for the row's stores. */
struct pass {
	const struct bz_thread_group_row *row;
	bool *wanted;
	struct bz_accumulator *accumulators; /* by formula; NULL for the stores */
};

static void finish_point(struct schedule *t, const struct pass *pass, bz_kir_ref valid)
{
	if (!pass->accumulators)
		valid = bz_kir_both(t->k, valid, t->active);
	bz_cuda_if(t->k, valid);
	if (!pass->accumulators)
		bz_nest_store(t->nest, pass->row->loop);
	bz_vec_each(f, &t->nest->body->formulas)
		if (pass->accumulators && pass->accumulators[(*f)->id].reduction)
			bz_accumulate(t->nest, &pass->accumulators[(*f)->id]);
	bz_cuda_end_if(t->k, valid);
}

static void run_loop(struct schedule *t, const struct pass *pass)
{
	struct bz_kir *k = t->k;
	bz_kir_ref group_size = bz_kir_size(k, t->plan.group_size), steps, number;
	struct bz_scope outside;

	steps = bz_kir_size(k,
			    bz_expr_offset(bz_expr_add(pass->row->points, t->plan.group_size), -1));
	steps = bz_kir_binary(k, BZ_OP_DIV, bz_kir_binary(k, BZ_OP_SUB, steps, t->lane),
			      group_size);
	number = bz_kir_advance(k, t->lane, bz_kir_loop(k, bz_kir_index(k, 0), steps, 1),
				group_size);
	outside = bz_nest_bind_number(t->nest, &pass->row->numbering, number);
	bz_nest_hoist(t->nest, pass->wanted);
	finish_point(t, pass, NULL);
	t->nest->scope = outside;
	bz_kir_end(k);
}

/* Binds the row's axes for @slot, with all that is known there. Returns whether it is in the row.
 */
static bz_kir_ref enter_slot(struct schedule *t, const struct bz_thread_group_row *row, int slot)
{
	const struct bz_expr *start = bz_expr_scale(t->plan.group_size, slot), *count = row->points;
	bz_kir_ref number = bz_kir_binary(t->k, BZ_OP_ADD, t->lane, bz_kir_size(t->k, start));
	bz_kir_ref **held = &t->held[row - t->plan.rows.items][slot], valid = NULL, *values;

	if (!bz_expr_proves_le(bz_expr_add(start, t->plan.group_size), count)) {
		valid = bz_kir_binary(t->k, BZ_OP_LT, number, bz_kir_size(t->k, count));
		number = bz_kir_min(t->k, number, bz_kir_size(t->k, bz_expr_offset(count, -1)));
	}
	bz_nest_bind_number(t->nest, &row->numbering, number);
	values = t->nest->scope.values;
	for (size_t i = 0; *held && i < t->nest->body->formulas.count; i++)
		values[i] = values[i] ? values[i] : (*held)[i];
	*held = values;
	return valid;
}

/* All slots are computed before any branch, so that their loads are in flight together. */
static void run_slots(struct schedule *t, const struct pass *pass)
{
	struct bz_scope outside = t->nest->scope;

	for (int slot = 0; slot < pass->row->slots; slot++) {
		enter_slot(t, pass->row, slot);
		bz_nest_hoist(t->nest, pass->wanted);
		t->nest->scope = outside;
	}
	for (int slot = 0; slot < pass->row->slots; slot++) {
		finish_point(t, pass, enter_slot(t, pass->row, slot));
		t->nest->scope = outside;
	}
}

static void run_pass(struct schedule *t, const struct pass *pass)
{
	if (!memchr(pass->wanted, true, t->nest->body->formulas.count))
		return;
	bz_nest_hoist(t->nest, pass->wanted);
	if (pass->row->slots)
		run_slots(t, pass);
	else
		run_loop(t, pass);
}

/*
 * Each warp has left one result per thread group in its first threads. Those meet in shared memory,
 * where every lane then folds them in the same order.
 */
static bz_kir_ref across_warps(struct schedule *t, const struct bz_formula *f, bz_kir_ref own)
{
	int spread = t->plan.spread, unit = BZ_MAX(spread, BZ_CUDA_WARP), lanes = own->type.lanes;
	struct bz_kir *k = t->k;
	const struct bz_expr *span = bz_expr_scale(t->plan.group_size, spread);
	bz_kir_ref parts = bz_kir_size(k, bz_expr_floor_div(span, bz_expr_int(k->exprs, unit)));
	bz_kir_ref zero = bz_kir_index(k, 0), pitch = bz_kir_index(k, (int64_t)spread * lanes),
		   total, first;
	bz_kir_ref column = bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, 1, spread), lanes);
	bz_kir_ref writes = bz_kir_with(k, BZ_OP_EQ, bz_cuda_digit(k, spread, unit / spread), 0);
	struct bz_place place = { BZ_KIR_SCRATCH, lanes, .stride = bz_kir_index(k, 1) };
	size_t bytes = (size_t)(k->threads / unit * spread * lanes) * bz_dtypes[f->dtype].size;

	/* All reductions use the same memory, so the one before must have been read. */
	if (!bz_expr_is(k->scratch_bytes, 0))
		bz_kir_barrier(k);
	k->scratch_bytes = bz_expr_max(k->scratch_bytes, bz_expr_int(k->exprs, (int64_t)bytes));
	bz_kir_if(k, writes);
	place.offset = bz_kir_advance(k, column, bz_cuda_digit(k, unit, 0), pitch);
	bz_lower_store(k, place, own);
	bz_kir_end(k);
	bz_kir_barrier(k);

	first = bz_kir_binary(k, BZ_OP_MUL, bz_cuda_thread(k, span, NULL), parts);
	total = bz_kir_variable(k,
				bz_kir_literal(k, own->type, bz_scalar_identity(f->op, f->dtype)));
	place.offset = bz_kir_advance(
		k, column, bz_kir_binary(k, BZ_OP_ADD, first, bz_kir_loop(k, zero, parts, 1)),
		pitch);
	bz_kir_set(k, total,
		   bz_nest_combine(t->nest, f->op, bz_kir_get(k, total),
				   bz_lower_load(k, f->dtype, place)));
	bz_kir_end(k);
	return bz_kir_get(k, total);
}

static bz_kir_ref across_thread_group(struct schedule *t, const struct bz_formula *f,
				      bz_kir_ref own)
{
	int64_t span = bz_expr_range(t->plan.group_size).high * t->plan.spread;

	for (int distance = t->plan.spread; distance < BZ_MIN(span, BZ_CUDA_WARP); distance *= 2)
		own = bz_nest_combine(t->nest, f->op, own,
				      bz_cuda_shuffle_xor(t->k, own, distance));
	return span > BZ_MAX(t->plan.spread, BZ_CUDA_WARP) ? across_warps(t, f, own) : own;
}

/* By formula: how many passes over the rows it takes, counting those that it waits for. */
static int *count_passes(const struct bz_nest *nest)
{
	const struct bz_body *body = nest->body;
	int *passes = bz_new_array(nest->kir->arena, int, body->formulas.count);

	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;

		for (int i = 0; i < BZ_FORMULA_OPERANDS; i++)
			if (f->operands[i])
				passes[f->id] = BZ_MAX(passes[f->id], passes[f->operands[i]->id]);
		passes[f->id] += f->loop && !f->loop->parent->parent;
	}
	return passes;
}

/* The reductions along @row that are marked in @ready share a pass. */
static void reduce_row(struct schedule *t, const struct bz_thread_group_row *row, const bool *ready)
{
	struct bz_nest *nest = t->nest;
	struct pass pass = { row, bz_body_marks(nest->body),
			     bz_new_array(t->k->arena, struct bz_accumulator,
					  nest->body->formulas.count) };

	bz_vec_each(f, &nest->body->formulas) {
		if (!ready[(*f)->id] || (*f)->loop != row->loop)
			continue;
		pass.accumulators[(*f)->id] = bz_accumulator_new(
			nest, *f, BZ_MAX(bz_expr_range(t->plan.group_size).low, 1));
		bz_formula_mark_operands(*f, pass.wanted);
	}
	run_pass(t, &pass);
	bz_vec_each(f, &nest->body->formulas)
		if (pass.accumulators[(*f)->id].reduction)
			nest->scope.values[(*f)->id] = across_thread_group(
				t, *f, bz_accumulated(nest, &pass.accumulators[(*f)->id]));
}

static void reduce_rows(struct schedule *t)
{
	const struct bz_body *body = t->nest->body;
	const int *passes = count_passes(t->nest);
	const bool *live = bz_body_live(body);
	bool *ready = bz_body_marks(body), more = true;

	for (int pass = 1; more; pass++) {
		more = false;
		for (size_t i = 0; i < body->formulas.count; i++) {
			ready[i] = live[i] && passes[i] == pass;
			more |= passes[i] > pass;
		}
		bz_vec_each(row, &t->plan.rows)
			reduce_row(t, row, ready);
	}
}

static void bind_outer(struct schedule *t)
{
	const struct bz_thread_groups *plan = &t->plan;
	struct bz_kir *k = t->k;
	const struct bz_expr *spread = bz_expr_int(k->exprs, plan->spread);
	const struct bz_expr *groups_per_block =
		bz_expr_floor_div(bz_expr_int(k->exprs, k->threads), plan->group_size);
	bz_kir_ref group = plan->spread > 1 ? bz_cuda_digit(k, 1, plan->spread) :
					      bz_cuda_thread(k, plan->group_size, NULL);

	k->tasks = bz_expr_ceil_div(plan->outer_points, groups_per_block);
	t->lane = bz_cuda_thread(k, spread, plan->group_size);
	group = bz_kir_advance(k, group, bz_cuda_task(k), bz_kir_size(k, groups_per_block));
	t->active = bz_cuda_within(k, group, plan->outer_points, groups_per_block);
	if (t->active)
		group = bz_kir_min(k, group,
				   bz_kir_size(k, bz_expr_offset(plan->outer_points, -1)));
	bz_nest_bind_number(t->nest, &plan->outer, group);
}

void bz_cuda_schedule_loops(struct bz_nest *nest)
{
	const struct bz_loop *outer = &nest->body->group->space.outer;
	struct schedule t = { nest, nest->kir, .plan = bz_plan_thread_groups(nest) };
	bz_kir_ref stores;

	t.held = bz_alloc(t.k->arena, t.plan.rows.count, sizeof(*t.held));
	bind_outer(&t);
	reduce_rows(&t);
	bz_vec_each(row, &t.plan.rows)
		run_pass(&t,
			 &(struct pass){ row, .wanted = bz_body_stored(nest->body, row->loop) });

	bz_nest_hoist(nest, bz_body_stored(nest->body, outer));
	stores = bz_kir_both(t.k, t.active, bz_kir_with(t.k, BZ_OP_EQ, t.lane, 0));
	bz_cuda_if(t.k, stores);
	bz_nest_store(nest, outer);
	bz_cuda_end_if(t.k, stores);
}
