// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/shared_tile.h"

#include "compiler/codegen/nest/cast.h"

/* ldmatrix takes matrices of this many rows, of 16 bytes each. */
#define MATRIX_ROWS 8

/* The epilogue takes this many columns at a time. Rows of sums are padded by as many. */
#define RESULT_LANES 8

static int element_bytes(const struct bz_shared_tile *t)
{
	return (int)bz_dtypes[t->dtype].size;
}

static int chunk_elements(const struct bz_shared_tile *t)
{
	return BZ_CUDA_ALIGN / element_bytes(t);
}

/*
 * ldmatrix transposes only 16-bit elements. A row is an odd number of chunks long, which puts any
 * eight rows in different banks.
 */
struct bz_shared_tile bz_shared_tile_new(struct bz_factor factor, int across, int depth, int stages)
{
	struct bz_shared_tile t = { factor, bz_factor_type(factor.nest->body, factor.side),
				    .sizes = { across, depth } };
	struct bz_kir *k = factor.nest->kir;

	t.inner = bz_dtype_is_half(t.dtype) ? bz_factor_grain(&factor) : BZ_ALONG_K;
	t.pitch = t.sizes[t.inner] + chunk_elements(&t);
	t.stage_elements = (int64_t)t.pitch * t.sizes[!t.inner];
	t.start = bz_kir_size(
		k, bz_kir_reserve(k, t.dtype, bz_expr_int(k->exprs, stages * t.stage_elements)));
	return t;
}

/* Returns the offset in shared memory, in elements, of the one @at in @stage. */
static bz_kir_ref offset_of(const struct bz_shared_tile *t, bz_kir_ref stage,
			    const bz_kir_ref at[BZ_DIRECTIONS])
{
	struct bz_kir *k = t->factor.nest->kir;
	bz_kir_ref own = bz_kir_advance(k, bz_kir_binary(k, BZ_OP_ADD, t->start, at[t->inner]),
					at[!t->inner], bz_kir_index(k, t->pitch));

	return bz_kir_advance(k, own, stage, bz_kir_index(k, t->stage_elements));
}

/* Stores in @at where vector @number begins, if the tile is cut into @lanes in @direction. */
static void locate(const struct bz_shared_tile *t, bz_kir_ref number, enum bz_direction direction,
		   int lanes, bz_kir_ref at[BZ_DIRECTIONS])
{
	struct bz_kir *k = t->factor.nest->kir;
	const struct bz_expr *counts[] = { bz_expr_int(k->exprs, t->sizes[direction] / lanes),
					   NULL };
	bz_kir_ref point[BZ_DIRECTIONS];

	bz_unflatten(k, number, BRAZE_UINT32, counts, BZ_DIRECTIONS, point);
	at[direction] = bz_kir_with(k, BZ_OP_MUL, point[0], lanes);
	at[!direction] = point[1];
}

static int vector_count(const struct bz_shared_tile *t, int lanes)
{
	return t->sizes[BZ_ACROSS] * t->sizes[BZ_ALONG_K] / lanes;
}

/* Opens a loop in which the block's threads share out so many vectors. */
static bz_kir_ref share_out(struct bz_kir *k, int count)
{
	return bz_kir_loop(k, bz_cuda_digit(k, 1, 0), bz_kir_index(k, count), k->threads);
}

/* Moves @at from the tile to the factor, and returns whether it is inside that. */
static bz_kir_ref enter_factor(const struct bz_shared_tile *t, const bz_kir_ref *corner,
			       bz_kir_ref *at)
{
	struct bz_kir *k = t->factor.nest->kir;
	bz_kir_ref inside = NULL;

	for (int d = 0; d < BZ_DIRECTIONS; d++) {
		at[d] = bz_kir_binary(k, BZ_OP_ADD, corner[d], at[d]);
		inside =
			bz_kir_and(k, bz_kir_binary(k, BZ_OP_LT, at[d], t->factor.ends[d]), inside);
	}
	return inside;
}

/* Whether @condition, which may be NULL, is the same all along @axis. */
static bool is_uniform(const struct bz_formula *condition, const struct bz_axis *axis)
{
	return !condition || !(condition->axes & bz_axis_bit(axis));
}

static bool reads_no_memory(const struct bz_formula *condition)
{
	for (; condition; condition = condition->operands[BZ_GUARD])
		if (condition->kind != BZ_FORMULA_CONDITION || condition->operands[BZ_SHIFT])
			return false;
	return true;
}

