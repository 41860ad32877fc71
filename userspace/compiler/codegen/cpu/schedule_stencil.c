// SPDX-License-Identifier: MIT
/*
 * A stencil is a short reduction over a window, with the vectors along the channels: a depthwise
 * convolution or a pool. A task takes several neighbouring pixels of a line through the taps
 * together. It loads each column of their windows once, for all the pixels that it falls to.
 */
#include "compiler/codegen/cpu/schedule.h"

#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/cpu/vectorise.h"
#include "compiler/codegen/nest/accumulator.h"

#define MOST_PIXELS 8
#define FEWEST_PIXELS 4
#define MOST_TAPS 256
#define WIDEST_WINDOW 11
#define LONGEST_STEP 8
#define MOST_CHANNELS 4096 /* A task takes them all. */

/* A costlier tap would take long to compile for each column. */
#define DEAREST_TAP 24

struct stencil {
	struct bz_nest nest;
	const struct bz_formula *sum, *window;
	const struct bz_axis *channels, *line, *across; /* The last has the taps along the line. */
	int64_t width, stride, dilation;

	/* By formula, these say what the sum needs, and what is the same all over a column. */
	bool *feeds_sum, *slides;

	int pixels;
	bz_kir_ref first; /* This is the current task's first pixel. */
	bz_kir_ref sums;  /* They are here in scratch memory. */
};

static const struct bz_formula *sole_reduction(const struct bz_body *body)
{
	const struct bz_loop *outer = &body->group->space.outer;
	const struct bz_formula *sum = NULL;

	bz_vec_each(store, &body->stores)
		if (store->loop != outer)
			return NULL;
	bz_vec_each(f, &body->formulas) {
		if ((*f)->loop && sum)
			return NULL;
		sum = (*f)->loop ? *f : sum;
	}
	if (!sum || sum->loop->parent != outer || sum->dtype == BRAZE_BOOL ||
	    !sum->loop->axes.count)
		return NULL;
	return bz_expr_range(bz_loop_trips(&body->group->space, sum->loop)).high <= MOST_TAPS ?
		       sum :
		       NULL;
}

/* Marks what the sum depends on, and returns the cost of a tap. */
static int survey_taps(struct stencil *s)
{
	const struct bz_body *body = s->nest.body;
	int cost = 0;

	s->feeds_sum = bz_body_marks(body);
	s->feeds_sum[s->sum->operands[0]->id] = true;
	for (size_t i = s->sum->id; i-- > 0;) {
		if (!s->feeds_sum[i])
			continue;
		bz_formula_mark_operands(body->formulas.items[i], s->feeds_sum);
		cost += bz_formula_cost(body->formulas.items[i]);
	}
	return cost;
}

static bool moves_with_column(const struct stencil *s, const struct bz_expr *index)
{
	return bz_expr_scale(bz_index_stride(index, s->line), s->dilation) ==
	       bz_expr_scale(bz_index_stride(index, s->across), s->stride);
}

/* Returns the load of the window, if there is one, and sets the steps of a pixel and of a tap. */
static const struct bz_formula *find_window(struct stencil *s)
{
	bz_vec_each(at, &s->nest.body->formulas) {
		const struct bz_formula *f = *at;

		if (!s->feeds_sum[f->id] || f->kind != BZ_FORMULA_LOAD ||
		    bz_expr_is(bz_index_stride(f->index, s->line), 0))
			continue;
		for (s->stride = 1; s->stride <= LONGEST_STEP; s->stride++)
			for (s->dilation = 1; s->dilation <= LONGEST_STEP; s->dilation++)
				if (moves_with_column(s, f->index))
					return f;
	}
	return NULL;
}

static void mark_what_slides(struct stencil *s)
{
	bz_axes moving = bz_axis_bit(s->line) | bz_axis_bit(s->across);

	s->slides = bz_body_marks(s->nest.body);
	bz_vec_each(at, &s->nest.body->formulas) {
		const struct bz_formula *f = *at;
		bool slides = !f->index || moves_with_column(s, f->index);

		for (int i = 0; i < BZ_FORMULA_OPERANDS; i++)
			slides &= !f->operands[i] || !(f->operands[i]->axes & moving) ||
				  s->slides[f->operands[i]->id];
		s->slides[f->id] = slides && f->axes & moving && s->feeds_sum[f->id];
	}
}

