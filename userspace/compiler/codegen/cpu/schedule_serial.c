// SPDX-License-Identifier: MIT
/* A task is one part of a line, or of a vector of neighbouring lines. */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/nest/serial.h"

#define MOST_SCATTER_LANES 64
#define FEWEST_TASKS 4

/* A scatter visits rows out of order, so each visit should take several whole cache lines. */
static int lanes_along(const struct bz_body *body, const struct bz_axis *vector, int lanes)
{
	int64_t extent;

	if (bz_serial_op(body) != BZ_OP_SCATTER || !bz_expr_constant(vector->extent, &extent))
		return lanes;
	while (lanes < MOST_SCATTER_LANES && extent % (2 * (int64_t)lanes) == 0 &&
	       extent / (2 * (int64_t)lanes) >= FEWEST_TASKS)
		lanes *= 2;
	return lanes;
}

struct bz_schedule bz_schedule_serial(const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_axis *vector = bz_serial_vector_axis(body);
	const struct bz_loop *outer = &body->group->space.outer;
	int64_t cost = bz_ops[bz_serial_op(body)].cost + (int64_t)body->formulas.count;
	int lanes = bz_target_lanes(target), at = 0;
	struct bz_grid grid = { 0 };
	struct bz_nest nest;
	struct bz_kir *k;
	bz_kir_ref part;

	bz_nest_init(&nest, body, target);
	k = nest.kir;
	bz_grid_add(&grid, bz_serial_parts(body));
	bz_vec_each(axis, &outer->axes)
		if (*axis != vector)
			bz_grid_add(&grid, (*axis)->extent);
	if (vector) {
		nest.lanes[vector->number] = lanes = lanes_along(body, vector, lanes);
		bz_grid_add(&grid, bz_expr_ceil_div(vector->extent, bz_expr_int(k->exprs, lanes)));
	}

	bz_grid_begin(k, target, &grid, bz_expr_scale(bz_serial_length(body), cost * lanes));
	part = grid.point[at++];
	bz_vec_each(axis, &outer->axes)
		if (*axis != vector)
			bz_nest_bind(&nest, *axis, grid.point[at++]);
	if (vector) {
		bz_kir_ref start = bz_kir_with(k, BZ_OP_MUL, grid.point[at], lanes);

		bz_nest_along(&nest, vector, start, bz_block_end(k, start, lanes, vector->extent),
			      bz_serial_line, part);
	} else {
		bz_serial_line(&nest, part);
	}
	bz_grid_end(k, &grid);
	return (struct bz_schedule){ .kernel = k };
}
