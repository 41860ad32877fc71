// SPDX-License-Identifier: MIT
/*
 * The vector axis is the one along which B is dense. Along the columns, each element of A scales a
 * row of B (AXPY). Along K, each column is a dot product, whose lanes are added up at the end.
 */
#include "compiler/codegen/cpu/gemv.h"

#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/nest/seam.h"

/* A vector spans up to this many registers, which hides the latency of the additions. */
#define REGISTERS 4

/* Rows of B up to this long are prefetched, for the hardware does not follow their stride. */
#define SHORT_ROW_BYTES 1024
#define PREFETCH_BYTES 4096

/* This many rows of B stay in the first cache, while the vectors of their columns take turns. */
#define AXPY_BLOCK 64

struct gemv {
	struct bz_matmul *m;
	struct bz_gemv_rows rows;
	const struct bz_axis *k_axis;
	const struct bz_axis *dense, *strided; /* These are K and the columns, in either order. */
	const bool *feeds_b;		       /* This is indexed by formula. */
	int columns;
	bool is_blocked;
	bz_kir_ref k_start, k_end;
	bz_kir_ref partials[BZ_MAX_TILE_ROWS]; /* These variables sum the current block of K. */
};

bool bz_gemv_suits(const struct bz_matmul *m)
{
	return !m->is_int8 && m->k_axes.count == 1;
}

int bz_gemv_columns(const struct bz_matmul *m)
{
	return REGISTERS * m->vector.lanes;
}

static bool loads_b(const struct gemv *g, const struct bz_formula *f)
{
	return g->feeds_b[f->id] && f->kind == BZ_FORMULA_LOAD;
}

/* Returns the widest vector that fits in registers, and leaves no more lanes idle than one would.
 */
static int lanes_along(const struct gemv *g, const struct bz_axis *axis)
{
	int lanes = bz_gemv_columns(g->m), narrowest = g->m->vector.lanes;
	int64_t extent;

	while (lanes > narrowest &&
	       lanes / narrowest * (g->rows.count + 1) >= g->m->nest.target->registers)
		lanes /= 2;
	while (bz_expr_constant(axis->extent, &extent) && (-extent & (lanes - 1)) >= narrowest)
		lanes /= 2;
	return lanes;
}

static struct bz_scope bind_row(struct gemv *g, int row)
{
	return bz_nest_bind_number(&g->m->nest, g->rows.numbering,
				   bz_kir_offset(g->m->k, g->rows.first, row));
}

/* Returns a guarded load of B, from an input of the graph if there is one, or NULL. */
static const struct bz_formula *find_cache(const struct gemv *g)
{
	const struct bz_formula *cache = NULL;

	bz_vec_each(f, &g->m->nest.body->formulas)
		if (loads_b(g, *f) && (*f)->operands[BZ_GUARD] && (!cache || !(*f)->memory->node))
			cache = *f;
	return cache;
}

/*
 * In decoding, B is a long cache with a few new rows concatenated. So the loop along the strided
 * axis is split at the cache's seams, and between them it has no tests.
 */
static void walk(struct gemv *g, const struct bz_axis *axis, bz_kir_ref start, bz_kir_ref end,
		 bz_nest_fn *emit)
{
	const struct bz_formula *cache = axis == g->strided ? find_cache(g) : NULL;
	struct bz_nest *nest = &g->m->nest;
	struct bz_kir *k = nest->kir;
	bz_kir_ref first = start, last = end;
	struct bz_interval interval;
	struct bz_scope outside;

	if (!cache) {
		bz_nest_along(nest, axis, start, end, emit, g);
		return;
	}
	interval = bz_interval_of(cache, axis);
	if (!bz_expr_is(interval.start, 0))
		first = bz_kir_min(k, end, bz_kir_max(k, start, bz_kir_size(k, interval.start)));
	if (interval.end != axis->extent)
		last = bz_kir_min(k, end, bz_kir_max(k, first, bz_kir_size(k, interval.end)));
	bz_nest_along(nest, axis, start, first, emit, g);
	outside = bz_nest_bind(nest, NULL, NULL);
	bz_nest_assume_within(nest, interval);
	bz_nest_along(nest, axis, first, last, emit, g);
	nest->scope = outside;
	bz_nest_along(nest, axis, last, end, emit, g);
}

static bool is_surely_read(const struct bz_nest *nest, const struct bz_formula *load)
{
	const struct bz_formula *guard = load->operands[BZ_GUARD];
	bz_kir_ref holds = guard ? nest->scope.values[guard->id] : NULL;
	int64_t known;

	return !load->operands[BZ_SHIFT] &&
	       (!guard || (holds && bz_kir_known(holds, &known) && known));
}

/*
 * Prefetches @load some way further along the strided axis. A dot product takes a whole row at a
 * time, and an AXPY the vector that is bound.
 */
static void prefetch_ahead(struct gemv *g, const struct bz_formula *load)
{
	int64_t length, size = (int64_t)bz_dtypes[load->dtype].size, ahead = AXPY_BLOCK;
	struct bz_nest *nest = &g->m->nest;
	const struct bz_expr *index = load->index;

	if (!bz_expr_constant(g->dense->extent, &length) || !length ||
	    length > SHORT_ROW_BYTES / size || !bz_expr_is(bz_index_stride(index, g->dense), 1))
		return;
	if (g->dense == g->k_axis) {
		index = bz_expr_sub(index, g->dense->symbol);
		ahead = PREFETCH_BYTES / size / length;
	} else {
		length = nest->lanes[g->dense->number];
	}
	index = bz_expr_add(index, bz_expr_scale(bz_index_stride(index, g->strided), ahead));
	bz_nest_prefetch(nest, load->memory, false, index, length);
}

