// SPDX-License-Identifier: MIT
/*
 * Winograd's F(2 × 2, 3 × 3), as in Lavin and Gray, "Fast Algorithms for Convolutional Neural
 * Networks" (2016). A tile of 2 × 2 results takes 16 multiplications instead of 36, as 16 matmuls
 * of sums of inputs by sums of weights, one for each point of a 4 × 4 patch.
 *
 * A task takes a block of tiles through all three steps for one panel of output channels, so the
 * transformed tensors never leave the cache. A thread transforms the input once for each block.
 *
 * Each result still depends on its own window alone, and the only factors are 1 and 1/2, so the
 * error stays that of a plain sum. Larger tiles have neither property. But the transforms can
 * overflow, or subtract infinities, so a result that is not finite is computed again as a plain
 * sum.
 *
 * Without VNNI, an int8 convolution is multiplied as int16s anyway, and those hold its transforms
 * exactly. Its weights stay bytes in memory, so each task transforms its own panel, with the
 * factors doubled. The sums are then four times too large, and are shifted back.
 */
#include "compiler/codegen/cpu/schedule.h"

#include <math.h>

#include "compiler/codegen/cpu/matmul_panels.h"
#include "compiler/codegen/cpu/matmul_words.h"

#define TAPS 3
#define SIDE 2
#define PATCH (SIDE + TAPS - 1)
#define POINTS ((int64_t)PATCH * PATCH)

/* With fewer, making the sums, or reading the larger weights, costs what the matmuls save. */
#define FEWEST_CHANNELS 32
#define FEWEST_TILES 32

/* With more, four times a sum of products of bytes could pass int32. */
#define MOST_INT8_CHANNELS (INT32_MAX / (4 * TAPS * TAPS * UINT8_MAX * -INT8_MIN))

/* A block has about this many tiles, which share each pass over the weights. */
#define BLOCK_TILES 56

enum {
	DOWN,
	ACROSS,
	DIRECTIONS
};

struct winograd {
	struct bz_matmul m;
	struct bz_kir *k;
	const struct bz_axis *axes[DIRECTIONS];
	struct bz_numbering images;
	const struct bz_expr *tiles[DIRECTIONS];
	int64_t channels, most_tiles;
	int step_channels; /* One step of the matmuls takes this many channels. */

	/* These are in scratch memory, by point, then by tile, then by channel. */
	bz_kir_ref inputs, products;
	int64_t input_pitch, product_pitch;
	bz_kir_ref results; /* This is where one tile's, or the current pixel's, channels are. */
};

struct patch {
	bz_kir_ref at[PATCH][PATCH];
};

typedef void line_fn(struct bz_kir *k, const bz_kir_ref *x, bz_kir_ref *y);

static void spread_inputs(struct bz_kir *k, const bz_kir_ref *x, bz_kir_ref *y)
{
	y[0] = bz_kir_binary(k, BZ_OP_SUB, x[0], x[2]);
	y[1] = bz_kir_binary(k, BZ_OP_ADD, x[1], x[2]);
	y[2] = bz_kir_binary(k, BZ_OP_SUB, x[2], x[1]);
	y[3] = bz_kir_binary(k, BZ_OP_SUB, x[1], x[3]);
}

static void spread_weights(struct bz_kir *k, const bz_kir_ref *x, bz_kir_ref *y)
{
	bz_kir_ref ends = bz_kir_binary(k, BZ_OP_ADD, x[0], x[2]);

	y[0] = x[0];
	y[1] = bz_kir_with(k, BZ_OP_MUL, bz_kir_binary(k, BZ_OP_ADD, ends, x[1]), 0.5);
	y[2] = bz_kir_with(k, BZ_OP_MUL, bz_kir_binary(k, BZ_OP_SUB, ends, x[1]), 0.5);
	y[3] = x[2];
}

static void spread_doubled_weights(struct bz_kir *k, const bz_kir_ref *x, bz_kir_ref *y)
{
	bz_kir_ref ends = bz_kir_binary(k, BZ_OP_ADD, x[0], x[2]);

	y[0] = bz_kir_binary(k, BZ_OP_ADD, x[0], x[0]);
	y[1] = bz_kir_binary(k, BZ_OP_ADD, ends, x[1]);
	y[2] = bz_kir_binary(k, BZ_OP_SUB, ends, x[1]);
	y[3] = bz_kir_binary(k, BZ_OP_ADD, x[2], x[2]);
}

