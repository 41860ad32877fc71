// SPDX-License-Identifier: MIT
/*
 * A task is a square tile. Its threads copy the operands that lie across the result's rows into
 * shared memory along their own rows, and then compute along the result's.
 */
#include "codegen/cuda/schedule.h"

#include "codegen/cuda/threads.h"

/* With a shorter side most of a tile would be empty, and the cache does as well. */
#define SHORTEST_SIDE 16

#define SMALL_TILE 32
#define LARGE_TILE 64

/* That many small tiles of the widest type fit in shared memory, as do these large ones. */
#define MAX_STAGED 4
#define LARGE_TILE_BYTES 8

enum {
	WRITTEN,
	READ,
	SIDES
};

struct tiling {
	struct bz_nest *nest;
	const struct bz_axis
		*axes[SIDES]; /* along which the result and the staged loads are dense */
	bz_kir_ref corner[SIDES];
	int side;

	int count;
	const struct bz_formula *staged[MAX_STAGED];
	const struct bz_expr *offsets[MAX_STAGED];
};

static const struct bz_axis *dense_axis(const struct bz_body *body, const struct bz_expr *index)
{
	bz_vec_each(axis, &body->group->space.outer.axes)
		if (bz_expr_is(bz_index_stride(index, *axis), 1) &&
		    bz_expr_estimate((*axis)->extent) >= SHORTEST_SIDE)
			return *axis;
	return NULL;
}

static void choose_loads(struct tiling *t)
{
	const struct bz_body *body = t->nest->body;
	const bool *live = bz_body_live(body);
	size_t bytes = 0;

	bz_vec_each(at, &body->formulas) {
		const struct bz_formula *f = *at;
		const struct bz_axis *axis;

		if (!live[f->id] || f->kind != BZ_FORMULA_LOAD || f->operands[BZ_SHIFT] ||
		    f->operands[BZ_GUARD] || !(f->axes & bz_axis_bit(t->axes[WRITTEN])) ||
		    t->count == MAX_STAGED)
			continue;
		axis = dense_axis(body, f->index);
		if (!axis || axis == t->axes[WRITTEN] || (t->axes[READ] && axis != t->axes[READ]))
			continue;
		t->axes[READ] = axis;
		t->staged[t->count++] = f;
		bytes += bz_dtypes[f->dtype].size;
	}
	t->side = bytes <= LARGE_TILE_BYTES ? LARGE_TILE : SMALL_TILE;
}

static void bind_tile(struct tiling *t)
{
	struct bz_walk walk = bz_walk_start(t->nest);
	bz_kir_ref counters[BZ_MAX_AXES];
	struct bz_kir *k = t->nest->kir;
	int others;

	bz_vec_each(axis, &t->nest->body->group->space.outer.axes)
		if (*axis != t->axes[READ] && *axis != t->axes[WRITTEN])
			bz_walk_add(&walk, *axis, 1);
	others = walk.rank;
	for (int side = 0; side < SIDES; side++)
		bz_walk_add(&walk, t->axes[side], t->side);

	k->tasks = walk.count;
	bz_walk_point(k, &walk, bz_cuda_task(k), counters);
	for (int i = 0; i < others; i++)
		bz_nest_bind(t->nest, walk.axes[i], counters[i]);
	for (int side = 0; side < SIDES; side++)
		t->corner[side] = counters[others + side];
}

/* Moves the staged values to or from the tiles, whose odd pitch spreads a column over all banks. */
static void exchange(struct tiling *t, int along, const bz_kir_ref *local)
{
	struct bz_nest *nest = t->nest;
	struct bz_kir *k = nest->kir;
	bz_kir_ref pitch = bz_kir_index(k, t->side + 1);

	for (int i = 0; i < t->count; i++) {
		const struct bz_formula *f = t->staged[i];
		struct bz_place place = {
			.buffer = BZ_KIR_SCRATCH,
			.lanes = nest->lanes[t->axes[along]->number],
			.offset = bz_kir_advance(k, local[READ], local[WRITTEN], pitch),
			.stride = along == READ ? bz_kir_index(k, 1) : pitch,
		};

		place.offset =
			bz_kir_binary(k, BZ_OP_ADD, place.offset, bz_kir_size(k, t->offsets[i]));
		if (along == READ)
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
	int lanes = bz_cuda_lanes(nest->body, t->axes[along]), abreast = t->side / lanes;
	bz_kir_ref row =
		bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, t->side), k->threads / abreast);
	bz_kir_ref local[SIDES], at[SIDES], inside = NULL;

	nest->lanes[t->axes[along]->number] = lanes;
	nest->lanes[t->axes[!along]->number] = 1;
	local[along] = bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, 1, abreast), lanes);
	local[!along] = bz_kir_binary(k, BZ_OP_ADD, row, bz_cuda_digit(k, abreast, 0));
	for (int side = 0; side < SIDES; side++) {
		at[side] = bz_kir_binary(k, BZ_OP_ADD, t->corner[side], local[side]);
		inside = bz_kir_both(k, inside,
				     bz_cuda_within(k, at[side], t->axes[side]->extent,
						    bz_expr_int(k->exprs, t->side)));
	}
	/* Wide vectors cover a small tile with half of the threads. */
	if (k->threads / abreast > t->side)
		inside = bz_kir_both(k, inside, bz_kir_with(k, BZ_OP_LT, local[!along], t->side));

	bz_cuda_if(k, inside);
	for (int side = 0; side < SIDES; side++)
		bz_cuda_bind(nest, t->axes[side], at[side]);
	exchange(t, along, local);
	if (along == WRITTEN)
		bz_nest_store_all(nest, NULL);
	nest->scope = outside;
	bz_cuda_end_if(k, inside);
	bz_kir_end(k);
}

bool bz_cuda_schedule_transpose(struct bz_nest *nest)
{
	struct tiling t = { nest,
			    .axes[WRITTEN] = dense_axis(
				    nest->body,
				    nest->body->stores.items[nest->body->stores.count - 1].index) };
	struct bz_kir *k = nest->kir;

	if (nest->body->group->space.outer.children.count || !t.axes[WRITTEN])
		return false;
	choose_loads(&t);
	if (!t.count)
		return false;

	k->threads = BZ_CUDA_BLOCK;
	for (int i = 0; i < t.count; i++)
		t.offsets[i] =
			bz_kir_reserve(k, t.staged[i]->dtype,
				       bz_expr_int(k->exprs, (int64_t)t.side * (t.side + 1)));
	bind_tile(&t);
	sweep(&t, READ);
	bz_kir_barrier(k);
	sweep(&t, WRITTEN);
	return true;
}
