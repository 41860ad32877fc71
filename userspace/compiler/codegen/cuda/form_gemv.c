// SPDX-License-Identifier: MIT
/*
 * A GEMV, for up to eight rows. It is bound by reading B, so each thread takes 16 bytes of that at
 * a time, in the direction in which it is dense, and has several such loads in flight. If the
 * columns give too few blocks, K is split among more, and a second phase adds up their sums in
 * order.
 */
#include "compiler/codegen/cuda/schedule.h"

#include <stdio.h>

#include "compiler/codegen/cuda/factor.h"

#define MOST_ROWS 8
#define MOST_SPLITS 1024
#define MOST_UNROLLED 4
#define MOST_DOTS 2 /* A thread that reads along K has up to so many columns. */

/* A thread holds up to this many weights at a time, and as many sums. */
#define HELD_ELEMENTS 64

/* Neighbouring threads read at least a sector of a row of B, and at most two. */
#define SECTOR_BYTES 32

struct plan {
	int rows;
	enum bz_direction grain;
	int depth, width;  /* A thread takes so many steps of K, of so many columns, at a time. */
	int along, across; /* A block has so many threads along K, and across the columns. */
	int splits;	   /* K is shared among so many blocks. */
	const struct bz_expr *row_count, *columns, *steps, *applies;
};

struct gemv {
	const struct plan *plan;
	struct bz_kir *k;
	struct bz_factor a, b;
	bz_kir_ref column; /* This is the thread's first. */
	bz_kir_ref sums[MOST_ROWS];
};

static int block_columns(const struct plan *p)
{
	return p->width * p->across;
}

static double count_blocks(const struct plan *p)
{
	return bz_expr_estimate(p->columns) / block_columns(p) * p->splits;
}

/* Up to a warp shares a column. Two columns for each thread halve the loads of A. */
static void plan_along_k(struct plan *p, const struct bz_factor *b)
{
	p->depth = bz_factor_lanes(b, BZ_ALONG_K);
	for (p->along = 1; p->along < BZ_CUDA_WARP &&
			   (int64_t)p->along * p->depth < bz_expr_range(p->steps).high;)
		p->along *= 2;
	p->across = BZ_CUDA_BLOCK / 2 / p->along;
	p->width = MOST_DOTS;
	if (count_blocks(p) < BZ_MULTIPROCESSORS)
		p->width = 1;
	while (count_blocks(p) < BZ_MULTIPROCESSORS && p->across * p->along > BZ_CUDA_WARP)
		p->across /= 2;
}

static void plan_across(struct plan *p, const struct bz_factor *b)
{
	int element_bytes = (int)bz_dtypes[bz_factor_type(b->nest->body, BZ_COLUMNS)].size;

	p->depth = 1;
	p->width = BZ_MIN(bz_factor_lanes(b, BZ_ACROSS), HELD_ELEMENTS / p->rows);
	p->width = bz_cuda_even_part(p->columns, 1 << (31 - __builtin_clz(p->width)));
	p->across = BZ_MIN(2 * SECTOR_BYTES / (p->width * element_bytes), BZ_CUDA_WARP);
	/* Narrower blocks are worth it only if they save the second phase. */
	if (count_blocks(p) < BZ_MULTIPROCESSORS && 2 * count_blocks(p) >= BZ_MULTIPROCESSORS)
		p->across /= 2;
	p->along = BZ_CUDA_BLOCK / p->across;
}

/* Once there is a second phase, half as many blocks again even out the multiprocessors' shares. */
static bool needs_more_splits(const struct plan *p, int64_t turn)
{
	double wanted = BZ_MULTIPROCESSORS * (p->splits > 1 ? 1.5 : 1);
	int64_t steps;

	if (!bz_expr_constant(p->steps, &steps))
		return false;
	/* One thread's chain of additions must not get too long either. */
	return steps > p->splits * turn * BZ_K_BLOCK ||
	       (count_blocks(p) < wanted && steps >= 2 * turn * p->splits);
}

static struct plan make_plan(const struct bz_forms *forms, int rows)
{
	struct bz_numbering row_axes = bz_matmul_outer_axes(forms->body, false);
	struct plan p = { rows, .splits = 1, .columns = forms->body->group->columns->extent };
	struct bz_exprs *exprs = forms->plain->exprs;
	struct bz_factor b;
	struct bz_nest nest;
	int64_t turn;