static void collect(struct bz_kir *k, const bz_kir_ref *x, bz_kir_ref *y)
{
	y[0] = bz_kir_binary(k, BZ_OP_ADD, bz_kir_binary(k, BZ_OP_ADD, x[0], x[1]), x[2]);
	y[1] = bz_kir_binary(k, BZ_OP_SUB, bz_kir_binary(k, BZ_OP_SUB, x[1], x[2]), x[3]);
}

/* Applies @line to the rows of @x, and then to the columns. */
static struct patch transform(struct bz_kir *k, line_fn *line, struct patch x)
{
	for (int direction = 0; direction < DIRECTIONS; direction++) {
		struct patch transposed = { 0 };

		for (int i = 0; i < PATCH && x.at[i][0]; i++) {
			bz_kir_ref y[PATCH] = { 0 };

			line(k, x.at[i], y);
			for (int j = 0; j < PATCH; j++)
				transposed.at[j][i] = y[j];
		}
		x = transposed;
	}
	return x;
}

/* Loads a square of vectors that lie in scratch memory in row-major order, @pitch apart. */
static struct patch load_square(const struct winograd *w, int side, bz_kir_ref offset,
				int64_t pitch)
{
	struct patch x = { 0 };

	for (int i = 0; i < side * side; i++)
		x.at[i / side][i % side] =
			bz_kir_load(w->k, BZ_KIR_SCRATCH, w->m.vector,
				    bz_kir_offset(w->k, offset, i * pitch), NULL);
	return x;
}

static void store_square(const struct winograd *w, int64_t buffer, bz_kir_ref offset, int64_t pitch,
			 struct patch x)
{
	int side = x.at[PATCH - 1][0] ? PATCH : SIDE;

	for (int i = 0; i < side * side; i++) {
		bz_kir_ref value = x.at[i / side][i % side];

		/* Transformed bytes are int16s, but offsets count the int32s that results are. */
		if (w->m.is_int8 && side == PATCH)
			value = bz_kir_reinterpret(w->k, value, BRAZE_INT32);
		bz_kir_store(w->k, buffer, bz_kir_offset(w->k, offset, i * pitch), NULL, value);
	}
}

static const struct bz_axis *row_axis_with(const struct bz_matmul *m, const struct bz_expr *stride)
{
	for (size_t i = 0; i < m->rows.count; i++)
		if (bz_index_stride(m->a->index, m->rows.axes[i]) == stride)
			return m->rows.axes[i];
	return NULL;
}

/*
 * Finds the two axes along which a window moves by one tap. K runs over the taps and then over
 * dense channels, and a line of taps may have been merged with those.
 */
static bool find_windows(struct winograd *w)
{
	const struct bz_matmul *m = &w->m;
	const struct bz_axis *const *k = m->k_axes.axes;
	const struct bz_formula *a = m->a;
	bool merged = m->k_axes.count == 2;

	if (a->kind != BZ_FORMULA_LOAD || a->operands[BZ_SHIFT] || a->operands[BZ_GUARD] ||
	    (!merged && m->k_axes.count != 3) || !bz_expr_constant(k[0]->extent, &w->channels) ||
	    !bz_expr_is(bz_index_stride(a->index, k[0]), 1) || !bz_expr_is(k[1]->extent, TAPS) ||
	    (merged ? w->channels % TAPS : !bz_expr_is(k[2]->extent, TAPS)))
		return false;
	w->channels /= merged ? TAPS : 1;
	w->axes[DOWN] = row_axis_with(m, bz_index_stride(a->index, k[m->k_axes.count - 1]));
	w->axes[ACROSS] = row_axis_with(m, merged ? bz_expr_int(w->k->exprs, w->channels) :
						    bz_index_stride(a->index, k[1]));
	return w->axes[DOWN] && w->axes[ACROSS] && w->axes[DOWN] != w->axes[ACROSS];
}

/* With an instruction for bytes, a plain convolution is as fast. */
static bool suits_type(const struct winograd *w)
{
	const struct bz_target *target = w->m.nest.target;

	if (!w->m.is_int8)
		return w->m.vector.dtype == BRAZE_FLOAT32;
	return target->dots[BZ_DOT_S16] && !bz_target_dots_bytes(target) &&
	       w->channels % BZ_INT8_PER_STEP == 0 && w->channels <= MOST_INT8_CHANNELS;
}

