// SPDX-License-Identifier: MIT
/*
 * A tiled transpose. A task transposes a tile of each such operand into scratch memory, a square of
 * registers at a time, and then computes along the result's rows.
 */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/nest/transposed.h"

/* Some lines of each row on both sides, and a few tiles still fit the first cache. */
#define SIDE 64

struct tiling {
	struct bz_nest nest;
	struct bz_transposed_access transposed;
	bz_kir_ref starts[BZ_TRANSPOSE_SIDES], ends[BZ_TRANSPOSE_SIDES];
	bz_kir_ref tiles[BZ_MAX_TRANSPOSED]; /* in scratch memory, by load */
	bz_kir_ref column;		     /* the first of the current square */
};

/* Where the element at the read axis's counter and @column is in tile @number. */
static bz_kir_ref place_in_tile(struct tiling *t, int number, bz_kir_ref column)
{
	struct bz_kir *k = t->nest.kir;
	bz_kir_ref row = t->nest.counters[t->transposed.axes[BZ_READ]->number];
	bz_kir_ref start = bz_kir_advance(k, t->tiles[number],
					  bz_kir_binary(k, BZ_OP_SUB, row, t->starts[BZ_READ]),
					  bz_kir_index(k, SIDE));

	return bz_kir_binary(k, BZ_OP_ADD, start,
			     bz_kir_binary(k, BZ_OP_SUB, column, t->starts[BZ_WRITTEN]));
}

/* Past the result's last column, a square repeats that one. */
static void transpose_square(struct bz_nest *nest, void *context)
{
	struct tiling *t = context;
	struct bz_kir *k = nest->kir;
	int lanes = bz_target_lanes(nest->target);
	bz_kir_ref vectors[BZ_MAX_LANES], last = bz_kir_offset(k, t->ends[BZ_WRITTEN], -1);

	for (int number = 0; number < t->transposed.count; number++) {
		for (int i = 0; i < lanes; i++) {
			struct bz_scope outside =
				bz_nest_bind(nest, t->transposed.axes[BZ_WRITTEN],
					     bz_kir_min(k, bz_kir_offset(k, t->column, i), last));

			vectors[i] = bz_nest_value(nest, t->transposed.loads[number]);
			nest->scope = outside;
		}
		bz_transpose_square(k, vectors, lanes);
		for (int i = 0; i < lanes; i++)
			bz_kir_store(k, BZ_KIR_SCRATCH,
				     bz_kir_offset(k, place_in_tile(t, number, t->column),
						   (int64_t)i * SIDE),
				     NULL, vectors[i]);
	}
}

static void transpose_tiles(struct tiling *t)
{
	struct bz_nest *nest = &t->nest;
	const struct bz_axis *axis = t->transposed.axes[BZ_READ];
	int lanes = bz_target_lanes(nest->target);

	nest->lanes[axis->number] = lanes;
	t->column = bz_kir_loop(nest->kir, t->starts[BZ_WRITTEN], t->ends[BZ_WRITTEN], lanes);
	bz_nest_along(nest, axis, t->starts[BZ_READ], t->ends[BZ_READ], transpose_square, t);
	bz_kir_end(nest->kir);
	nest->lanes[axis->number] = 1;
}

static void finish_vector(struct bz_nest *nest, void *context)
{
	struct tiling *t = context;
	int axis = t->transposed.axes[BZ_WRITTEN]->number;

	for (int number = 0; number < t->transposed.count; number++) {
		const struct bz_formula *f = t->transposed.loads[number];

		nest->scope.values[f->id] =
			bz_kir_load(nest->kir, BZ_KIR_SCRATCH,
				    (struct bz_kir_type){ f->dtype, nest->lanes[axis] },
				    place_in_tile(t, number, nest->counters[axis]), NULL);
	}
	bz_nest_store_all(nest, NULL);
}

static void finish_row(struct bz_nest *nest, void *context)
{
	struct tiling *t = context;

	bz_nest_hoist_stores(nest);
	bz_nest_along(nest, t->transposed.axes[BZ_WRITTEN], t->starts[BZ_WRITTEN],
		      t->ends[BZ_WRITTEN], finish_vector, t);
}

static void begin_tile(struct tiling *t, struct bz_grid *grid)
{
	const struct bz_loop *outer = &t->nest.body->group->space.outer;
	const struct bz_axis *const *sides = t->transposed.axes;
	struct bz_kir *k = t->nest.kir;
	int at = 0;

	bz_vec_each(axis, &outer->axes)
		if (*axis != sides[BZ_READ] && *axis != sides[BZ_WRITTEN])
			bz_grid_add(grid, (*axis)->extent);
	for (int side = 0; side < BZ_TRANSPOSE_SIDES; side++)
		bz_grid_add(grid,
			    bz_expr_ceil_div(sides[side]->extent, bz_expr_int(k->exprs, SIDE)));
	bz_grid_begin(k, t->nest.target, grid,
		      bz_expr_scale(bz_work_per_point(&t->nest), (int64_t)SIDE * SIDE));

	bz_vec_each(axis, &outer->axes)
		if (*axis != sides[BZ_READ] && *axis != sides[BZ_WRITTEN])
			bz_nest_bind(&t->nest, *axis, grid->point[at++]);
	for (int side = 0; side < BZ_TRANSPOSE_SIDES; side++) {
		t->starts[side] = bz_kir_with(k, BZ_OP_MUL, grid->point[at++], SIDE);
		t->ends[side] = bz_block_end(k, t->starts[side], SIDE, sides[side]->extent);
	}
}

/* Predicates never reach memory, and the rest of a small operand is in the cache anyway. */
static bool is_worth_transposing(const struct bz_formula *load, const struct bz_target *target)
{
	return load->dtype != BRAZE_BOOL &&
	       bz_expr_estimate(bz_shape_elements(load->index->pool, &load->memory->shape)) >=
		       (double)bz_target_lanes(target) * SIDE;
}

struct bz_schedule bz_schedule_transpose(const struct bz_body *body, const struct bz_target *target)
{
	struct tiling t = { .transposed =
				    bz_find_transposed_access(body, bz_target_lanes(target)) };
	struct bz_grid grid = { 0 };
	struct bz_kir *k;

	for (int i = 0; i < t.transposed.count; i++)
		if (!is_worth_transposing(t.transposed.loads[i], target))
			t.transposed.loads[i--] = t.transposed.loads[--t.transposed.count];
	if (!t.transposed.count)
		return (struct bz_schedule){ 0 };

	bz_nest_init(&t.nest, body, target);
	k = t.nest.kir;
	for (int i = 0; i < t.transposed.count; i++)
		t.tiles[i] =
			bz_kir_size(k, bz_kir_reserve(k, t.transposed.loads[i]->dtype,
						      bz_expr_int(k->exprs, (int64_t)SIDE * SIDE)));
	begin_tile(&t, &grid);
	transpose_tiles(&t);
	t.nest.lanes[t.transposed.axes[BZ_WRITTEN]->number] = bz_target_lanes(target);
	bz_nest_along(&t.nest, t.transposed.axes[BZ_READ], t.starts[BZ_READ], t.ends[BZ_READ],
		      finish_row, &t);
	bz_grid_end(k, &grid);
	return (struct bz_schedule){ .kernel = k };
}
