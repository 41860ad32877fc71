// SPDX-License-Identifier: MIT
/*
 * A GEMM on tensor cores, with any epilogue. Where A is a convolution's windows it is an implicit
 * GEMM: they are gathered on their way to shared memory, and no im2col buffer is written. Where B
 * is block-quantised, its fields are unpacked on that way, and each block's sums are scaled in
 * float32, so that no weight is rounded.
 */
#include "compiler/codegen/cuda/schedule.h"

#include <stdio.h>

#include "compiler/codegen/cuda/shared_tile.h"
#include "compiler/ir/block_contract.h"

#define STAGES 3

/* A stage holds this many instructions' worth of K. */
#define STAGE_STEPS 2

/* A block's tile is square, and has this many warps one above the other. */
#define WARPS_DOWN 2
#define WARP_COLUMNS 32
#define FRAGMENTS_ACROSS (WARP_COLUMNS / BZ_MMA_N)
#define LARGE_TILE 128
#define SMALL_TILE 64

struct gemm {
	struct bz_kir *k;
	const struct bz_mma_instruction *mma;
	struct bz_shared_tile tiles[BZ_SIDES];
	bz_kir_ref corner[BZ_SIDES];	  /* of the block, in the matrix */
	bz_kir_ref warp_corner[BZ_SIDES]; /* in the block */
	int fragments_down;
	int run; /* So many instructions in a row share their scales. It is one without scales. */
	bz_kir_ref sums[LARGE_TILE / WARPS_DOWN / BZ_MMA_M][FRAGMENTS_ACROSS];
};

static void fill(void *context, bz_kir_ref step, bz_kir_ref stage)
{
	const struct gemm *g = context;

	for (int side = 0; side < BZ_SIDES; side++)
		bz_shared_tile_fill(&g->tiles[side], stage, g->corner[side],
				    bz_kir_with(g->k, BZ_OP_MUL, step, STAGE_STEPS * g->mma->k));
}

static bz_kir_ref fragments(const struct gemm *g, enum bz_side side, bz_kir_ref stage, int number,
			    int depth)
{
	return bz_shared_tile_fragments(
		&g->tiles[side], stage,
		bz_kir_offset(g->k, g->warp_corner[side], (int64_t)number * BZ_MMA_M), depth);
}

/* Returns the scales of a lane's four sums in @fragment. Any will do beyond the matrix. */
static bz_kir_ref scales_of(const struct gemm *g, int64_t fragment, bz_kir_ref depth)
{
	const struct bz_factor *b = &g->tiles[BZ_COLUMNS].factor;
	struct bz_kir *k = g->k;
	bz_kir_ref first =
		bz_kir_binary(k, BZ_OP_ADD, g->corner[BZ_COLUMNS], g->warp_corner[BZ_COLUMNS]);
	int size = g->tiles[BZ_COLUMNS].sizes[BZ_ACROSS];
	bz_kir_ref scales[2];

	first = bz_kir_binary(k, BZ_OP_ADD, first, bz_mma_column(k));
	depth = bz_kir_min(k, depth, bz_kir_offset(k, b->ends[BZ_ALONG_K], -1));
	for (int i = 0; i < 2; i++) {
		bz_kir_ref column = bz_kir_offset(k, first, fragment * BZ_MMA_N + i);

		if (bz_cuda_even_part(b->nest->body->group->columns->extent, size) < size)
			column = bz_kir_min(k, column, bz_kir_offset(k, b->ends[BZ_ACROSS], -1));
		scales[i] = bz_factor_scale(b, column, depth);
	}
	return bz_kir_shuffle(k, scales[0], scales[1], (int[]){ 0, 1, 0, 1 }, 4);
}

static void multiply_run(const struct gemm *g, bz_kir_ref stage, int depth,
			 const bz_kir_ref *scales)
{
	bz_kir_ref a[STAGE_STEPS], b[STAGE_STEPS][FRAGMENTS_ACROSS / 2];
	struct bz_kir *k = g->k;

	for (int n = 0; n < g->run; n++)
		for (int j = 0; j < FRAGMENTS_ACROSS / 2; j++)
			b[n][j] = fragments(g, BZ_COLUMNS, stage, j, depth + n * g->mma->k);
	for (int i = 0; i < g->fragments_down; i++) {
		for (int n = 0; n < g->run; n++)
			a[n] = fragments(g, BZ_ROWS, stage, i, depth + n * g->mma->k);
		for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
			bz_kir_ref before = bz_kir_get(k, g->sums[i][j]);
			bz_kir_ref sums = scales ? bz_cuda_number(k, g->mma->c, 4, 0) : before;

			for (int n = 0; n < g->run; n++)
				sums = bz_mma(k, g->mma, a[n], b[n][j / 2], j % 2, sums);
			bz_kir_set(k, g->sums[i][j],
				   scales ? bz_kir_muladd(k, sums, scales[j], before) : sums);
		}
	}
}

static void multiply(void *context, bz_kir_ref step, bz_kir_ref stage)
{
	const struct gemm *g = context;
	bool has_scales = !bz_factor_formula(g->tiles->factor.nest->body, BZ_COLUMNS);
	bz_kir_ref start = bz_kir_with(g->k, BZ_OP_MUL, step, STAGE_STEPS * g->mma->k);
	bz_kir_ref scales[FRAGMENTS_ACROSS];

	for (int depth = 0; depth < STAGE_STEPS * g->mma->k; depth += g->run * g->mma->k) {
		for (int j = 0; has_scales && j < FRAGMENTS_ACROSS; j++)
			scales[j] = scales_of(g, j, bz_kir_offset(g->k, start, depth));
		multiply_run(g, stage, depth, has_scales ? scales : NULL);
	}
}