/* Returns whether the group is such a convolution, and gains by this. */
static bool init(struct winograd *w, const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_loop *outer = &body->group->space.outer;
	struct bz_matmul *m = &w->m;
	bz_axes images;

	bz_matmul_init(m, body, target, NULL);
	w->k = m->k;
	w->step_channels = m->is_int8 ? 2 : 1;
	images = bz_loop_axes(outer) & ~bz_axis_bit(m->columns);
	if (m->b->axes & images || !find_windows(w) || !suits_type(w) ||
	    !bz_matmul_has_fixed_weights(m) || w->channels < FEWEST_CHANNELS ||
	    bz_expr_estimate(m->columns->extent) < FEWEST_CHANNELS)
		return false;
	for (int i = 0; i < DIRECTIONS; i++) {
		w->tiles[i] = bz_expr_ceil_div(w->axes[i]->extent, bz_expr_int(w->k->exprs, SIDE));
		images &= ~bz_axis_bit(w->axes[i]);
	}
	w->images = bz_number_axes(outer, images);
	return bz_expr_range(bz_expr_mul(w->tiles[DOWN], w->tiles[ACROSS])).high >= FEWEST_TILES;
}

static bz_kir_ref reserve(const struct winograd *w, int64_t elements)
{
	return bz_kir_size(
		w->k, bz_kir_reserve(w->k, w->m.vector.dtype, bz_expr_int(w->k->exprs, elements)));
}

/* A task packs a panel as for a plain convolution, and makes of it one panel for each point. */
static void schedule_prepacking(struct bz_schedule *schedule, struct winograd *w)
{
	struct bz_matmul *m = &w->m;
	int64_t pitch = w->channels * m->tile_columns;
	bz_kir_ref plain = reserve(w, pitch * TAPS * TAPS), panel, at;
	struct bz_grid grid = { 0 };
	struct bz_kir *k = w->k;

	bz_grid_add(&grid, m->panel_count);
	bz_grid_begin(k, m->nest.target, &grid, m->panel_elements);
	bz_matmul_enter_panel(m, grid.point[0], BZ_KIR_SCRATCH, plain);
	bz_matmul_pack(m);
	panel = bz_kir_advance(k, bz_kir_index(k, 0), grid.point[0],
			       bz_kir_index(k, POINTS * pitch));
	at = bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, pitch), m->vector.lanes);
	store_square(
		w, bz_kir_prepacked(k, 0, true), bz_kir_binary(k, BZ_OP_ADD, panel, at), pitch,
		transform(k, spread_weights,
			  load_square(w, TAPS, bz_kir_binary(k, BZ_OP_ADD, plain, at), pitch)));
	bz_kir_end(k);
	bz_grid_end(k, &grid);
	schedule->preparations->kernel = k;
	schedule->preparations->bytes =
		bz_expr_scale(m->panel_count, POINTS * pitch * (int64_t)sizeof(float));
}

/* Makes one panel for each point in scratch memory, of the prepacked int8 panel @number. */
static void transform_bytes(struct winograd *w, bz_kir_ref number)
{
	struct bz_matmul *m = &w->m;
	struct bz_kir *k = w->k;
	int64_t tap = w->channels / BZ_INT8_PER_STEP * m->tile_columns;
	bz_kir_ref zero = bz_kir_index(k, 0), panels = reserve(w, POINTS * 2 * tap);
	bz_kir_ref step = bz_kir_loop(k, zero, bz_kir_index(k, tap), m->tile_columns);
	bz_kir_ref column = bz_kir_loop(k, zero, bz_kir_index(k, m->tile_columns), m->vector.lanes);
	bz_kir_ref at = bz_kir_binary(k, BZ_OP_ADD, step, column);
	bz_kir_ref from = bz_kir_advance(k, at, number, bz_kir_index(k, tap * TAPS * TAPS));
	bz_kir_ref to = bz_kir_binary(k, BZ_OP_ADD, bz_kir_binary(k, BZ_OP_ADD, panels, step), at);

	for (int pair = 0; pair < 2; pair++) {
		struct patch x = { 0 };

		for (int i = 0; i < TAPS * TAPS; i++)
			x.at[i / TAPS][i % TAPS] = bz_widen_pair(
				k,
				bz_kir_load(k, bz_kir_prepacked(k, 0, false), m->vector,
					    bz_kir_offset(k, from, i * tap), NULL),
				pair);
		store_square(w, BZ_KIR_SCRATCH,
			     bz_kir_offset(k, to, (int64_t)pair * m->tile_columns), 2 * tap,
			     transform(k, spread_doubled_weights, x));
	}
	bz_kir_end(k);
	bz_kir_end(k);
	bz_matmul_enter_panel(m, number, BZ_KIR_SCRATCH, panels);
}

