// SPDX-License-Identifier: MIT
/*
 * A plain tiled matrix product, for small matrices and for where no library is at hand. A task is
 * a square of the result. Its threads stage a slab of each operand in shared memory, and each adds
 * up a small square of its own in registers.
 */
#include "codegen/cuda/schedule.h"

#include "codegen/cuda/threads.h"
#include "codegen/nest/numbering.h"

#define TILE 64
#define SLAB 16
#define OWN 4
#define ABREAST (TILE / OWN)

/* Keeps a thread's elements aligned, and a slab's rows in different banks. */
#define PITCH (TILE + OWN)

_Static_assert(ABREAST *ABREAST == BZ_CUDA_BLOCK, "each thread has one square");

enum {
	ROWS,
	COLUMNS,
	SIDES
};

/* By side: the left operand spans the rows, and the right the columns. */
struct matmul {
	struct bz_nest *nest;
	struct bz_numbering depth;
	const struct bz_axis *axes[SIDES]; /* a lone row has no axis */
	const struct bz_expr *extents[SIDES], *steps;
	bz_kir_ref corner[SIDES], slabs[SIDES];
	bz_kir_ref own[SIDES]; /* where this thread's square lies in the tile */
	bz_kir_ref sums[OWN];  /* by row */
};

static void bind_tile(struct matmul *m)
{
	struct bz_walk walk = bz_walk_start(m->nest);
	bz_kir_ref counters[BZ_MAX_AXES];
	struct bz_kir *k = m->nest->kir;
	int batches;

	bz_vec_each(axis, &m->nest->body->group->space.outer.axes)
		if (*axis != m->axes[ROWS] && *axis != m->axes[COLUMNS])
			bz_walk_add(&walk, *axis, 1);
	batches = walk.rank;
	if (m->axes[ROWS])
		bz_walk_add(&walk, m->axes[ROWS], TILE);
	bz_walk_add(&walk, m->axes[COLUMNS], TILE);

	k->tasks = walk.count;
	bz_walk_point(k, &walk, bz_cuda_task(k), counters);
	for (int i = 0; i < batches; i++)
		bz_nest_bind(m->nest, walk.axes[i], counters[i]);
	m->corner[ROWS] = m->axes[ROWS] ? counters[batches] : bz_kir_index(k, 0);
	m->corner[COLUMNS] = counters[walk.rank - 1];
}

static bz_kir_ref within(struct matmul *m, int side, bz_kir_ref counter)
{
	return bz_cuda_within(m->nest->kir, counter, m->extents[side],
			      bz_expr_int(m->nest->kir->exprs, TILE));
}

static bool is_dense_along(const struct bz_formula *f, const struct bz_axis *axis)
{
	while (f->kind != BZ_FORMULA_LOAD && f->operands[0])
		f = f->operands[0];
	return f->kind == BZ_FORMULA_LOAD && bz_expr_is(bz_index_stride(f->index, axis), 1);
}

/* Beyond the matrix a slab holds zeros, which add nothing to the sums that are kept. */
static void stage(struct matmul *m, int side, bz_kir_ref start)
{
	struct bz_nest *nest = m->nest;
	struct bz_scope outside = nest->scope;
	struct bz_kir *k = nest->kir;
	const struct bz_formula *operand = nest->body->product->operands[side];
	bool deep = is_dense_along(operand, m->depth.axes[0]);
	int abreast = deep ? SLAB : TILE;
	bz_kir_ref step = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, TILE * SLAB / abreast),
				      k->threads / abreast);
	bz_kir_ref fast = bz_cuda_digit(k, 1, abreast),
		   slow = bz_kir_binary(k, BZ_OP_ADD, step, bz_cuda_digit(k, abreast, 0));
	bz_kir_ref down = deep ? fast : slow, across = deep ? slow : fast;
	bz_kir_ref level = bz_kir_binary(k, BZ_OP_ADD, start, down),
		   at = bz_kir_binary(k, BZ_OP_ADD, m->corner[side], across);
	bz_kir_ref inside =
		bz_kir_both(k, within(m, side, at),
			    bz_cuda_within(k, level, m->steps, bz_expr_int(k->exprs, SLAB)));
	bz_kir_ref element =
		bz_kir_variable(k, bz_kir_literal(k, (struct bz_kir_type){ operand->dtype, 1 },
						  (union bz_scalar){ 0 }));

	bz_cuda_if(k, inside);
	bz_nest_bind(nest, m->axes[side], at);
	bz_nest_bind_number(nest, &m->depth, level);
	bz_kir_set(k, element, bz_nest_value(nest, operand));
	nest->scope = outside;
	bz_cuda_end_if(k, inside);
	bz_kir_store(k, BZ_KIR_SCRATCH,
		     bz_kir_advance(k, bz_kir_binary(k, BZ_OP_ADD, m->slabs[side], across), down,
				    bz_kir_index(k, PITCH)),
		     NULL, bz_kir_get(k, element));
	bz_kir_end(k);
}