	bz_nest_init(&nest, forms->body, forms->target);
	b = bz_factor_new(&nest, BZ_COLUMNS, NULL);
	p.row_count = bz_numbering_extent(exprs, &row_axes);
	p.steps = bz_numbering_extent(exprs, &b.axes[BZ_ALONG_K]);
	p.grain = bz_factor_grain(&b);
	(p.grain == BZ_ALONG_K ? plan_along_k : plan_across)(&p, &b);
	turn = (int64_t)p.along * p.depth;
	while (p.splits < MOST_SPLITS && needs_more_splits(&p, turn))
		p.splits *= 2;
	p.applies = bz_expr_mul(bz_is_at_most(p.row_count, rows),
				bz_is_at_most(p.steps, p.splits * turn * BZ_K_BLOCK));
	return p;
}

static struct bz_scaled read(const struct bz_factor *f, bz_kir_ref across, bz_kir_ref step,
			     enum bz_direction direction, int lanes)
{
	struct bz_scope outside =
		bz_factor_bind(f, (bz_kir_ref[]){ across, step }, direction, lanes);
	struct bz_scaled elements = bz_factor_elements(f->nest, f->side, step);

	f->nest->scope = outside;
	return elements;
}

/* A column beyond the matrix repeats the last one, and is not stored. */
static bz_kir_ref clamp(const struct gemv *g, bz_kir_ref column, int lanes)
{
	if (bz_cuda_even_part(g->plan->columns, block_columns(g->plan)) == block_columns(g->plan))
		return column;
	return bz_kir_min(g->k, column, bz_kir_offset(g->k, g->b.ends[BZ_ACROSS], -lanes));
}

/* Returns whether the matrix has @row, or NULL if that is certain. No launch has no rows. */
static bz_kir_ref has_row(const struct gemv *g, int row)
{
	return row < BZ_MAX(bz_expr_range(g->plan->row_count).low, 1) ?
		       NULL :
		       bz_kir_binary(g->k, BZ_OP_LT, bz_kir_index(g->k, row), g->a.ends[BZ_ACROSS]);
}

static bz_kir_ref add_dot(struct bz_kir *k, bz_kir_ref x, struct bz_scaled weights, bz_kir_ref sum)
{
	bz_kir_ref dot = bz_kir_like(k, sum, 0);

	for (int lane = 0; lane < x->type.lanes; lane++)
		dot = bz_kir_muladd(k, bz_kir_extract(k, x, lane),
				    bz_kir_extract(k, weights.values, lane), dot);
	return weights.scale ? bz_kir_muladd(k, dot, weights.scale, sum) :
			       bz_kir_binary(k, BZ_OP_ADD, sum, dot);
}

static void add_row(const struct gemv *g, int row, bz_kir_ref step, const struct bz_scaled *weights)
{
	const struct plan *p = g->plan;
	struct bz_kir *k = g->k;
	bz_kir_ref x = read(&g->a, bz_kir_index(k, row), step, BZ_ALONG_K, p->depth).values;
	bz_kir_ref sums = bz_kir_get(k, g->sums[row]);

	if (p->grain == BZ_ACROSS)
		sums = bz_kir_muladd(k, x, weights[0].values, sums);
	for (int i = 0; p->grain == BZ_ALONG_K && i < p->width; i++)
		sums = bz_kir_insert(k, sums, i,
				     add_dot(k, x, weights[i], bz_kir_extract(k, sums, i)));
	bz_kir_set(k, g->sums[row], sums);
}

static void read_weights(const struct gemv *g, bz_kir_ref step, struct bz_scaled *weights)
{
	const struct plan *p = g->plan;

	if (p->grain == BZ_ACROSS)
		weights[0] = read(&g->b, clamp(g, g->column, p->width), step, BZ_ACROSS, p->width);
	for (int i = 0; p->grain == BZ_ALONG_K && i < p->width; i++)
		weights[i] = read(&g->b, clamp(g, bz_kir_offset(g->k, g->column, i), 1), step,
				  BZ_ALONG_K, p->depth);
}

/* Takes @count steps that are @stride apart. All their weights are asked for before any is used. */
static void take_steps(const struct gemv *g, bz_kir_ref first, int count, int64_t stride)
{
	struct bz_scaled weights[MOST_UNROLLED][MOST_DOTS];

	for (int i = 0; i < count; i++)
		read_weights(g, bz_kir_offset(g->k, first, i * stride), weights[i]);
	for (int row = 0; row < g->plan->rows; row++) {
		bz_kir_ref exists = has_row(g, row);

		bz_cuda_if(g->k, exists);
		for (int i = 0; i < count; i++)
			add_row(g, row, bz_kir_offset(g->k, first, i * stride), weights[i]);
		bz_cuda_end_if(g->k, exists);
	}
}

