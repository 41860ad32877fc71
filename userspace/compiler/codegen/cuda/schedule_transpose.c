// SPDX-License-Identifier: MIT
/*
 * A task is a square tile. Its threads copy the operands that lie across the result's rows into
 * shared memory along their own rows, and then compute along the result's.
 */
#include "compiler/codegen/cuda/schedule.h"

#include "compiler/codegen/cuda/threads.h"
#include "compiler/codegen/nest/transposed.h"

/* With a shorter side most of a tile would be empty, and the cache does as well. */
#define SHORTEST_SIDE 16

#define SMALL_TILE 32
#define LARGE_TILE 64

/* Of one element of each load, up to which large tiles fit in shared memory. */
#define LARGE_TILE_BYTES 8

struct tiling {
	struct bz_nest *nest;
	struct bz_transposed_access transposed;
	bz_kir_ref corner[BZ_TRANSPOSE_SIDES];
	int side;
	const struct bz_expr *offsets[BZ_MAX_TRANSPOSED];
};

static int side_for(const struct bz_transposed_access *transposed)
{
	size_t bytes = 0;

	for (int i = 0; i < transposed->count; i++)
		bytes += bz_dtypes[transposed->loads[i]->dtype].size;
	return bytes <= LARGE_TILE_BYTES ? LARGE_TILE : SMALL_TILE;
}

static void bind_tile(struct tiling *t)
{
	const struct bz_axis *const *axes = t->transposed.axes;
	struct bz_numbering tiles =
		bz_number_axes(&t->nest->body->group->space.outer,
			       ~(bz_axis_bit(axes[BZ_READ]) | bz_axis_bit(axes[BZ_WRITTEN])));
	bz_kir_ref counters[BZ_MAX_AXES];
	struct bz_kir *k = t->nest->kir;

	for (int side = 0; side < BZ_TRANSPOSE_SIDES; side++)
		bz_numbering_add(&tiles, axes[side], t->side);

	k->tasks = bz_numbering_extent(k->exprs, &tiles);
	bz_numbering_point(t->nest, &tiles, bz_cuda_task(k), counters);
	for (size_t i = BZ_TRANSPOSE_SIDES; i < tiles.count; i++)
		bz_nest_bind(t->nest, tiles.axes[i], counters[i]);
	for (int side = 0; side < BZ_TRANSPOSE_SIDES; side++)
		t->corner[side] = counters[BZ_TRANSPOSE_SIDES - 1 - side];
}

/* Moves the staged values to or from the tiles, whose odd pitch spreads a column over all banks. */
static void move_through_tiles(struct tiling *t, int along, const bz_kir_ref *local)
{
	struct bz_nest *nest = t->nest;
	struct bz_kir *k = nest->kir;
	bz_kir_ref pitch = bz_kir_index(k, t->side + 1);

	for (int i = 0; i < t->transposed.count; i++) {
		const struct bz_formula *f = t->transposed.loads[i];
		struct bz_place place = {
			.buffer = BZ_KIR_SCRATCH,
			.lanes = nest->lanes[t->transposed.axes[along]->number],
			.offset = bz_kir_advance(k, local[BZ_READ], local[BZ_WRITTEN], pitch),
			.stride = along == BZ_READ ? bz_kir_index(k, 1) : pitch,
		};

		place.offset =
			bz_kir_binary(k, BZ_OP_ADD, place.offset, bz_kir_size(k, t->offsets[i]));
		if (along == BZ_READ)
			bz_lower_store(k, place, bz_nest_value(nest, f));
		else
			nest->scope.values[f->id] = bz_lower_load(k, f->dtype, place);
	}
}

/* Covers the tile, with neighbouring threads along the side @along. */
static void sweep(struct tiling *t, int along)
{
	struct bz_nest *nest = t->nest;
	struct bz_scope outside = nest->scope;
	struct bz_kir *k = nest->kir;
	int lanes = bz_cuda_lanes(nest->body, t->transposed.axes[along]),
	    side_by_side = t->side / lanes;
	bz_kir_ref row = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, t->side),
				     k->threads / side_by_side);
	bz_kir_ref local[BZ_TRANSPOSE_SIDES], at[BZ_TRANSPOSE_SIDES], inside = NULL;

	nest->lanes[t->transposed.axes[along]->number] = lanes;
	nest->lanes[t->transposed.axes[!along]->number] = 1;
	local[along] = bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, 1, side_by_side), lanes);
	local[!along] = bz_kir_binary(k, BZ_OP_ADD, row, bz_cuda_digit(k, side_by_side, 0));
	for (int side = 0; side < BZ_TRANSPOSE_SIDES; side++) {
		at[side] = bz_kir_binary(k, BZ_OP_ADD, t->corner[side], local[side]);
		inside = bz_kir_both(k, inside,
				     bz_cuda_within(k, at[side], t->transposed.axes[side]->extent,
						    bz_expr_int(k->exprs, t->side)));
	}
	/* Wide vectors cover a small tile with half of the threads. */
	if (k->threads / side_by_side > t->side)
		inside = bz_kir_both(k, inside, bz_kir_with(k, BZ_OP_LT, local[!along], t->side));

	bz_cuda_if(k, inside);
	for (int side = 0; side < BZ_TRANSPOSE_SIDES; side++)
		bz_nest_bind_masked(nest, t->transposed.axes[side], at[side]);
	move_through_tiles(t, along, local);
	if (along == BZ_WRITTEN)
		bz_nest_store_all(nest, NULL);
	nest->scope = outside;
	bz_cuda_end_if(k, inside);
	bz_kir_end(k);
}

bool bz_cuda_schedule_transpose(struct bz_nest *nest)
{
	struct tiling t = { nest,
			    .transposed = bz_find_transposed_access(nest->body, SHORTEST_SIDE) };
	struct bz_kir *k = nest->kir;

	if (!t.transposed.count)
		return false;

	t.side = side_for(&t.transposed);
	k->threads = BZ_CUDA_BLOCK;
	for (int i = 0; i < t.transposed.count; i++)
		t.offsets[i] =
			bz_kir_reserve(k, t.transposed.loads[i]->dtype,
				       bz_expr_int(k->exprs, (int64_t)t.side * (t.side + 1)));
	bind_tile(&t);
	sweep(&t, BZ_READ);
	bz_kir_barrier(k);
	sweep(&t, BZ_WRITTEN);
	return true;
}