static void multiply_slabs(struct matmul *m)
{
	struct bz_kir *k = m->nest->kir;
	bz_kir_ref level = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, SLAB), 1),
		   factors[SIDES];

	for (int side = 0; side < SIDES; side++)
		factors[side] = bz_kir_load(
			k, BZ_KIR_SCRATCH, m->sums[0]->type,
			bz_kir_advance(k, bz_kir_binary(k, BZ_OP_ADD, m->slabs[side], m->own[side]),
				       level, bz_kir_index(k, PITCH)),
			NULL);
	for (int row = 0; row < OWN; row++)
		bz_kir_set(k, m->sums[row],
			   bz_kir_muladd(k, bz_kir_extract(k, factors[ROWS], row), factors[COLUMNS],
					 bz_kir_get(k, m->sums[row])));
	bz_kir_end(k);
}

static void store_row(struct matmul *m, int row)
{
	struct bz_nest *nest = m->nest;
	struct bz_scope outside = nest->scope;
	struct bz_kir *k = nest->kir;
	bz_kir_ref at[SIDES], inside = NULL;

	for (int side = 0; side < SIDES; side++) {
		at[side] = bz_kir_binary(k, BZ_OP_ADD, m->corner[side],
					 bz_kir_offset(k, m->own[side], side == ROWS ? row : 0));
		inside = bz_kir_both(k, inside, within(m, side, at[side]));
	}
	bz_cuda_if(k, inside);
	for (int side = 0; side < SIDES; side++)
		bz_cuda_bind(nest, m->axes[side], at[side]);
	nest->scope.values[nest->body->product->id] = bz_kir_get(k, m->sums[row]);
	bz_nest_store_all(nest, NULL);
	nest->scope = outside;
	bz_cuda_end_if(k, inside);
}

void bz_cuda_schedule_matmul(struct bz_nest *nest)
{
	const struct bz_formula *product = nest->body->product;
	struct matmul m = { nest, bz_number_axes(product->loop, bz_loop_axes(product->loop)),
			    .axes = { bz_product_rows(nest->body), nest->body->group->columns } };
	struct bz_kir *k = nest->kir;
	bz_kir_ref start;

	k->threads = BZ_CUDA_BLOCK;
	m.steps = bz_numbering_extent(k->exprs, &m.depth);
	for (int side = 0; side < SIDES; side++) {
		m.extents[side] = m.axes[side] ? m.axes[side]->extent : bz_expr_int(k->exprs, 1);
		m.slabs[side] = bz_kir_size(
			k, bz_kir_reserve(k, product->dtype,
					  bz_expr_int(k->exprs, (int64_t)SLAB * PITCH)));
		m.own[side] = bz_kir_with(
			k, BZ_OP_MUL, bz_cuda_digit(k, side == ROWS ? ABREAST : 1, ABREAST), OWN);
	}
	bind_tile(&m);
	for (int row = 0; row < OWN; row++)
		m.sums[row] = bz_kir_variable(
			k, bz_kir_literal(k, (struct bz_kir_type){ product->dtype, OWN },
					  (union bz_scalar){ 0 }));

	start = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, m.steps), SLAB);
	for (int side = 0; side < SIDES; side++)
		stage(&m, side, start);
	bz_kir_barrier(k);
	multiply_slabs(&m);
	bz_kir_barrier(k);
	bz_kir_end(k);

	nest->lanes[m.axes[COLUMNS]->number] = OWN;
	for (int row = 0; row < (m.axes[ROWS] ? OWN : 1); row++)
		store_row(&m, row);
}