static void prefetch(struct gemv *g)
{
	struct bz_scope outside = bind_row(g, 0);

	bz_vec_each(f, &g->m->nest.body->formulas)
		if (loads_b(g, *f) && is_surely_read(&g->m->nest, *f))
			prefetch_ahead(g, *f);
	g->m->nest.scope = outside;
}

static void accumulate(struct bz_nest *nest, void *context)
{
	struct gemv *g = context;
	struct bz_kir *k = nest->kir;
	struct bz_scope outside = bind_row(g, 0);
	bz_kir_ref b = bz_nest_value(nest, g->m->b);

	if (g->strided == g->k_axis)
		prefetch(g);
	for (int i = 0; i < g->rows.count; i++) {
		bz_kir_ref before = bz_kir_get(k, g->partials[i]), after;

		nest->scope = outside;
		bind_row(g, i);
		after = bz_kir_splat(k, bz_nest_value(nest, g->m->a), before->type.lanes);
		after = bz_kir_muladd(k, after, b, before);
		if (nest->scope.mask && nest->scope.vector == g->k_axis)
			after = bz_kir_select(k, nest->scope.mask, after, before);
		bz_kir_set(k, g->partials[i], after);
	}
	nest->scope = outside;
}

/* Adds the current block of K to the sums of the columns that are bound, in scratch memory. */
static void sum_columns(struct bz_nest *nest, void *context)
{
	struct gemv *g = context;
	struct bz_kir *k = nest->kir;
	struct bz_kir_type vector = { g->m->vector.dtype, nest->lanes[g->dense->number] };
	bz_kir_ref start = bz_matmul_sum_offset(g->m);

	if (g->dense == g->k_axis)
		prefetch(g);
	for (int i = 0; i < g->rows.count; i++)
		g->partials[i] =
			bz_kir_variable(k, bz_kir_literal(k, vector, (union bz_scalar){ 0 }));
	walk(g, g->k_axis, g->k_start, g->k_end, accumulate);
	for (int i = 0; i < g->rows.count; i++) {
		bz_kir_ref offset = bz_kir_offset(k, start, (int64_t)i * g->columns),
			   sum = bz_kir_get(k, g->partials[i]);

		if (g->dense == g->k_axis)
			sum = bz_nest_fold_lanes(nest, BZ_OP_ADD, sum);
		if (g->is_blocked)
			sum = bz_kir_binary(
				k, BZ_OP_ADD, sum,
				bz_kir_load(k, BZ_KIR_SCRATCH, sum->type, offset, NULL));
		bz_kir_store(k, BZ_KIR_SCRATCH, offset, NULL, sum);
	}
}

/* The blocks also bound each lane's chain of additions. */
static void sum_blocks(struct gemv *g)
{
	struct bz_matmul *m = g->m;
	struct bz_kir *k = m->k;
	int64_t block = g->dense == g->k_axis ?
				(int64_t)BZ_K_BLOCK * m->nest.lanes[g->k_axis->number] :
				AXPY_BLOCK;

	g->is_blocked = bz_expr_range(g->k_axis->extent).high > block;
	g->k_start = bz_kir_index(k, 0);
	g->k_end = bz_kir_size(k, g->k_axis->extent);
	if (g->is_blocked) {
		bz_matmul_clear(m, BZ_KIR_SCRATCH, m->sums,
				bz_kir_index(k, (int64_t)g->rows.count * g->columns));
		g->k_start = bz_kir_loop(k, g->k_start, g->k_end, block);
		g->k_end = bz_block_end(k, g->k_start, block, g->k_axis->extent);
	}
	walk(g, m->columns, m->first_column, m->end_column, sum_columns);
	if (g->is_blocked)
		bz_kir_end(k);
}

static void finish_rows(struct gemv *g)
{
	struct bz_matmul *m = g->m;
	struct bz_kir *k = m->k;
	bz_kir_ref row = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, g->rows.count), 1);
	struct bz_scope outside = bz_nest_bind_number(
		&m->nest, g->rows.numbering, bz_kir_binary(k, BZ_OP_ADD, g->rows.first, row));

	m->sums = bz_kir_advance(k, m->sums, row, bz_kir_index(k, g->columns));
	bz_matmul_finish_row(m);
	m->nest.scope = outside;
	bz_kir_end(k);
}

void bz_gemv(struct bz_matmul *m, struct bz_gemv_rows rows, bz_kir_ref first, int columns)
{
	struct gemv g = { m, rows, m->k_axes.axes[0], .feeds_b = bz_matmul_feeds_b(m),
			  .columns = columns };
	bool is_dot = bz_matmul_b_runs_along_k(m);
	int *lanes = m->nest.lanes;
	struct bz_kir *k = m->k;

	g.dense = is_dot ? g.k_axis : m->columns;
	g.strided = is_dot ? m->columns : g.k_axis;
	m->first_column = first;
	m->end_column = bz_block_end(k, first, columns, m->columns->extent);
	m->sums = bz_kir_size(k,
			      bz_kir_reserve(k, m->vector.dtype,
					     bz_expr_int(k->exprs, (int64_t)rows.count * columns)));

	lanes[g.dense->number] = lanes_along(&g, g.dense);
	lanes[g.strided->number] = 1;
	sum_blocks(&g);
	lanes[g.k_axis->number] = 1;
	lanes[m->columns->number] = m->vector.lanes;
	finish_rows(&g);
}