/* Binds the image of tile @number, and stores where its first result is in @corner. */
static struct bz_scope bind_image(struct winograd *w, bz_kir_ref number, bz_kir_ref *corner)
{
	struct bz_kir *k = w->k;

	for (int i = DIRECTIONS; i-- > 0;) {
		bz_kir_ref count =
			bz_kir_size(k, bz_expr_max(w->tiles[i], bz_expr_int(k->exprs, 1)));

		corner[i] =
			bz_kir_with(k, BZ_OP_MUL, bz_kir_binary(k, BZ_OP_REM, number, count), SIDE);
		number = bz_kir_binary(k, BZ_OP_DIV, number, count);
	}
	return bz_nest_bind_number(&w->m.nest, &w->images, number);
}

/*
 * Where a side is odd, a patch reaches one line past the image. That line only affects results that
 * are dropped, so the one before stands in for it.
 */
static void transform_patch(struct winograd *w, bz_kir_ref number, bz_kir_ref offset)
{
	bz_kir_ref corner[DIRECTIONS], lines[DIRECTIONS][PATCH], step;
	struct bz_scope outside = bind_image(w, number, corner);
	struct bz_matmul *m = &w->m;
	struct bz_kir *k = w->k;
	bz_kir_ref zero = bz_kir_index(k, 0);
	struct bz_kir_type type = { m->a->dtype, m->vector.lanes * w->step_channels };
	enum braze_dtype wide = m->is_int8 ? BRAZE_INT16 : type.dtype;
	struct bz_place image;
	struct patch x;

	bz_nest_bind_number(&m->nest, &m->k_axes, zero);
	for (int i = 0; i < DIRECTIONS; i++) {
		bz_kir_ref stride = bz_kir_size(k, bz_index_stride(m->a->index, w->axes[i]));
		bz_kir_ref last = bz_kir_size(k, bz_expr_offset(w->axes[i]->extent, TAPS - 2));

		bz_nest_bind(&m->nest, w->axes[i], zero);
		for (int j = 0; j < PATCH; j++)
			lines[i][j] =
				bz_kir_binary(k, BZ_OP_MUL, stride,
					      bz_kir_min(k, bz_kir_offset(k, corner[i], j), last));
	}
	image = bz_nest_place(&m->nest, bz_kir_buffer(k, m->a->memory, false), m->a->index);

	/* The last vector moves back, so that it is whole. */
	step = bz_kir_loop(k, zero, bz_kir_size(k, m->steps), m->vector.lanes);
	if (w->channels % type.lanes)
		step = bz_kir_min(k, step,
				  bz_kir_size(k, bz_expr_offset(m->steps, -m->vector.lanes)));
	for (int i = 0; i < PATCH; i++) {
		bz_kir_ref row = bz_kir_binary(k, BZ_OP_ADD, image.offset, lines[DOWN][i]);

		row = bz_kir_advance(k, row, step, bz_kir_index(k, w->step_channels));
		for (int j = 0; j < PATCH; j++) {
			bz_kir_ref at = bz_kir_binary(k, BZ_OP_ADD, row, lines[ACROSS][j]);

			x.at[i][j] = bz_kir_convert(k, bz_kir_load(k, image.buffer, type, at, NULL),
						    wide);
		}
	}
	store_square(w, BZ_KIR_SCRATCH, bz_kir_binary(k, BZ_OP_ADD, offset, step), w->input_pitch,
		     transform(k, spread_inputs, x));
	bz_kir_end(k);
	m->nest.scope = outside;
}

/* The matmuls take @rows rows, so the last of the @count tiles repeats to fill them. */
static void transform_inputs(struct winograd *w, bz_kir_ref first, bz_kir_ref count,
			     bz_kir_ref rows)
{
	struct bz_kir *k = w->k;
	bz_kir_ref row = bz_kir_loop(k, bz_kir_index(k, 0), rows, 1);

	transform_patch(
		w,
		bz_kir_binary(k, BZ_OP_ADD, first, bz_kir_min(k, row, bz_kir_offset(k, count, -1))),
		bz_kir_advance(k, w->inputs, row, bz_kir_size(k, w->m.steps)));
	bz_kir_end(k);
}

