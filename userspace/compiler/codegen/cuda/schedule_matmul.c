// SPDX-License-Identifier: MIT
/* A plain tiled matrix product, for small matrices and for where no library is at hand. */
#include "compiler/codegen/cuda/schedule.h"

#include "compiler/codegen/cuda/tile.h"

static void bind_tile(struct bz_tile *t)
{
	struct bz_walk walk = bz_walk_start(t->nest);
	bz_kir_ref counters[BZ_MAX_AXES];
	struct bz_kir *k = t->nest->kir;
	int batches;

	bz_vec_each(axis, &t->nest->body->group->space.outer.axes)
		if (*axis != t->axes[BZ_ROWS] && *axis != t->axes[BZ_COLUMNS])
			bz_walk_add(&walk, *axis, 1);
	batches = walk.rank;
	if (t->axes[BZ_ROWS])
		bz_walk_add(&walk, t->axes[BZ_ROWS], BZ_TILE);
	bz_walk_add(&walk, t->axes[BZ_COLUMNS], BZ_TILE);

	k->tasks = walk.count;
	bz_walk_point(k, &walk, bz_cuda_task(k), counters);
	for (int i = 0; i < batches; i++)
		bz_nest_bind(t->nest, walk.axes[i], counters[i]);
	t->corner[BZ_ROWS] = t->axes[BZ_ROWS] ? counters[batches] : bz_kir_index(k, 0);
	t->corner[BZ_COLUMNS] = counters[walk.rank - 1];
}

void bz_cuda_schedule_matmul(struct bz_nest *nest)
{
	struct bz_tile t = bz_tile_new(nest, bz_product_rows(nest->body));

	for (int side = 0; side < BZ_SIDES; side++)
		t.slabs[side] = bz_tile_reserve(&t, BZ_TILE_SLAB);
	bind_tile(&t);
	bz_tile_clear(&t);
	bz_tile_multiply_all(&t);
	bz_tile_store(&t);
}