/* The whole turns have no branch between their loads. The rest of K follows a step at a time. */
static void walk_k(const struct gemv *g, bz_kir_ref split, bz_kir_ref lane)
{
	const struct plan *p = g->plan;
	int unrolled = BZ_MAX(BZ_MIN(HELD_ELEMENTS / (p->depth * p->width), MOST_UNROLLED), 1);
	int64_t stride = (int64_t)p->along * p->depth, turn = unrolled * stride;
	struct bz_kir *k = g->k;
	const struct bz_expr *share = bz_expr_scale(
		bz_expr_ceil_div(p->steps, bz_expr_int(k->exprs, stride * p->splits)), stride);
	bz_kir_ref start = bz_kir_binary(k, BZ_OP_MUL, split, bz_kir_size(k, share));
	bz_kir_ref end = bz_kir_min(k, bz_kir_binary(k, BZ_OP_ADD, start, bz_kir_size(k, share)),
				    g->b.ends[BZ_ALONG_K]);
	bz_kir_ref length =
		bz_kir_max(k, bz_kir_binary(k, BZ_OP_SUB, end, start), bz_kir_index(k, 0));
	bz_kir_ref rest = bz_kir_advance(k, start, bz_kir_with(k, BZ_OP_DIV, length, (double)turn),
					 bz_kir_index(k, turn));
	bz_kir_ref own = bz_kir_with(k, BZ_OP_MUL, lane, p->depth), step;

	if (unrolled > 1) {
		step = bz_kir_binary(k, BZ_OP_ADD, bz_kir_loop(k, start, rest, turn), own);
		take_steps(g, step, unrolled, stride);
		bz_kir_end(k);
	}
	step = bz_kir_loop(k, bz_kir_binary(k, BZ_OP_ADD, unrolled > 1 ? rest : start, own), end,
			   stride);
	take_steps(g, step, 1, stride);
	bz_kir_end(k);
}

/* Leaves each warp's sums in shared memory, as [part, row, column]. Returns the number of parts. */
static int gather_sums(const struct gemv *g, bz_kir_ref lane, bz_kir_ref own_column)
{
	const struct plan *p = g->plan;
	int spread = p->grain == BZ_ALONG_K ? 1 : p->across;
	int in_warp = BZ_MIN(p->along, BZ_CUDA_WARP / spread), parts = p->along / in_warp;
	int64_t part_sums = (int64_t)p->rows * block_columns(p);
	struct bz_kir *k = g->k;
	bz_kir_ref sums[MOST_ROWS], first;

	bz_kir_reserve(k, g->sums[0]->type.dtype, bz_expr_int(k->exprs, parts * part_sums));
	for (int row = 0; row < p->rows; row++) {
		sums[row] = bz_kir_get(k, g->sums[row]);
		for (int distance = spread; distance < spread * in_warp; distance *= 2)
			sums[row] = bz_kir_binary(k, BZ_OP_ADD, sums[row],
						  bz_cuda_shuffle_xor(k, sums[row], distance));
	}
	first = bz_kir_advance(k, own_column, bz_kir_with(k, BZ_OP_DIV, lane, in_warp),
			       bz_kir_index(k, part_sums));
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, bz_kir_with(k, BZ_OP_AND, lane, in_warp - 1), 0));
	for (int64_t row = 0; row < p->rows; row++)
		bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_offset(k, first, row * block_columns(p)),
			     NULL, sums[row]);
	bz_kir_end(k);
	bz_kir_barrier(k);
	return parts;
}

/* Returns the sum of @count elements of @buffer that are @pitch apart. */
static bz_kir_ref add_parts(const struct bz_nest *nest, int64_t buffer, bz_kir_ref first, int count,
			    bz_kir_ref pitch)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref sum = bz_kir_variable(k, bz_cuda_number(k, nest->body->matmul->dtype, 1, 0));
	bz_kir_ref part = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, count), 1);

	part = bz_kir_load(k, buffer, sum->type, bz_kir_advance(k, first, part, pitch), NULL);
	bz_kir_set(k, sum, bz_kir_binary(k, BZ_OP_ADD, bz_kir_get(k, sum), part));
	bz_kir_end(k);
	return bz_kir_get(k, sum);
}

/* The splits' sums are [split, row, column]. */
static int64_t workspace(struct bz_forms *forms, const struct plan *p)
{
	return bz_forms_workspace(
		forms, forms->body->matmul->dtype,
		bz_expr_mul(bz_expr_scale(p->columns, (int64_t)p->splits * p->rows), p->applies));
}

