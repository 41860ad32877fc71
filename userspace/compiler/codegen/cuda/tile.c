// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/tile.h"

_Static_assert(BZ_CUDA_BLOCK / BZ_THREADS_PER_ROW == BZ_THREADS_PER_ROW,
	       "each thread has one square");
_Static_assert(BZ_K_BLOCK % BZ_TILE_K == 0, "a block of K is whole tiles of it");

struct bz_tile bz_tile_new(struct bz_nest *nest, const struct bz_axis *rows)
{
	const struct bz_loop *inner = nest->body->matmul->loop;
	struct bz_tile t = { nest, bz_number_axes(inner, bz_loop_axes(inner)), .stride = BZ_TILE_K,
			     .axes = { rows, nest->body->group->columns } };
	struct bz_kir *k = nest->kir;

	k->threads = BZ_CUDA_BLOCK;
	t.steps = bz_numbering_extent(k->exprs, &t.k_axes);
	for (int side = 0; side < BZ_SIDES; side++) {
		const struct bz_expr *extent = t.axes[side] ? t.axes[side]->extent :
							      bz_expr_int(k->exprs, 1),
				     *rest;

		bz_expr_divide(extent, bz_expr_int(k->exprs, BZ_TILE), &rest);
		t.ends[side] = bz_expr_is(rest, 0) ? NULL : bz_kir_size(k, extent);
		t.thread_corner[side] =
			bz_kir_with(k, BZ_OP_MUL,
				    bz_cuda_digit(k, side == BZ_ROWS ? BZ_THREADS_PER_ROW : 1,
						  BZ_THREADS_PER_ROW),
				    BZ_THREAD_TILE);
	}
	return t;
}

bz_kir_ref bz_tile_reserve(const struct bz_tile *t, int steps)
{
	struct bz_kir *k = t->nest->kir;

	return bz_kir_size(k,
			   bz_kir_reserve(k, t->nest->body->matmul->dtype,
					  bz_expr_int(k->exprs, (int64_t)steps * BZ_TILE_PITCH)));
}

void bz_tile_clear(struct bz_tile *t)
{
	struct bz_kir_type type = { t->nest->body->matmul->dtype, BZ_THREAD_TILE };
	struct bz_kir *k = t->nest->kir;

	for (int row = 0; row < BZ_THREAD_TILE; row++)
		t->sums[row] = bz_kir_variable(k, bz_kir_literal(k, type, (union bz_scalar){ 0 }));
}

/* Whether @counter is inside the matrix on @side, or NULL if that is certain. */
static bz_kir_ref within(const struct bz_tile *t, enum bz_side side, bz_kir_ref counter)
{
	return t->ends[side] ? bz_kir_binary(t->nest->kir, BZ_OP_LT, counter, t->ends[side]) : NULL;
}

static bool is_dense_along(const struct bz_formula *f, const struct bz_axis *axis)
{
	while (f->kind != BZ_FORMULA_LOAD && f->operands[0])
		f = f->operands[0];
	return f->kind == BZ_FORMULA_LOAD && bz_expr_is(bz_index_stride(f->index, axis), 1);
}

/* Beyond the matrix a K tile holds zeros, which add nothing to the sums that are kept. */
void bz_tile_read(struct bz_tile *t, enum bz_side side, bz_kir_ref start,
		  void (*take)(struct bz_kir *k, bz_kir_ref element, bz_kir_ref place,
			       void *context),
		  void *context)
{
	struct bz_nest *nest = t->nest;
	struct bz_scope outside = nest->scope;
	struct bz_kir *k = nest->kir;
	const struct bz_formula *operand = nest->body->matmul->operands[side];
	bool is_dense_along_k =
		!bz_factor_formula(nest->body, side) || is_dense_along(operand, t->k_axes.axes[0]);
	int threads_per_row = is_dense_along_k ? BZ_TILE_K : BZ_TILE;
	bz_kir_ref step = bz_kir_loop(k, bz_kir_index(k, 0),
				      bz_kir_index(k, BZ_TILE * BZ_TILE_K / threads_per_row),
				      k->threads / threads_per_row);
	bz_kir_ref fast = bz_cuda_digit(k, 1, threads_per_row),
		   slow = bz_kir_binary(k, BZ_OP_ADD, step, bz_cuda_digit(k, threads_per_row, 0));
	bz_kir_ref down = is_dense_along_k ? fast : slow, across = is_dense_along_k ? slow : fast;
	bz_kir_ref step_of_k = bz_kir_binary(k, BZ_OP_ADD, start, down),
		   at = bz_kir_binary(k, BZ_OP_ADD, t->corner[side], across);
	bz_kir_ref inside = bz_kir_both(
		k, within(t, side, at),
		bz_cuda_within(k, step_of_k, t->steps, bz_expr_int(k->exprs, t->stride)));
	bz_kir_ref element = bz_kir_variable(k, bz_cuda_number(k, nest->body->matmul->dtype, 1, 0));

	bz_cuda_if(k, inside);
	nest->lanes[t->axes[BZ_COLUMNS]->number] = 1;
	bz_nest_bind(nest, t->axes[side], at);
	bz_nest_bind_number(nest, &t->k_axes, step_of_k);
	bz_kir_set(k, element, bz_apply_scale(k, bz_factor_elements(nest, side, step_of_k)));
	nest->scope = outside;
	bz_cuda_end_if(k, inside);
	take(k, bz_kir_get(k, element),
	     bz_kir_advance(k, bz_kir_binary(k, BZ_OP_ADD, t->k_tiles[side], across), down,
			    bz_kir_index(k, BZ_TILE_PITCH)),
	     context);
	bz_kir_end(k);
}