/* Returns the value of @condition, or NULL for none. It may be anything but where @inside holds. */
static bz_kir_ref evaluate(struct bz_nest *nest, const struct bz_formula *condition,
			   bz_kir_ref inside)
{
	struct bz_kir *k = nest->kir;
	struct bz_scope outside;
	bz_kir_ref holds;

	if (reads_no_memory(condition))
		return condition ? bz_nest_value(nest, condition) : NULL;
	holds = bz_kir_variable(k, bz_cuda_number(k, BRAZE_BOOL, 1, false));
	outside = bz_nest_bind(nest, NULL, NULL);
	bz_kir_if(k, inside);
	bz_kir_set(k, holds, bz_nest_value(nest, condition));
	bz_kir_end(k);
	nest->scope = outside;
	return bz_kir_get(k, holds);
}

static bool is_zero(const struct bz_formula *f)
{
	return f->kind == BZ_FORMULA_LITERAL && !f->literal.natural;
}

/* Whether each @chunk of elements along @axis is one aligned run of memory, or else zeros. */
static bool can_copy(const struct bz_formula *f, const struct bz_axis *axis, int chunk)
{
	struct bz_linear linear;

	if (f->kind == BZ_FORMULA_APPLY && f->op == BZ_OP_SELECT)
		return is_uniform(f->operands[0], axis) && can_copy(f->operands[1], axis, chunk) &&
		       (is_zero(f->operands[2]) || can_copy(f->operands[2], axis, chunk));
	if (f->kind != BZ_FORMULA_LOAD || f->operands[BZ_SHIFT] ||
	    !is_uniform(f->operands[BZ_GUARD], axis) ||
	    !bz_expr_is(bz_index_stride(f->index, axis), 1))
		return false;
	bz_index_linear(f->index, &linear);
	for (size_t i = 0; i < linear.count; i++)
		if (linear.strides[i].axis != axis &&
		    bz_cuda_even_part(linear.strides[i].step, chunk) < chunk)
			return false;
	return bz_cuda_even_part(linear.base, chunk) == chunk;
}

static void copy_chunk(struct bz_nest *nest, const struct bz_formula *f, bz_kir_ref target,
		       bz_kir_ref inside)
{
	const struct bz_formula *test = f->operands[f->kind == BZ_FORMULA_LOAD ? BZ_GUARD : 0];
	bz_kir_ref holds = evaluate(nest, test, inside);
	struct bz_kir *k = nest->kir;

	if (f->kind == BZ_FORMULA_LOAD) {
		bz_kir_add(k, (struct bz_kir_value){
				      BZ_KIR_COPY_ASYNC,
				      { f->dtype, 1 },
				      .number = bz_kir_buffer(k, f->memory, false),
				      .operands = { target, bz_nest_place(nest, 0, f->index).offset,
						    bz_kir_and(k, inside, holds) } });
	} else if (is_zero(f->operands[2])) {
		copy_chunk(nest, f->operands[1], target, bz_kir_and(k, inside, holds));
	} else {
		for (int arm = 1; arm <= 2; arm++) {
			struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);

			if (arm == 1)
				bz_kir_if(k, holds);
			else
				bz_kir_else(k);
			copy_chunk(nest, f->operands[arm], target, inside);
			nest->scope = outside;
		}
		bz_kir_end(k);
	}
}

/* A thread's chunks are spelt out, so that what they need of their rows is worked out only once. */
static void copy_tile(const struct bz_shared_tile *t, const struct bz_formula *f, bz_kir_ref stage,
		      const bz_kir_ref *corner)
{
	struct bz_nest *nest = t->factor.nest;
	int chunk = chunk_elements(t);
	struct bz_kir *k = nest->kir;

	bz_assert(vector_count(t, chunk) % k->threads == 0);
	for (int first = 0; first < vector_count(t, chunk); first += k->threads) {
		bz_kir_ref at[BZ_DIRECTIONS], target, inside;
		struct bz_scope outside;

		locate(t, bz_kir_offset(k, bz_cuda_digit(k, 1, 0), first), t->inner, chunk, at);
		target = bz_kir_with(k, BZ_OP_MUL, offset_of(t, stage, at), element_bytes(t));
		inside = enter_factor(t, corner, at);
		outside = bz_factor_bind(&t->factor, at, t->inner, 1);
		copy_chunk(nest, f, target, inside);
		nest->scope = outside;
	}
}