static void store_block(struct bz_forms *forms, const struct gemv *g, int parts,
			bz_kir_ref first_column, bz_kir_ref split)
{
	const struct plan *p = g->plan;
	struct bz_kir *k = g->k;
	bz_kir_ref count = bz_kir_index(k, (int64_t)p->rows * block_columns(p));
	bz_kir_ref number = bz_kir_loop(k, bz_cuda_digit(k, 1, 0), count, k->threads), sum;
	bz_kir_ref row = bz_kir_with(k, BZ_OP_DIV, number, block_columns(p));
	bz_kir_ref column = bz_kir_binary(k, BZ_OP_ADD, first_column,
					  bz_kir_with(k, BZ_OP_AND, number, block_columns(p) - 1));

	bz_kir_if(k, bz_kir_and(k, bz_kir_binary(k, BZ_OP_LT, row, g->a.ends[BZ_ACROSS]),
				bz_kir_binary(k, BZ_OP_LT, column, g->b.ends[BZ_ACROSS])));
	sum = add_parts(g->a.nest, BZ_KIR_SCRATCH, number, parts, count);
	if (p->splits == 1)
		bz_store_sums(&g->a, row, column, sum);
	else
		bz_kir_store(k, workspace(forms, p),
			     bz_kir_advance(k, column,
					    bz_kir_advance(k, row, split, bz_kir_index(k, p->rows)),
					    g->b.ends[BZ_ACROSS]),
			     NULL, sum);
	bz_kir_end(k);
	bz_kir_end(k);
}

static void schedule(struct bz_forms *forms, const struct plan *p)
{
	struct bz_nest *nest = bz_forms_begin_phase(forms, p->along * p->across);
	struct bz_kir *k = nest->kir;
	struct gemv g = { p, k, bz_factor_new(nest, BZ_ROWS, NULL),
			  .b = bz_factor_new(nest, BZ_COLUMNS, NULL) };
	const struct bz_expr *counts[] = {
		bz_expr_ceil_div(p->columns, bz_expr_int(k->exprs, block_columns(p))), NULL
	};
	bool by_k = p->grain == BZ_ALONG_K;
	bz_kir_ref lane = bz_cuda_digit(k, by_k ? 1 : p->across, p->along), point[2], first;
	bz_kir_ref own = bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, by_k ? p->along : 1, p->across),
				     p->width);

	k->tasks = bz_expr_scale(counts[0], p->splits);
	point[1] = bz_kir_index(k, 0);
	bz_unflatten(k, bz_cuda_task(k), BRAZE_UINT32, counts, p->splits > 1 ? 2 : 1, point);
	first = bz_kir_with(k, BZ_OP_MUL, point[0], block_columns(p));
	g.column = bz_kir_binary(k, BZ_OP_ADD, first, own);
	for (int row = 0; row < p->rows; row++)
		g.sums[row] = bz_kir_variable(
			k, bz_cuda_number(k, nest->body->matmul->dtype, p->width, 0));
	walk_k(&g, point[1], lane);
	store_block(forms, &g, gather_sums(&g, lane, own), first, point[1]);
}

static void schedule_finish(struct bz_forms *forms, const struct plan *p)
{
	struct bz_nest *nest = bz_forms_begin_phase(forms, BZ_CUDA_BLOCK);
	struct bz_factor a = bz_factor_new(nest, BZ_ROWS, NULL);
	const struct bz_expr *count = bz_expr_mul(p->row_count, p->columns);
	struct bz_kir *k = nest->kir;
	bz_kir_ref number = bz_cuda_grid_thread(k, count), point[2];

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, number, bz_kir_size(k, count)));
	bz_unflatten(k, number, BRAZE_UINT64, (const struct bz_expr *[]){ p->columns, NULL }, 2,
		     point);
	bz_store_sums(&a, point[1], point[0],
		      add_parts(nest, workspace(forms, p), number, p->splits,
				bz_kir_size(k, bz_expr_scale(p->columns, p->rows))));
	bz_kir_end(k);
}

static void offer(struct bz_forms *forms, struct bz_cuda_form form, int rows)
{
	struct plan plan = make_plan(forms, rows);

	if (bz_expr_is(plan.applies, 0))
		return;
	schedule(forms, &plan);
	if (plan.splits > 1)
		schedule_finish(forms, &plan);
	(void)snprintf(form.name, sizeof(form.name), "gemv%d", rows);
	bz_forms_add(forms, form, plan.applies);
}

void bz_cuda_offer_gemv(struct bz_forms *forms)
{
	const struct bz_body *body = forms->body;
	struct bz_numbering row_axes = bz_matmul_outer_axes(body, false);
	struct bz_range rows = bz_expr_range(bz_numbering_extent(forms->plain->exprs, &row_axes));
	struct bz_cuda_form form = { bz_offer_factors(forms, body),
				     .precision = BZ_FLOAT32_PRECISION };

	if (bz_matmul_outer_axes(body, true).count || body->matmul->loop->axes.count > 1 ||
	    (!form.flags && !bz_stores_floats(body, false)))
		return;
	form.flags |= BZ_FORM_UNRIVALLED;
	if (rows.low <= 1)
		offer(forms, form, 1);
	if (rows.high > 1)
		offer(forms, form, (int)BZ_MIN(rows.high, MOST_ROWS));
}