static void store(const struct gemm *g, int size)
{
	struct bz_result_tile result = { &g->tiles[BZ_ROWS].factor, size, size, g->corner[BZ_ROWS],
					 g->corner[BZ_COLUMNS] };
	struct bz_kir *k = g->k;

	for (int64_t i = 0; i < g->fragments_down; i++)
		for (int64_t j = 0; j < FRAGMENTS_ACROSS; j++)
			bz_result_tile_put(
				&result, bz_kir_offset(k, g->warp_corner[BZ_ROWS], i * BZ_MMA_M),
				bz_kir_offset(k, g->warp_corner[BZ_COLUMNS], j * BZ_MMA_N),
				bz_kir_get(k, g->sums[i][j]));
	bz_result_tile_store(&result);
}

/* Stores how many tiles of @size there are across, down and through the batches. */
static const struct bz_expr *count_tiles(const struct bz_body *body, int size,
					 const struct bz_expr *counts[3])
{
	struct bz_numbering rows = bz_matmul_outer_axes(body, false);
	struct bz_numbering batches = bz_matmul_outer_axes(body, true);
	struct bz_exprs *exprs = body->group->space.exprs;

	counts[0] = bz_expr_ceil_div(body->group->columns->extent, bz_expr_int(exprs, size));
	counts[1] = bz_expr_ceil_div(bz_numbering_extent(exprs, &rows), bz_expr_int(exprs, size));
	counts[2] = bz_numbering_extent(exprs, &batches);
	return bz_expr_mul(bz_expr_mul(counts[0], counts[1]), counts[2]);
}

static void schedule(struct bz_forms *forms, const struct bz_mma_instruction *mma, int size)
{
	int across = size / WARP_COLUMNS, depth = STAGE_STEPS * mma->k;
	struct bz_nest *nest = bz_forms_begin_phase(forms, WARPS_DOWN * across * BZ_CUDA_WARP);
	struct gemm g = { nest->kir, mma, .fragments_down = size / WARPS_DOWN / BZ_MMA_M,
			  .run = 1 };
	struct bz_kir *k = nest->kir;
	const struct bz_expr *counts[3], *steps;
	bz_kir_ref point[3];

	if (!bz_factor_formula(nest->body, BZ_COLUMNS) &&
	    bz_block_layout_of(nest->body->group->matmul).block % depth == 0)
		g.run = STAGE_STEPS;
	/* The scales would spill if two large tiles had to share a multiprocessor. */
	k->owns_registers = size == LARGE_TILE && !bz_factor_formula(nest->body, BZ_COLUMNS);
	k->tasks = count_tiles(nest->body, size, counts);
	bz_unflatten(k, bz_cuda_task(k), BRAZE_UINT32, counts, BZ_COUNT_OF(counts), point);
	for (int side = 0; side < BZ_SIDES; side++) {
		g.tiles[side] = bz_shared_tile_new(bz_factor_new(nest, side, point[2]), size, depth,
						   STAGES);
		g.corner[side] = bz_kir_with(k, BZ_OP_MUL, point[side == BZ_ROWS], size);
	}
	g.warp_corner[BZ_ROWS] =
		bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, across * BZ_CUDA_WARP, 0),
			    g.fragments_down * BZ_MMA_M);
	g.warp_corner[BZ_COLUMNS] =
		bz_kir_with(k, BZ_OP_MUL, bz_cuda_digit(k, BZ_CUDA_WARP, across), WARP_COLUMNS);
	for (int i = 0; i < g.fragments_down; i++)
		for (int j = 0; j < FRAGMENTS_ACROSS; j++)
			g.sums[i][j] = bz_kir_variable(k, bz_cuda_number(k, mma->c, 4, 0));
	steps = bz_expr_ceil_div(bz_numbering_extent(k->exprs, &g.tiles->factor.axes[BZ_ALONG_K]),
				 bz_expr_int(k->exprs, depth));
	bz_run_pipeline_steps(k, &(struct bz_pipeline){ STAGES, fill, multiply, &g },
			      bz_kir_size(k, steps));
	store(&g, size);
}

/* Large tiles are offered only where they fill half of the GPU, and are no more than half empty. */
void bz_cuda_offer_mma(struct bz_forms *forms)
{
	const struct bz_body *body = forms->body;
	const struct bz_mma_instruction *mma =
		bz_find_mma(bz_factor_type(body, BZ_ROWS), bz_factor_type(body, BZ_COLUMNS));
	struct bz_cuda_form form = { bz_offer_factors(forms, body),
				     .precision = BZ_FLOAT32_PRECISION };
	const struct bz_expr *one = bz_expr_int(forms->plain->exprs, 1), *counts[3];

	if (!mma || mma->c != body->matmul->dtype ||
	    (!form.flags && !bz_stores_floats(body, false)))
		return;
	for (int size = LARGE_TILE; size >= SMALL_TILE; size /= 2) {
		const struct bz_expr *applies = one;

		if (size == LARGE_TILE)
			applies = bz_expr_sub(one, bz_is_at_most(count_tiles(body, size, counts),
								 BZ_MULTIPROCESSORS / 2));
		if (bz_expr_is(applies, 0) ||
		    (size == LARGE_TILE &&
		     bz_expr_range(body->group->columns->extent).high <= SMALL_TILE))
			continue;
		(void)snprintf(form.name, sizeof(form.name), "mma%d", size);
		schedule(forms, mma, size);
		bz_forms_add(forms, form, applies);
	}
}
