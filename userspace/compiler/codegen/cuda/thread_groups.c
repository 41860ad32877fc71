// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/thread_groups.h"

#include "firmware-stubs/cuda/abi.h"

/* This many threads hide the latency of memory on the largest GPUs. */
#define THREADS_TO_FILL 131072.0

#define LARGEST_GROUP 512

/* Neighbouring threads that cover a 128-byte line of memory. */
#define LINE_THREADS 8

/* A lane should have this many points of a row, so that its loads overlap. */
#define USUAL_SLOTS 4

/* A thread holds at most this many loaded elements between the passes over a row. */
#define REGISTER_BUDGET 64

static int power_of_two(double at_least, int at_most)
{
	int power = 1;

	while (power < at_least && power < at_most)
		power *= 2;
	return power;
}

static const struct bz_expr *longest_row(const struct bz_nest *nest,
					 const struct bz_thread_groups *plan)
{
	const struct bz_expr *longest = bz_expr_int(nest->kir->exprs, 1);

	bz_vec_each(row, &plan->rows)
		if (bz_expr_range(row->points).high > bz_expr_range(longest).high)
			longest = row->points;
	return longest;
}

/* The size goes from a warp to a block, and doubles whenever the lanes' usual share is used up. */
static const struct bz_expr *group_size_for(const struct bz_expr *points)
{
	const struct bz_expr *group_size = bz_expr_int(points->pool, BZ_CUDA_WARP);

	for (int64_t size = BZ_CUDA_WARP; size < BZ_CUDA_BLOCK; size *= 2) {
		const struct bz_expr *times = bz_expr_floor_div(
			points, bz_expr_int(points->pool, size * USUAL_SLOTS + 1));

		group_size = bz_expr_add(
			group_size,
			bz_expr_scale(bz_expr_min(times, bz_expr_int(points->pool, 1)), size));
	}
	return group_size;
}

static void size_dense_groups(struct bz_nest *nest, struct bz_thread_groups *plan)
{
	const struct bz_expr *longest = longest_row(nest, plan);
	double points = (double)bz_expr_range(longest).high, wanted;
	int group_size;

	plan->spread = 1;
	if (!bz_expr_constant(longest, &(int64_t){ 0 }) && points > BZ_CUDA_WARP * USUAL_SLOTS) {
		plan->group_size = group_size_for(longest);
		return;
	}
	wanted = BZ_MAX(points / USUAL_SLOTS, LINE_THREADS);
	wanted = BZ_MAX(wanted, THREADS_TO_FILL / BZ_MAX(bz_expr_estimate(plan->outer_points), 1));
	group_size = power_of_two(BZ_MIN(wanted, points), LARGEST_GROUP);
	plan->group_size = bz_expr_int(nest->kir->exprs, group_size);
	nest->kir->threads = BZ_MAX(group_size, BZ_CUDA_BLOCK);
}

static void size_interleaved_groups(struct bz_nest *nest, struct bz_thread_groups *plan)
{
	int side_by_side =
		power_of_two((double)bz_expr_range(plan->outer_points).high, LINE_THREADS);
	double wanted = THREADS_TO_FILL / BZ_MAX(bz_expr_estimate(plan->outer_points), 1);
	double points = (double)bz_expr_range(longest_row(nest, plan)).high;
	int group_size =
		power_of_two(BZ_MIN(wanted, points / USUAL_SLOTS), BZ_CUDA_BLOCK / side_by_side);

	plan->group_size = bz_expr_int(nest->kir->exprs, group_size);
	plan->spread = BZ_CUDA_BLOCK / group_size;
}

/* Counts the loads along @loop that its reductions need, and that later passes may need again. */
static int reduced_loads(const struct bz_body *body, const struct bz_loop *loop)
{
	bool *needed = bz_body_marks(body);
	int loads = 0;

	for (size_t i = body->formulas.count; i-- > 0;) {
		const struct bz_formula *f = body->formulas.items[i];

		if (needed[i] || f->loop == loop)
			bz_formula_mark_operands(f, needed);
		if (needed[i] && f->kind == BZ_FORMULA_LOAD && f->axes & bz_loop_axes(loop))
			loads += f->dtype == BRAZE_FLOAT64 ? 2 : 1;
	}
	return loads;
}

static int slots_for(const struct bz_nest *nest, const struct bz_thread_groups *plan,
		     const struct bz_thread_group_row *row)
{
	int64_t slots;
	int lanes = 1;

	if (row->loop->children.count ||
	    !bz_expr_constant(bz_expr_ceil_div(row->points, plan->group_size), &slots) ||
	    !bz_expr_constant(plan->group_size, &(int64_t){ 0 }) ||
	    bz_expr_range(row->points).low < 1 || slots > BZ_MAX_SLOTS)
		return 0;
	for (int axis = 0; axis < BZ_MAX_AXES; axis++)
		lanes = BZ_MAX(lanes, nest->lanes[axis]);
	return slots * lanes * reduced_loads(nest->body, row->loop) <= REGISTER_BUDGET ?
		       (int)slots :
		       0;
}

struct bz_thread_groups bz_plan_thread_groups(struct bz_nest *nest)
{
	const struct bz_body *body = nest->body;
	const struct bz_loop *outer = &body->group->space.outer;
	const struct bz_axis *across = bz_cuda_fastest_axis(body, outer);
	struct bz_thread_groups plan = { 0 };
	double along_rows = 0;
	bool dense_rows;

	bz_vec_each(loop, &outer->children)
		along_rows += bz_cuda_traffic(body, bz_cuda_fastest_axis(body, *loop));
	dense_rows = !across || along_rows >= bz_cuda_traffic(body, across);

	if (!dense_rows)
		nest->lanes[across->number] = bz_cuda_lanes(body, across);
	plan.outer = bz_cuda_number_loop(nest, outer, across);
	plan.outer_points = bz_numbering_extent(nest->kir->exprs, &plan.outer);
	bz_vec_each(loop, &outer->children) {
		const struct bz_axis *along = bz_cuda_fastest_axis(body, *loop);
		struct bz_thread_group_row row = { .loop = *loop };

		if (along && dense_rows)
			nest->lanes[along->number] = bz_cuda_lanes(body, along);
		row.numbering = bz_cuda_number_loop(nest, *loop, along);
		row.points = bz_numbering_extent(nest->kir->exprs, &row.numbering);
		bz_vec_push(nest->kir->arena, &plan.rows, row);
	}

	nest->kir->threads = BZ_CUDA_BLOCK;
	if (dense_rows)
		size_dense_groups(nest, &plan);
	else
		size_interleaved_groups(nest, &plan);
	bz_vec_each(row, &plan.rows)
		row->slots = slots_for(nest, &plan, row);
	return plan;
}