static void share(struct bz_kir *k, bz_kir_ref element, bz_kir_ref place, void *unused)
{
	(void)unused;
	bz_kir_store(k, BZ_KIR_SCRATCH, place, NULL, element);
}

void bz_tile_stage(struct bz_tile *t, enum bz_side side, bz_kir_ref start)
{
	bz_tile_read(t, side, start, share, NULL);
}

void bz_tile_multiply(struct bz_tile *t)
{
	struct bz_kir *k = t->nest->kir;
	bz_kir_ref step_of_k, factors[BZ_SIDES];

	bz_kir_barrier(k);
	step_of_k = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, BZ_TILE_K), 1);
	for (int side = 0; side < BZ_SIDES; side++)
		factors[side] =
			bz_kir_load(k, BZ_KIR_SCRATCH, t->sums[0]->type,
				    bz_kir_advance(k,
						   bz_kir_binary(k, BZ_OP_ADD, t->k_tiles[side],
								 t->thread_corner[side]),
						   step_of_k, bz_kir_index(k, BZ_TILE_PITCH)),
				    NULL);
	for (int row = 0; row < BZ_THREAD_TILE; row++)
		bz_kir_set(k, t->sums[row],
			   bz_kir_muladd(k, bz_kir_extract(k, factors[BZ_ROWS], row),
					 factors[BZ_COLUMNS], bz_kir_get(k, t->sums[row])));
	bz_kir_end(k);
	bz_kir_barrier(k);
}

static void multiply_between(struct bz_tile *t, bz_kir_ref first, bz_kir_ref end)
{
	bz_kir_ref start = bz_kir_loop(t->nest->kir, first, end, BZ_TILE_K);

	for (int side = 0; side < BZ_SIDES; side++)
		bz_tile_stage(t, side, start);
	bz_tile_multiply(t);
	bz_kir_end(t->nest->kir);
}

void bz_tile_multiply_all(struct bz_tile *t)
{
	struct bz_kir *k = t->nest->kir;
	bz_kir_ref start = bz_kir_index(k, 0), end = bz_kir_size(k, t->steps);
	struct bz_tile block = *t;

	if (bz_expr_range(t->steps).high <= BZ_K_BLOCK) {
		multiply_between(t, start, end);
		return;
	}
	start = bz_kir_loop(k, start, end, BZ_K_BLOCK);
	bz_tile_clear(&block);
	multiply_between(&block, start, bz_kir_min(k, bz_kir_offset(k, start, BZ_K_BLOCK), end));
	for (int row = 0; row < BZ_THREAD_TILE; row++)
		bz_kir_set(k, t->sums[row],
			   bz_kir_binary(k, BZ_OP_ADD, bz_kir_get(k, t->sums[row]),
					 bz_kir_get(k, block.sums[row])));
	bz_kir_end(k);
}

bz_kir_ref bz_tile_position(const struct bz_tile *t, enum bz_side side, int row)
{
	struct bz_kir *k = t->nest->kir;

	return bz_kir_binary(k, BZ_OP_ADD, t->corner[side],
			     bz_kir_offset(k, t->thread_corner[side], side == BZ_ROWS ? row : 0));
}

bz_kir_ref bz_tile_holds(const struct bz_tile *t, int row)
{
	bz_kir_ref inside = NULL;

	for (int side = 0; side < BZ_SIDES; side++)
		inside = bz_kir_both(t->nest->kir, inside,
				     within(t, side, bz_tile_position(t, side, row)));
	return inside;
}

struct bz_scope bz_tile_bind(struct bz_tile *t, int row)
{
	struct bz_nest *nest = t->nest;
	struct bz_scope outside = nest->scope;

	nest->lanes[t->axes[BZ_COLUMNS]->number] = BZ_THREAD_TILE;
	for (int side = 0; side < BZ_SIDES; side++)
		bz_nest_bind_masked(nest, t->axes[side], bz_tile_position(t, side, row));
	nest->scope.values[nest->body->matmul->id] = bz_kir_get(nest->kir, t->sums[row]);
	return outside;
}

void bz_tile_store(struct bz_tile *t)
{
	for (int row = 0; row < (t->axes[BZ_ROWS] ? BZ_THREAD_TILE : 1); row++) {
		bz_kir_ref inside = bz_tile_holds(t, row);
		struct bz_scope outside;

		bz_cuda_if(t->nest->kir, inside);
		outside = bz_tile_bind(t, row);
		bz_nest_store_all(t->nest, NULL);
		t->nest->scope = outside;
		bz_cuda_end_if(t->nest->kir, inside);
	}
}