/* A fixed line gets blocks of nearly one length. */
static int pixels_for(const struct bz_axis *line)
{
	int64_t length;

	if (!bz_expr_constant(line->extent, &length) || length < 1)
		return MOST_PIXELS;
	return (int)((length - 1) / ((length - 1) / MOST_PIXELS + 1) + 1);
}

static bool init(struct stencil *s, const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_loop *outer = &body->group->space.outer;
	int *lanes;

	s->sum = sole_reduction(body);
	if (!s->sum || outer->axes.count < 2)
		return false;
	s->channels = outer->axes.items[outer->axes.count - 1];
	s->line = outer->axes.items[outer->axes.count - 2];
	s->across = s->sum->loop->axes.items[s->sum->loop->axes.count - 1];
	s->pixels = pixels_for(s->line);
	bz_nest_init(&s->nest, body, target);
	if (!bz_expr_constant(s->across->extent, &s->width) || s->width < 1 ||
	    s->width > WIDEST_WINDOW || s->pixels < FEWEST_PIXELS ||
	    bz_expr_range(s->channels->extent).high > MOST_CHANNELS || survey_taps(s) > DEAREST_TAP)
		return false;
	s->window = find_window(s);
	if (!s->window)
		return false;
	mark_what_slides(s);
	bz_vectorise(&s->nest);
	lanes = &s->nest.lanes[s->channels->number];
	*lanes = BZ_MIN(*lanes, target->vector_bytes / (int)bz_dtypes[s->sum->dtype].size);
	return *lanes > 1;
}

/* A task walks many pixels' channels side by side, which the hardware's prefetcher does not follow.
 */
static void prefetch_for_next_task(struct stencil *s, struct bz_value *memory, bool written,
				   const struct bz_expr *index)
{
	index = bz_expr_add(index, bz_expr_scale(bz_index_stride(index, s->line), s->pixels));
	bz_nest_prefetch(&s->nest, memory, written, index, 1);
}

/* Adds a @column of the current row of taps to each pixel's sum that has it in its window. */
static void take_column(struct stencil *s, int64_t column, const struct bz_scope *taps,
			const struct bz_accumulator *accumulators)
{
	struct bz_nest *nest = &s->nest;
	struct bz_kir *k = nest->kir;
	const bz_kir_ref *loaded = NULL;

	for (int pixel = 0; pixel < s->pixels; pixel++) {
		int64_t reach = column - pixel * s->stride, tap = reach / s->dilation;

		if (reach < 0 || reach % s->dilation || tap >= s->width)
			continue;
		nest->scope = taps[tap];
		nest->counters[s->across->number] = bz_kir_index(k, tap);
		bz_nest_bind(nest, s->line, bz_kir_offset(k, s->first, pixel));
		for (size_t i = 0; loaded && i < nest->body->formulas.count; i++)
			if (s->slides[i])
				nest->scope.values[i] = loaded[i];
		bz_nest_hoist(nest, s->feeds_sum);
		if (!loaded && !s->window->operands[BZ_SHIFT])
			prefetch_for_next_task(s, s->window->memory, false, s->window->index);
		loaded = nest->scope.values;
		bz_accumulate(nest, &accumulators[pixel]);
	}
}

static void take_row_of_taps(struct stencil *s, const struct bz_accumulator *accumulators)
{
	struct bz_scope taps[WIDEST_WINDOW];
	struct bz_nest *nest = &s->nest;

	for (int64_t tap = 0; tap < s->width; tap++) {
		struct bz_scope outside =
			bz_nest_bind(nest, s->across, bz_kir_index(nest->kir, tap));

		bz_nest_hoist(nest, s->feeds_sum);
		taps[tap] = nest->scope;
		nest->scope = outside;
	}
	for (int64_t column = 0;
	     column <= (s->pixels - 1) * s->stride + (s->width - 1) * s->dilation; column++)
		take_column(s, column, taps, accumulators);
}

static bz_kir_ref sum_offset(struct stencil *s, bz_kir_ref pixel)
{
	struct bz_kir *k = s->nest.kir;

	return bz_kir_advance(k, s->sums, pixel,
			      bz_kir_index(k, s->nest.lanes[s->channels->number]));
}

