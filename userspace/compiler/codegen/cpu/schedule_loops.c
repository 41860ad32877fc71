// SPDX-License-Identifier: MIT
/* A task is a point of the outer loop's scalar axes, and a block of its vector axis if it has one.
 */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/dense_form.h"
#include "compiler/codegen/cpu/row_plan.h"
#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/cpu/vectorise.h"
#include "compiler/codegen/nest/numbering.h"

/* Long enough to hide a task's own cost, and short enough to share a small tensor. */
#define BLOCK_ELEMENTS 4096

#define MAX_UNROLLED_COST 512

/* Whether the results are too large for the caches to be of use to whatever reads them next. */
static bz_kir_ref should_stream(const struct bz_nest *nest)
{
	struct bz_kir *k = nest->kir;
	const struct bz_expr *bytes = bz_expr_int(k->exprs, 0);

	bz_vec_each(store, &nest->body->stores)
		bytes = bz_expr_add(bytes, bz_value_bytes(k->exprs, store->memory));
	if (k->in_place || bz_expr_range(bytes).high < nest->target->streaming_bytes)
		return NULL;
	return bz_kir_binary(k, BZ_OP_LE, bz_kir_index(k, nest->target->streaming_bytes),
			     bz_kir_size(k, bytes));
}

/* With its counter known, a stacked axis has nothing to select, and its parts share their work. */
static bz_axes axes_to_unroll(const struct bz_nest *nest)
{
	const struct bz_loop *outer = &nest->body->group->space.outer;
	double copies = 1, cost = 0;
	bz_axes axes = 0;

	bz_vec_each(axis, &outer->axes) {
		if ((*axis)->stacked && nest->lanes[(*axis)->number] == 1) {
			axes |= bz_axis_bit(*axis);
			copies *= bz_expr_estimate((*axis)->extent);
		}
	}
	bz_vec_each(f, &nest->body->formulas)
		if ((*f)->axes & axes && (*f)->kind != BZ_FORMULA_CONDITION &&
		    (*f)->op != BZ_OP_SELECT)
			cost += bz_formula_cost(*f);
	return outer->children.count || copies * (cost + 1) > MAX_UNROLLED_COST ? 0 : axes;
}

static void store_unrolled(struct bz_nest *nest, void *context)
{
	const struct bz_numbering *unrolled = context;
	int64_t copies = 0;

	bz_nest_hoist_stores(nest);
	bz_expr_constant(bz_numbering_extent(nest->kir->exprs, unrolled), &copies);
	for (int64_t i = 0; i < copies; i++) {
		struct bz_scope outside =
			bz_nest_bind_number(nest, unrolled, bz_kir_index(nest->kir, i));

		bz_nest_store_all(nest, NULL);
		nest->scope = outside;
	}
}

static void emit_loops(struct bz_kir *k, const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_loop *outer = &body->group->space.outer;
	const struct bz_axis *vector = NULL;
	struct bz_grid grid = { 0 };
	const struct bz_expr *work;
	struct bz_numbering unrolled;
	struct bz_nest nest;
	int64_t block = 0;
	bz_axes inside;
	int at = 0;

	bz_nest_init_in(&nest, body, target, k);
	bz_vectorise(&nest);
	bz_plan_rows(&nest);
	nest.streams = should_stream(&nest);

	inside = axes_to_unroll(&nest);
	unrolled = bz_number_axes(outer, inside);
	work = bz_work_per_point(&nest);
	bz_vec_each(axis, &outer->axes) {
		if (nest.lanes[(*axis)->number] > 1)
			vector = *axis;
		else if (!(inside & bz_axis_bit(*axis)))
			bz_grid_add(&grid, (*axis)->extent);
	}
	if (vector) {
		block = outer->children.count ? nest.lanes[vector->number] : BLOCK_ELEMENTS;
		bz_grid_add(&grid, bz_expr_ceil_div(vector->extent, bz_expr_int(k->exprs, block)));
		work = bz_expr_mul(work, bz_expr_min(vector->extent, bz_expr_int(k->exprs, block)));
	}

	bz_grid_begin(k, target, &grid, work);
	bz_vec_each(axis, &outer->axes)
		if (*axis != vector && !(inside & bz_axis_bit(*axis)))
			bz_nest_bind(&nest, *axis, grid.point[at++]);
	if (vector) {
		bz_kir_ref start = bz_kir_with(k, BZ_OP_MUL, grid.point[at], (double)block);

		bz_nest_hoist_stores(&nest);
		bz_nest_along(&nest, vector, start, bz_block_end(k, start, block, vector->extent),
			      store_unrolled, &unrolled);
	} else {
		store_unrolled(&nest, &unrolled);
	}
	bz_grid_end(k, &grid);
}

struct bz_schedule bz_schedule_loops(const struct bz_body *body, const struct bz_target *target)
{
	return (struct bz_schedule){ .kernel = bz_schedule_with_dense_form(emit_loops, body,
									   target) };
}
