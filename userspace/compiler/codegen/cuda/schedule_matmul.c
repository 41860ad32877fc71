// SPDX-License-Identifier: MIT
/* A plain tiled GEMM. It takes any matmul, and the fast forms are checked against it. */
#include "compiler/codegen/cuda/schedule.h"

#include "compiler/codegen/cuda/tile.h"

static void bind_tile(struct bz_tile *t)
{
	const struct bz_axis *rows = t->axes[BZ_ROWS], *columns = t->axes[BZ_COLUMNS];
	bz_axes tiled = bz_axis_bit(columns) | (rows ? bz_axis_bit(rows) : 0);
	struct bz_numbering tiles = bz_number_axes(&t->nest->body->group->space.outer, ~tiled);
	bz_kir_ref counters[BZ_MAX_AXES];
	struct bz_kir *k = t->nest->kir;

	if (rows)
		bz_numbering_add(&tiles, rows, BZ_TILE);
	bz_numbering_add(&tiles, columns, BZ_TILE);

	k->tasks = bz_numbering_extent(k->exprs, &tiles);
	bz_numbering_point(t->nest, &tiles, bz_cuda_task(k), counters);
	for (size_t i = rows ? 2 : 1; i < tiles.count; i++)
		bz_nest_bind(t->nest, tiles.axes[i], counters[i]);
	t->corner[BZ_COLUMNS] = counters[0];
	t->corner[BZ_ROWS] = rows ? counters[1] : bz_kir_index(k, 0);
}

void bz_cuda_schedule_matmul(struct bz_nest *nest)
{
	struct bz_tile t = bz_tile_new(nest, bz_matmul_rows(nest->body));

	for (int side = 0; side < BZ_SIDES; side++)
		t.k_tiles[side] = bz_tile_reserve(&t, BZ_TILE_K);
	bind_tile(&t);
	bz_tile_clear(&t);
	bz_tile_multiply_all(&t);
	bz_tile_store(&t);
}