static void sum_taps(struct stencil *s)
{
	struct bz_nest *nest = &s->nest;
	struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);
	struct bz_accumulator accumulators[MOST_PIXELS];
	size_t loops = s->sum->loop->axes.count - 1;
	struct bz_kir *k = nest->kir;

	for (int i = 0; i < s->pixels; i++)
		accumulators[i] = bz_accumulator_new(nest, s->sum, 1);
	for (size_t i = 0; i < loops; i++) {
		const struct bz_axis *axis = s->sum->loop->axes.items[i];

		bz_nest_bind(nest, axis,
			     bz_kir_loop(k, bz_kir_index(k, 0), bz_kir_size(k, axis->extent), 1));
	}
	take_row_of_taps(s, accumulators);
	for (size_t i = 0; i < loops; i++)
		bz_kir_end(k);
	nest->scope = outside;
	for (int i = 0; i < s->pixels; i++)
		bz_kir_store(k, BZ_KIR_SCRATCH, sum_offset(s, bz_kir_index(k, i)), NULL,
			     bz_accumulated(nest, &accumulators[i]));
}

struct block {
	struct stencil *s;
	bz_kir_ref start, end; /* The task stores these pixels. */
	bool is_summed;	       /* If not, each pixel is reduced by itself. */
};

/* The epilogue is a loop over the pixels, so that it is compiled once. */
static void emit_vector(struct bz_nest *nest, void *context)
{
	const struct block *block = context;
	struct stencil *s = block->s;
	struct bz_kir_type type = { s->sum->dtype, nest->lanes[s->channels->number] };
	struct bz_kir *k = nest->kir;
	bz_kir_ref position;

	if (block->is_summed)
		sum_taps(s);
	bz_nest_hoist_stores(nest);
	position = bz_kir_loop(k, block->start, block->end, 1);
	bz_nest_bind(nest, s->line, position);
	if (block->is_summed)
		nest->scope.values[s->sum->id] = bz_kir_load(
			k, BZ_KIR_SCRATCH, type,
			sum_offset(s, bz_kir_binary(k, BZ_OP_SUB, position, s->first)), NULL);
	bz_nest_store_all(nest, NULL);
	bz_vec_each(store, &nest->body->stores)
		prefetch_for_next_task(s, store->memory, true, store->index);
	bz_kir_end(k);
}

static void walk_channels(struct block block)
{
	struct stencil *s = block.s;
	struct bz_kir *k = s->nest.kir;

	bz_nest_along(&s->nest, s->channels, bz_kir_index(k, 0),
		      bz_kir_size(k, s->channels->extent), emit_vector, &block);
}

/* The last block of a line moves back so that it is whole, unless the line is too short. */
static void emit_block(struct stencil *s, bz_kir_ref start)
{
	struct bz_kir *k = s->nest.kir;
	bz_kir_ref end = bz_block_end(k, start, s->pixels, s->line->extent);
	bool may_be_short = bz_expr_range(s->line->extent).low < s->pixels;

	s->first = bz_kir_offset(k, end, -s->pixels);
	if (may_be_short) {
		bz_kir_if(k, bz_kir_with(k, BZ_OP_LT, s->first, 0));
		walk_channels((struct block){ s, start, end, false });
		bz_kir_else(k);
	}
	walk_channels((struct block){ s, start, end, true });
	if (may_be_short)
		bz_kir_end(k);
}

struct bz_schedule bz_schedule_stencil(const struct bz_body *body, const struct bz_target *target)
{
	const struct bz_loop *outer = &body->group->space.outer;
	struct stencil s = { 0 };
	struct bz_grid grid = { 0 };
	const struct bz_expr *pixels;
	struct bz_kir *k;

	if (!init(&s, body, target))
		return (struct bz_schedule){ 0 };
	k = s.nest.kir;
	pixels = bz_expr_int(k->exprs, s.pixels);
	s.sums = bz_kir_size(
		k, bz_kir_reserve(k, s.sum->dtype,
				  bz_expr_scale(pixels, s.nest.lanes[s.channels->number])));
	for (size_t i = 0; outer->axes.items[i] != s.line; i++)
		bz_grid_add(&grid, outer->axes.items[i]->extent);
	bz_grid_add(&grid, bz_expr_ceil_div(s.line->extent, pixels));
	bz_grid_begin(
		k, target, &grid,
		bz_expr_mul(bz_work_per_point(&s.nest), bz_expr_mul(s.channels->extent, pixels)));
	for (int i = 0; i + 1 < grid.rank; i++)
		bz_nest_bind(&s.nest, outer->axes.items[i], grid.point[i]);
	emit_block(&s, bz_kir_with(k, BZ_OP_MUL, grid.point[grid.rank - 1], s.pixels));
	bz_grid_end(k, &grid);
	return (struct bz_schedule){ .kernel = k };
}