static void compute_tile(const struct bz_shared_tile *t, const struct bz_formula *f,
			 bz_kir_ref stage, const bz_kir_ref *corner)
{
	enum bz_direction grain = bz_factor_grain(&t->factor);
	struct bz_nest *nest = t->factor.nest;
	struct bz_kir *k = nest->kir;
	/* All threads should have a share, and a tile may be as narrow as one instruction. */
	int lanes = BZ_MIN(bz_factor_lanes(&t->factor, grain), BZ_MMA_M);
	struct bz_place place = { BZ_KIR_SCRATCH, lanes,
				  .stride = bz_kir_index(k, grain == t->inner ? 1 : t->pitch) };
	bz_kir_ref at[BZ_DIRECTIONS], elements, x;
	struct bz_scope outside;

	locate(t, share_out(k, vector_count(t, lanes)), grain, lanes, at);
	place.offset = offset_of(t, stage, at);
	elements = bz_kir_variable(k, bz_cuda_number(k, t->dtype, lanes, 0));
	bz_kir_if(k, enter_factor(t, corner, at));
	outside = bz_factor_bind(&t->factor, at, grain, lanes);
	x = f ? bz_nest_value(nest, f) :
		bz_factor_elements(nest, t->factor.side, at[BZ_ALONG_K]).values;
	bz_kir_set(k, elements, f ? x : bz_lower_cast(k, nest->target, x, t->dtype));
	nest->scope = outside;
	bz_kir_end(k);
	bz_lower_store(k, place, bz_kir_get(k, elements));
	bz_kir_end(k);
}

void bz_shared_tile_fill(const struct bz_shared_tile *t, bz_kir_ref stage, bz_kir_ref across,
			 bz_kir_ref depth)
{
	const struct bz_formula *f = bz_factor_formula(t->factor.nest->body, t->factor.side);
	const bz_kir_ref corner[] = { across, depth };
	int chunk = chunk_elements(t);

	if (f && bz_factor_lanes(&t->factor, t->inner) == chunk &&
	    can_copy(f, t->factor.axes[t->inner].axes[0], chunk))
		copy_tile(t, f, stage, corner);
	else
		compute_tile(t, f, stage, corner);
}

/*
 * Each eight lanes give the rows of one quarter of the fragments. A's second register has its lower
 * rows, whereas B's has the second half of K.
 */
bz_kir_ref bz_shared_tile_fragments(const struct bz_shared_tile *t, bz_kir_ref stage,
				    bz_kir_ref across, int depth)
{
	struct bz_kir *k = t->factor.nest->kir;
	bz_kir_ref odd = bz_cuda_digit(k, MATRIX_ROWS, 2),
		   high = bz_cuda_digit(k, 2 * MATRIX_ROWS, 2);
	bool is_a = t->factor.side == BZ_ROWS;
	bz_kir_ref at[] = { bz_kir_with(k, BZ_OP_MUL, is_a ? odd : high, MATRIX_ROWS),
			    bz_kir_with(k, BZ_OP_MUL, is_a ? high : odd, chunk_elements(t)) };
	bz_kir_ref offset;

	at[!t->inner] =
		bz_kir_binary(k, BZ_OP_ADD, at[!t->inner], bz_cuda_digit(k, 1, MATRIX_ROWS));
	at[BZ_ACROSS] = bz_kir_binary(k, BZ_OP_ADD, at[BZ_ACROSS], across);
	offset = bz_kir_offset(k, offset_of(t, stage, at),
			       t->inner == BZ_ALONG_K ? depth : (int64_t)depth * t->pitch);
	return bz_kir_add(
		k, (struct bz_kir_value){
			   BZ_KIR_LOAD_MATRIX,
			   { BRAZE_UINT32, 4 },
			   .number = t->inner != BZ_ALONG_K,
			   .operands = { bz_kir_with(k, BZ_OP_MUL, offset, element_bytes(t)) } });
}

void bz_shared_tile_scan(const struct bz_shared_tile *t, bz_kir_ref stage,
			 void (*take)(bz_kir_ref words, void *context), void *context)
{
	struct bz_kir_type words = { BRAZE_UINT32, BZ_CUDA_ALIGN / sizeof(uint32_t) };
	struct bz_kir *k = t->factor.nest->kir;
	int chunk = chunk_elements(t);
	bz_kir_ref at[BZ_DIRECTIONS], number;

	locate(t, share_out(k, vector_count(t, chunk)), t->inner, chunk, at);
	number = bz_kir_with(k, BZ_OP_DIV, bz_kir_convert(k, offset_of(t, stage, at), BRAZE_UINT32),
			     chunk);
	take(bz_kir_load(
		     k, BZ_KIR_SCRATCH, words,
		     bz_kir_with(k, BZ_OP_MUL, bz_kir_convert(k, number, BRAZE_INT64), words.lanes),
		     NULL),
	     context);
	bz_kir_end(k);
}