/* The current panel is that of the first point, and the others follow it. */
static void multiply(struct winograd *w, bz_kir_ref rows)
{
	struct bz_matmul *m = &w->m;
	struct bz_kir *k = w->k;
	bz_kir_ref zero = bz_kir_index(k, 0), points = bz_kir_index(k, POINTS);
	bz_kir_ref point = bz_kir_loop(k, zero, points, 1);

	m->panel = bz_kir_advance(k, m->panel, point, bz_kir_size(k, m->panel_elements));
	m->scratch_a = bz_kir_advance(k, w->inputs, point, bz_kir_index(k, w->input_pitch));
	m->result = bz_kir_advance(k, w->products, point, bz_kir_index(k, w->product_pitch));
	bz_matmul_multiply(m, zero, rows);
	bz_kir_end(k);
}

static bz_kir_ref plain_sum(struct winograd *w)
{
	struct bz_matmul *m = &w->m;
	struct bz_kir *k = w->k;
	bz_kir_ref sum = bz_kir_variable(k, bz_kir_literal(k, m->vector, (union bz_scalar){ 0 }));
	bz_kir_ref step =
		bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_index(k, w->channels * TAPS * TAPS), 1);
	bz_kir_ref a = bz_matmul_operand(m, m->a, step);
	bz_kir_ref b = bz_matmul_operand(m, m->b, step);

	bz_kir_set(k, sum, bz_kir_muladd(k, a, b, bz_kir_get(k, sum)));
	bz_kir_end(k);
	return bz_kir_get(k, sum);
}

static bz_kir_ref repair(struct winograd *w, bz_kir_ref x)
{
	struct bz_kir *k = w->k;
	bz_kir_ref finite = bz_kir_with(k, BZ_OP_LT, bz_kir_unary(k, BZ_OP_ABS, x), INFINITY);
	bz_kir_ref result = bz_kir_variable(k, x);

	bz_kir_if(k, bz_kir_any(k, bz_kir_unary(k, BZ_OP_NOT, finite)));
	bz_kir_set(k, result, bz_kir_select(k, finite, x, plain_sum(w)));
	bz_kir_end(k);
	return bz_kir_get(k, result);
}

static void finish_vector(struct bz_nest *nest, void *context)
{
	struct winograd *w = context;
	struct bz_kir *k = w->k;
	bz_kir_ref column = bz_kir_binary(k, BZ_OP_SUB, nest->counters[w->m.columns->number],
					  w->m.first_column);
	bz_kir_ref x = bz_kir_load(k, BZ_KIR_SCRATCH, w->m.vector,
				   bz_kir_binary(k, BZ_OP_ADD, w->results, column), NULL);

	x = w->m.is_int8 ? bz_kir_with(k, BZ_OP_SHR, x, 2) : repair(w, x);
	nest->scope.values[nest->body->matmul->id] = x;
	bz_nest_store_all(nest, NULL);
}

/* The epilogue is a loop over the tile's pixels, since unrolling it would take long to compile. */
static void finish_tile(struct winograd *w, bz_kir_ref number, bz_kir_ref products)
{
	struct bz_matmul *m = &w->m;
	struct bz_kir *k = w->k;
	bz_kir_ref results = reserve(w, (int64_t)m->tile_columns * SIDE * SIDE), corner[DIRECTIONS];
	bz_kir_ref zero = bz_kir_index(k, 0), width = bz_kir_index(k, m->tile_columns);
	bz_kir_ref column = bz_kir_loop(k, zero, width, m->vector.lanes), pixel = zero;
	struct patch x = load_square(w, PATCH, bz_kir_binary(k, BZ_OP_ADD, products, column),
				     w->product_pitch);
	struct bz_scope outside;

	store_square(w, BZ_KIR_SCRATCH, bz_kir_binary(k, BZ_OP_ADD, results, column),
		     m->tile_columns, transform(k, collect, x));
	bz_kir_end(k);

	outside = bind_image(w, number, corner);
	for (int i = 0; i < DIRECTIONS; i++) {
		bz_kir_ref end = bz_block_end(k, corner[i], SIDE, w->axes[i]->extent);
		bz_kir_ref position = bz_kir_loop(k, corner[i], end, 1);

		bz_nest_bind(&m->nest, w->axes[i], position);
		pixel = bz_kir_advance(k, bz_kir_binary(k, BZ_OP_SUB, position, corner[i]), pixel,
				       bz_kir_index(k, SIDE));
	}
	w->results = bz_kir_advance(k, results, pixel, width);
	bz_nest_hoist_stores(&m->nest);
	bz_nest_along(&m->nest, m->columns, m->first_column, m->end_column, finish_vector, w);
	for (int i = 0; i < DIRECTIONS; i++)
		bz_kir_end(k);
	m->nest.scope = outside;
}

