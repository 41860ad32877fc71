// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/tasks.h"

#include "compiler/codegen/nest/numbering.h"

static bz_kir_ref from_call(struct bz_kir *k, enum bz_kir_kind kind)
{
	return bz_kir_add(k, (struct bz_kir_value){ kind, .type = { BRAZE_INT64, 1 } });
}

static bool varies(const struct bz_grid *grid, int i)
{
	return bz_expr_range(grid->extents[i]).high > 1;
}

/* Only the first task's point takes divisions. The others are counted up from it. */
void bz_grid_begin(struct bz_kir *k, const struct bz_target *target, struct bz_grid *grid,
		   const struct bz_expr *work)
{
	const struct bz_expr *launch = bz_expr_int(k->exprs, (int64_t)target->costs.launch);
	bz_kir_ref first = from_call(k, BZ_KIR_FIRST_TASK), start[BZ_MAX_AXES + 1];
	const struct bz_expr *extents[BZ_MAX_AXES + 1];
	size_t count = 0;

	k->grain = bz_expr_offset(bz_expr_floor_div(launch, bz_expr_offset(work, 1)), 1);
	k->tasks = bz_expr_int(k->exprs, 1);
	for (int i = grid->rank - 1; i >= 0; i--) {
		k->tasks = bz_expr_mul(k->tasks, grid->extents[i]);
		if (varies(grid, i))
			extents[count++] = grid->extents[i];
	}
	bz_unflatten(k, first, BRAZE_INT64, extents, count, start);
	for (int i = 0; i < grid->rank; i++) {
		if (varies(grid, i))
			grid->variables[i] = bz_kir_variable(k, start[--count]);
		else
			grid->point[i] = bz_kir_index(k, 0);
	}
	bz_kir_loop(k, first, from_call(k, BZ_KIR_END_TASK), 1);
	for (int i = 0; i < grid->rank; i++)
		if (grid->variables[i])
			grid->point[i] = bz_kir_get(k, grid->variables[i]);
}

void bz_grid_end(struct bz_kir *k, const struct bz_grid *grid)
{
	bz_kir_ref carry = bz_kir_index(k, 1);

	for (int i = grid->rank - 1; i >= 0; i--) {
		bz_kir_ref next, wraps;

		if (!grid->variables[i])
			continue;
		next = bz_kir_binary(k, BZ_OP_ADD, grid->point[i], carry);
		if (i) {
			wraps = bz_kir_binary(k, BZ_OP_EQ, next, bz_kir_size(k, grid->extents[i]));
			next = bz_kir_select(k, wraps, bz_kir_index(k, 0), next);
			carry = bz_kir_convert(k, wraps, BRAZE_INT64);
		}
		bz_kir_set(k, grid->variables[i], next);
	}
	bz_kir_end(k);
}

bz_kir_ref bz_grid_number(struct bz_kir *k, const struct bz_grid *grid, int rank)
{
	bz_kir_ref number = bz_kir_index(k, 0);

	for (int i = 0; i < rank; i++)
		number =
			bz_kir_advance(k, grid->point[i], number, bz_kir_size(k, grid->extents[i]));
	return number;
}

void bz_unless_in_scratch(struct bz_kir *k, bz_kir_ref number)
{
	bz_kir_ref memo = bz_kir_offset(k, number, 1);

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_NE, from_call(k, BZ_KIR_GET_MEMO), memo));
	bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_SET_MEMO, memo->type, .operands = { memo } });
}

bz_kir_ref bz_block_end(struct bz_kir *k, bz_kir_ref start, int64_t size,
			const struct bz_expr *extent)
{
	bz_kir_ref end = bz_kir_offset(k, start, size);
	const struct bz_expr *rest;

	bz_expr_divide(extent, bz_expr_int(k->exprs, size), &rest);
	return bz_expr_is(rest, 0) ? end : bz_kir_min(k, end, bz_kir_size(k, extent));
}

const struct bz_expr *bz_work_per_point(const struct bz_nest *nest)
{
	struct bz_space *space = &nest->body->group->space;
	const struct bz_expr *work = bz_expr_int(space->exprs, 1);
	double byte = nest->target->costs.byte;

	bz_vec_each(at, &nest->body->formulas) {
		const struct bz_formula *f = *at;
		double cost = bz_formula_cost(f) +
			      (f->memory ? byte * (double)bz_dtypes[f->dtype].size : 0);
		const struct bz_expr *part = bz_expr_int(space->exprs, (int64_t)cost);
		const struct bz_loop *loop = f->loop ? f->loop : bz_space_home(space, f->axes);

		for (; loop->parent; loop = loop->parent)
			part = bz_expr_mul(part, bz_loop_trips(space, loop));
		work = bz_expr_add(work, part);
	}
	return work;
}