static void take_step(struct bz_kir *k, const struct bz_pipeline *pipeline, bz_kir_ref step,
		      bz_kir_ref exists, bool fills)
{
	bz_kir_ref stage =
		bz_kir_with(k, BZ_OP_REM, bz_kir_convert(k, step, BRAZE_UINT32), pipeline->stages);

	bz_kir_if(k, exists);
	(fills ? pipeline->fill : pipeline->use)(pipeline->context, step,
						 bz_kir_convert(k, stage, BRAZE_INT64));
	bz_kir_end(k);
}

/*
 * Every turn commits a group, even an empty one, so one count serves all waits. The barrier after a
 * wait also shows that all warps are done with the stage that is filled next.
 */
void bz_run_pipeline_steps(struct bz_kir *k, const struct bz_pipeline *pipeline, bz_kir_ref steps)
{
	int lead = pipeline->stages - 1;
	bz_kir_ref zero = bz_kir_index(k, 0);
	bz_kir_ref ahead = bz_kir_loop(k, zero, bz_kir_offset(k, steps, lead), 1);
	bz_kir_ref step = bz_kir_offset(k, ahead, -lead);

	bz_await_copies(k, lead - 1);
	take_step(k, pipeline, ahead, bz_kir_binary(k, BZ_OP_LT, ahead, steps), true);
	bz_commit_copies(k);
	take_step(k, pipeline, step, bz_kir_binary(k, BZ_OP_LE, zero, step), false);
	bz_kir_end(k);
	bz_await_copies(k, 0);
}

static bz_kir_ref result_offset(const struct bz_result_tile *t, bz_kir_ref row, bz_kir_ref column)
{
	struct bz_kir *k = t->a->nest->kir;

	return bz_kir_advance(k, column, row, bz_kir_index(k, t->columns + RESULT_LANES));
}

void bz_result_tile_put(const struct bz_result_tile *t, bz_kir_ref row, bz_kir_ref column,
			bz_kir_ref sums)
{
	struct bz_kir *k = t->a->nest->kir;

	row = bz_kir_binary(k, BZ_OP_ADD, row, bz_mma_row(k));
	column = bz_kir_binary(k, BZ_OP_ADD, column, bz_mma_column(k));
	for (int half = 0; half < 2; half++)
		bz_kir_store(k, BZ_KIR_SCRATCH,
			     result_offset(t, bz_kir_offset(k, row, half * BZ_MMA_M / 2), column),
			     NULL, bz_mma_pair(k, sums, half));
}

void bz_result_tile_store(const struct bz_result_tile *t)
{
	const struct bz_body *body = t->a->nest->body;
	struct bz_kir_type type = { body->matmul->dtype, RESULT_LANES };
	struct bz_kir *k = t->a->nest->kir;
	const struct bz_expr *counts[] = { bz_expr_int(k->exprs, t->columns / RESULT_LANES), NULL };
	size_t bytes = (size_t)t->rows * (t->columns + RESULT_LANES) * bz_dtypes[type.dtype].size;
	bz_kir_ref at[2], offset, row, column;

	k->scratch_bytes = bz_expr_max(k->scratch_bytes, bz_expr_int(k->exprs, (int64_t)bytes));
	bz_kir_barrier(k);
	bz_unflatten(k, share_out(k, t->rows * t->columns / RESULT_LANES), BRAZE_UINT32, counts, 2,
		     at);
	column = bz_kir_with(k, BZ_OP_MUL, at[0], RESULT_LANES);
	offset = result_offset(t, at[1], column);
	row = bz_kir_binary(k, BZ_OP_ADD, t->first_row, at[1]);
	column = bz_kir_binary(k, BZ_OP_ADD, t->first_column, column);
	bz_kir_if(k, bz_kir_and(k, bz_kir_binary(k, BZ_OP_LT, row, t->a->ends[BZ_ACROSS]),
				bz_kir_binary(k, BZ_OP_LT, column,
					      bz_kir_size(k, body->group->columns->extent))));
	bz_store_sums(t->a, row, column, bz_kir_load(k, BZ_KIR_SCRATCH, type, offset, NULL));
	bz_kir_end(k);
	bz_kir_end(k);
}