static void reserve_block(struct winograd *w)
{
	/* Without a spare line each, the points would compete for the same sets of the cache. */
	const int64_t line = BZ_CACHE_LINE / sizeof(float);
	int64_t steps = w->channels / w->step_channels;

	w->most_tiles = (int64_t)bz_round_up(BLOCK_TILES, (size_t)w->m.tile_rows);
	w->input_pitch = (int64_t)bz_round_up((size_t)(w->most_tiles * steps), line) + line;
	w->product_pitch = w->most_tiles * w->m.tile_columns + line;
	w->inputs = reserve(w, POINTS * w->input_pitch);
	w->products = reserve(w, POINTS * w->product_pitch);
	bz_matmul_reshape(&w->m, w->most_tiles, steps);
	w->m.takes_pairs = w->m.is_int8;
	w->m.prefetches = !w->m.is_int8;
}

static bz_kir_ref in_whole_tiles(const struct winograd *w, bz_kir_ref rows)
{
	rows = bz_kir_with(w->k, BZ_OP_DIV, bz_kir_offset(w->k, rows, w->m.tile_rows - 1),
			   w->m.tile_rows);
	return bz_kir_with(w->k, BZ_OP_MUL, rows, w->m.tile_rows);
}

static void schedule_blocks(struct winograd *w)
{
	struct bz_kir *k = w->k;
	struct bz_matmul *m = &w->m;
	const struct bz_expr *tiles = bz_expr_mul(bz_numbering_extent(k->exprs, &w->images),
						  bz_expr_mul(w->tiles[DOWN], w->tiles[ACROSS]));
	const struct bz_expr *blocks = bz_expr_ceil_div(tiles, m->row_count);
	bz_kir_ref size, first, count, tile;
	struct bz_grid grid = { 0 };

	/* The blocks are of one size, so that a last one of few tiles does not read all weights. */
	size = bz_kir_size(k, bz_expr_max(blocks, bz_expr_int(k->exprs, 1)));
	size = bz_kir_binary(
		k, BZ_OP_DIV,
		bz_kir_binary(k, BZ_OP_ADD, bz_kir_size(k, bz_expr_offset(tiles, -1)), size), size);
	size = in_whole_tiles(w, size);

	bz_grid_add(&grid, blocks);
	bz_grid_add(&grid, m->panel_count);
	bz_grid_begin(k, m->nest.target, &grid,
		      bz_expr_scale(m->panel_elements, POINTS * w->most_tiles));
	first = bz_kir_binary(k, BZ_OP_MUL, grid.point[0], size);
	count = bz_kir_min(k, bz_kir_binary(k, BZ_OP_SUB, bz_kir_size(k, tiles), first), size);
	bz_unless_in_scratch(k, grid.point[0]);
	transform_inputs(w, first, count, in_whole_tiles(w, count));
	bz_kir_end(k);

	if (m->is_int8)
		transform_bytes(w, grid.point[1]);
	else
		bz_matmul_enter_panel(
			m, grid.point[1], bz_kir_prepacked(k, 0, false),
			bz_kir_binary(k, BZ_OP_MUL, grid.point[1],
				      bz_kir_size(k, bz_expr_scale(m->panel_elements, POINTS))));
	multiply(w, in_whole_tiles(w, count));
	tile = bz_kir_loop(k, bz_kir_index(k, 0), count, 1);
	finish_tile(w, bz_kir_binary(k, BZ_OP_ADD, first, tile),
		    bz_kir_advance(k, w->products, tile, bz_kir_index(k, m->tile_columns)));
	bz_kir_end(k);
	bz_grid_end(k, &grid);
}

struct bz_schedule bz_schedule_winograd(const struct bz_body *body, const struct bz_target *target)
{
	struct winograd *w = bz_new(body->group->space.exprs->arena, struct winograd);
	struct bz_schedule schedule = { 0 };

	if (!init(w, body, target))
		return schedule;
	if (w->m.is_int8)
		schedule.preparations[0] = bz_matmul_preparation(w->m);
	else
		schedule_prepacking(&schedule, w);
	init(w, body, target);
	reserve_block(w);
	schedule_blocks(w);
	schedule.kernel = w->k;
	body->group->by_winograd = true;
	return schedule;
}
