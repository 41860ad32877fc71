// SPDX-License-Identifier: MIT
/*
 * Resize works on one axis at a time. Coordinates are float64, so that none falls on the wrong side
 * of a tie.
 */
#include "compiler/onnx/resize.h"

#include <float.h>
#include <math.h>

#include "compiler/compose/index.h"
#include "compiler/compose/sample.h"
#include "compiler/ir/control.h"
#include "compiler/onnx/list.h"

/* A scale is taken as the simplest fraction that rounds to it, up to this denominator. */
#define MAX_SIMPLE_DENOMINATOR 1024
#define EXACT_DENOMINATOR ((int64_t)1 << 32)
#define MAX_SCALE 1e6

/* Below a million elements, float32 multiplies exactly by a scale of so few significant bits. */
#define EXACT_SCALE_BITS 4

/* ONNX Runtime takes a float32 coordinate so near to a half for a tie. */
#define TIE_TOLERANCE 1e-6

enum transform {
	HALF_PIXEL,
	HALF_PIXEL_SYMMETRIC,
	PYTORCH_HALF_PIXEL,
	ALIGN_CORNERS,
	ASYMMETRIC,
	TF_HALF_PIXEL,
	TF_CROP,
};

enum rounding {
	HALF_DOWN,
	HALF_UP,
	DOWN,
	UP,
};

/* It describes one axis. The scale is @over / @under, unless only the run knows it. */
struct stretch {
	int axis;
	const struct bz_expr *from, *to, *over, *under;
	struct bz_value *scale; /* This float32 scalar is NULL if the fraction is set. */
	float inexact_scale; /* This is a constant scale that the fraction only rounds to, or zero.
			      */
};

struct resize {
	struct bz_onnx_call *call;
	struct bz_builder *b;
	bool is_old; /* The operator is from before opset 11. */
	enum transform transform;
	struct bz_filter filter;
	size_t count;
	struct stretch stretches[BRAZE_MAX_RANK];
};

/*
 * Runtimes compute the new size in float32, where 100 times 0.53 is 52. A whole or very simple
 * scale is applied exactly instead, which keeps the size a polynomial that reshapes can divide.
 */
static const struct bz_expr *scaled_size(const struct bz_expr *size, float scale)
{
	const struct bz_expr *bits = bz_expr_int(size->pool, FLT_MANT_DIG);
	int64_t under = 1, over;

	while (scale * (double)under != floor(scale * (double)under))
		under *= 2;
	over = (int64_t)(scale * (double)under);
	if (under == 1 || !(over >> EXACT_SCALE_BITS))
		size = bz_expr_scale(size, over);
	else
		size = bz_expr_round_bits(bz_expr_scale(bz_expr_round_bits(size, bits), over),
					  bits);
	return bz_expr_floor_div(size, bz_expr_int(size->pool, under));
}

static void set_scale(struct resize *r, struct stretch *s, float scale)
{
	int64_t under = 1;

	if (!(scale > 1 / MAX_SCALE && scale < MAX_SCALE))
		bz_raise(BRAZE_ERROR_MODEL, "axis %d cannot have the scale %g", s->axis, scale);
	while (under <= MAX_SIMPLE_DENOMINATOR &&
	       (float)(round(scale * (double)under) / (double)under) != scale)
		under++;
	if (under > MAX_SIMPLE_DENOMINATOR)
		under = EXACT_DENOMINATOR;
	s->over = bz_onnx_number(r->call, llround(scale * (double)under));
	s->under = bz_onnx_number(r->call, under);
	if (under & (under - 1))
		s->inexact_scale = scale;
	s->to = bz_onnx_size(r->call, scaled_size(s->from, scale));
}

/* Leaves the scale as data. The new size is computed in float32, as ONNX Runtime does. */
static void measure_scale(struct resize *r, struct stretch *s, struct bz_value *scale)
{
	struct bz_builder *b = r->b;
	struct bz_value *is_valid = bz_lt(b, bz_compose_like(b, scale, 1 / MAX_SCALE), scale);

	is_valid = bz_and(b, is_valid, bz_lt_number(b, scale, MAX_SCALE));
	s->scale = bz_compose_checked(b, scale, is_valid, "scales must be between 1e-6 and 1e6");
	s->to = bz_build_size(b, bz_mul(b, s->scale, bz_size_as(b, s->from, BRAZE_FLOAT32)));
}

static void read_scales(struct resize *r)
{
	const struct bz_onnx_attribute *listed =
		bz_onnx_attribute(r->call, "scales", BZ_ONNX_FLOATS);
	struct bz_shape shape = { 1, { bz_onnx_number(r->call, (int64_t)r->count) } };
	struct bz_value *scales = r->call->inputs[r->is_old ? 1 : 2];
	int64_t count = listed ? (int64_t)listed->reals.count : (int64_t)r->count;

	if (!listed && !scales)
		bz_raise(BRAZE_ERROR_MODEL, "it has neither scales nor sizes");
	if (!listed)
		bz_expr_constant(bz_shape_elements(&r->b->graph->exprs, &scales->shape), &count);
	if (count != (int64_t)r->count || (!listed && scales->dtype != BRAZE_FLOAT32))
		bz_raise(BRAZE_ERROR_MODEL, "scales must be %zu floats", r->count);
	scales = listed ? bz_build_constant(r->b, BRAZE_FLOAT32, &shape, listed->reals.items) :
			  bz_compose_reshape(r->b, scales, &shape);
	for (size_t i = 0; i < r->count; i++) {
		double scale;

		if (bz_onnx_known_float(r->call, scales, i, &scale))
			set_scale(r, &r->stretches[i], (float)scale);
		else
			measure_scale(r, &r->stretches[i],
				      bz_compose_pick(r->b, scales, 0, (int64_t)i));
	}
}

/* Returns 1 if the scale of @a is less than that of @b, or with @or_equal at most that; else 0. */
static const struct bz_expr *is_less(const struct stretch *a, const struct stretch *b,
				     bool or_equal)
{
	const struct bz_expr *gap =
		bz_expr_sub(bz_expr_mul(b->to, a->from), bz_expr_mul(a->to, b->from));

	gap = bz_expr_max(bz_expr_offset(gap, or_equal), bz_expr_int(gap->pool, 0));
	return bz_expr_min(gap, bz_expr_int(gap->pool, 1));
}

/* Gives every axis the least or the greatest of their scales. */
static void keep_aspect(struct resize *r, bool greatest)
{
	const struct bz_expr *over = bz_onnx_number(r->call, 0), *under = over;
	struct stretch *end = r->stretches + r->count;

	for (const struct stretch *s = r->stretches; s < end; s++) {
		const struct bz_expr *wins = bz_onnx_number(r->call, 1);

		/* If two axes have the same scale, the first one decides. */
		for (const struct stretch *rival = r->stretches; rival < end; rival++)
			if (rival != s)
				wins = bz_expr_mul(wins, greatest ? is_less(rival, s, s < rival) :
								    is_less(s, rival, s < rival));
		over = bz_expr_add(over, bz_expr_mul(wins, s->to));
		under = bz_expr_add(under, bz_expr_mul(wins, s->from));
	}
	/* Each becomes one atom, which keeps the products below short and the divisor positive. */
	over = bz_expr_min(over, bz_onnx_number(r->call, BZ_MAX_SIZE));
	under = bz_expr_max(under, bz_onnx_number(r->call, 1));
	for (struct stretch *s = r->stretches; s < end; s++) {
		const struct bz_expr *twice = bz_expr_scale(bz_expr_mul(s->from, over), 2);

		s->over = over;
		s->under = under;
		s->to = bz_expr_floor_div(bz_expr_add(twice, under), bz_expr_scale(under, 2));
	}
}

static void read_sizes(struct resize *r)
{
	int policy =
		bz_onnx_choice(r->call, "keep_aspect_ratio_policy",
			       (const char *[]){ "stretch", "not_larger", "not_smaller", NULL });
	struct bz_onnx_list sizes = bz_onnx_sizes(r->call, "sizes", 3);

	if (!sizes.count) {
		read_scales(r);
		return;
	}
	if (sizes.count != r->count)
		bz_raise(BRAZE_ERROR_MODEL, "sizes has %zu numbers for %zu axes", sizes.count,
			 r->count);
	for (size_t i = 0; i < r->count; i++) {
		r->stretches[i].to = r->stretches[i].over = sizes.items[i];
		r->stretches[i].under = r->stretches[i].from;
	}
	if (policy)
		keep_aspect(r, policy == 2);
}

static struct bz_value *real(struct resize *r, const struct bz_expr *size)
{
	return bz_size_as(r->b, size, BRAZE_FLOAT64);
}

static struct bz_value *times(struct resize *r, struct bz_value *x, const struct bz_expr *over,
			      const struct bz_expr *under)
{
	x = bz_mul(r->b, x, real(r, over));
	return bz_div(r->b, x, real(r, under));
}

/* The nearest element depends on how a coordinate rounds, so that follows ONNX Runtime's float32.
 */
static bool divides_in_float32(const struct resize *r, const struct stretch *s)
{
	return s->scale || (s->inexact_scale && r->filter.kind == BZ_FILTER_NEAREST);
}

/* Divides @x by the scale. */
static struct bz_value *unscaled(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	if (!divides_in_float32(r, s))
		return times(r, x, s->under, s->over);
	x = bz_build_cast(r->b, x, BRAZE_FLOAT32);
	x = s->scale ? bz_div(r->b, x, s->scale) : bz_div_number(r->b, x, s->inexact_scale);
	return bz_build_cast(r->b, x, BRAZE_FLOAT64);
}

/* Returns @x if the result has several elements on the axis, and @alone if it has one. */
static struct bz_value *unless_alone(struct resize *r, const struct stretch *s, struct bz_value *x,
				     double alone)
{
	return bz_where(r->b, bz_compose_with(r->b, BZ_OP_NE, real(r, s->to), 1), x, alone);
}

static struct bz_value *cropped(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	struct bz_builder *b = r->b;
	struct bz_value *roi = bz_onnx_input(r->call, 1, 1), *start, *end;

	if (!roi)
		bz_raise(BRAZE_ERROR_MODEL, "roi is missing");
	roi = bz_compose_cast(b, roi, BRAZE_FLOAT64);
	start = bz_compose_pick(b, roi, 0, s - r->stretches);
	end = bz_compose_pick(b, roi, 0, s - r->stretches + (int64_t)r->count);
	x = unless_alone(r, s, bz_div(b, x, real(r, bz_expr_offset(s->to, -1))), 0.5);
	x = bz_add(b, bz_mul(b, x, bz_sub(b, end, start)), start);
	return bz_mul(b, x, real(r, bz_expr_offset(s->from, -1)));
}

/* Returns where each element of the result lies in the input. */
static struct bz_value *coordinates(struct resize *r, const struct stretch *s)
{
	struct bz_builder *b = r->b;
	struct bz_value *x = bz_count_up(b, s->to, BRAZE_FLOAT64), *spare;

	if (r->transform == ASYMMETRIC)
		return unscaled(r, s, x);
	if (r->transform == ALIGN_CORNERS)
		return unless_alone(
			r, s, times(r, x, bz_expr_offset(s->from, -1), bz_expr_offset(s->to, -1)),
			0);
	if (r->transform == TF_CROP)
		return cropped(r, s, x);
	x = unscaled(r, s, bz_add_number(b, x, 0.5));
	if (r->transform == TF_HALF_PIXEL)
		return x;
	x = bz_sub_number(b, x, 0.5);
	if (r->transform == PYTORCH_HALF_PIXEL)
		return unless_alone(r, s, x, 0);
	if (r->transform == HALF_PIXEL)
		return x;
	spare = unscaled(r, s, real(r, s->to));
	return bz_add(b, x, bz_mul_number(b, bz_sub(b, real(r, s->from), spare), 0.5));
}

static struct bz_value *rounded(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	enum rounding mode =
		bz_onnx_choice(r->call, "nearest_mode",
			       (const char *[]){ "round_prefer_floor", "round_prefer_ceil", "floor",
						 "ceil", NULL });
	double half = divides_in_float32(r, s) ? 0.5 + TIE_TOLERANCE : 0.5;

	if (r->is_old && s->scale)
		return bz_compose_select(r->b, bz_lt_number(r->b, s->scale, 1),
					 bz_build_unary(r->b, BZ_OP_CEIL, x), x);
	if (r->is_old)
		mode = bz_expr_proves_le(s->under, s->over) ? DOWN : UP;
	if (mode == HALF_DOWN || mode == HALF_UP)
		x = bz_add_number(r->b, x, mode == HALF_UP ? half : -half);
	return mode == HALF_DOWN || mode == UP ? bz_build_unary(r->b, BZ_OP_CEIL, x) : x;
}

static struct bz_value *is_inside(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	return bz_eq(r->b, x, bz_compose_clamp_to_axis(r->b, x, s->from));
}

static void widen_filter(struct resize *r, const struct stretch *s, struct bz_filter *filter)
{
	struct bz_value *shrinking;

	if (!s->scale) {
		filter->wide = bz_expr_max(s->under, s->over);
		filter->narrow = s->over;
		return;
	}
	shrinking = bz_mul_number(r->b, bz_min_number(r->b, s->scale, 1), EXACT_DENOMINATOR);
	filter->wide = bz_onnx_number(r->call, EXACT_DENOMINATOR);
	filter->narrow = bz_build_size(r->b, shrinking);
}

static struct bz_value *stretch_axis(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	struct bz_builder *b = r->b;
	struct bz_filter filter = r->filter;
	bool excludes = bz_onnx_int(r->call, "exclude_outside", 0);
	struct bz_value *at = coordinates(r, s);
	struct bz_taps taps;

	if (bz_onnx_int(r->call, "antialias", 0))
		widen_filter(r, s, &filter);
	taps = bz_compose_taps(b, &filter,
			       filter.kind == BZ_FILTER_NEAREST ? rounded(r, s, at) : at);
	if (taps.weights && excludes)
		taps.weights = bz_where(b, is_inside(r, s, taps.indices), taps.weights, 0);
	if (taps.weights && (excludes || filter.wide))
		taps.weights = bz_div(b, taps.weights,
				      bz_compose_reduce(b, BZ_OP_ADD, taps.weights, 2, true));
	x = bz_compose_resample(b, x, s->axis, taps);
	if (r->transform != TF_CROP)
		return x;
	return bz_where(b, bz_compose_broadcast_at(b, is_inside(r, s, at), &x->shape, s->axis), x,
			bz_onnx_float(r->call, "extrapolation_value", 0));
}

/*
 * An axis whose scale turns out to be 1, as the batch's and the channels' mostly do, is skipped.
 * That saves a pass, and keeps an infinity from reaching its neighbours through a weight of zero.
 */
static struct bz_value *stretch_unless_unit(struct resize *r, const struct stretch *s,
					    struct bz_value *x)
{
	struct bz_builder *outside = r->b, skipped = bz_builder_inside(outside),
			  stretched = bz_builder_inside(outside);
	struct bz_graph *graph = outside->graph;

	bz_block_add_result(graph, skipped.block, x);
	r->b = &stretched;
	bz_block_add_result(graph, stretched.block, stretch_axis(r, s, x));
	r->b = outside;
	return bz_build_if(outside, bz_eq_number(outside, s->scale, 1), skipped.block,
			   stretched.block)
		->results;
}

struct bz_value *bz_onnx_lower_resize(struct bz_onnx_call *call)
{
	static const char *const transforms[] = { "half_pixel",		"half_pixel_symmetric",
						  "pytorch_half_pixel", "align_corners",
						  "asymmetric",		"tf_half_pixel_for_nn",
						  "tf_crop_and_resize", NULL };
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", BZ_ONNX_ATTRIBUTE);
	struct resize r = { call, call->builder, .is_old = call->selector || call->opset < 11 };
	struct bz_value *x = call->inputs[0];
	int axes[BRAZE_MAX_RANK] = { 0 };
	bool rounds;

	r.transform = r.is_old ? ASYMMETRIC :
				 bz_onnx_choice(call, "coordinate_transformation_mode", transforms);
	r.filter.kind = bz_onnx_choice(call, "mode",
				       (const char *[]){ "nearest", "linear", "cubic", NULL });
	r.filter.sharpness = bz_onnx_float(call, "cubic_coeff_a", -0.75f);
	bz_onnx_axes(listed, x->shape.rank, axes);
	r.count = listed.count ?: (size_t)x->shape.rank;
	for (size_t i = 0; i < r.count; i++) {
		r.stretches[i].axis = listed.count ? axes[i] : (int)i;
		r.stretches[i].from = x->shape.dims[r.stretches[i].axis];
	}
	read_sizes(&r);

	rounds = r.filter.kind != BZ_FILTER_NEAREST && !bz_dtype_is(x->dtype, BZ_CLASS_FLOAT);
	if (rounds)
		x = bz_build_cast(r.b, x, BRAZE_FLOAT64);
	for (const struct stretch *s = r.stretches; s < r.stretches + r.count; s++)
		if (s->scale && r.transform != TF_CROP)
			x = stretch_unless_unit(&r, s, x);
		else if (s->over != s->under || s->to != s->from || r.transform == TF_CROP)
			x = stretch_axis(&r, s, x);
	return rounds ? bz_build_unary(r.b, BZ_OP_ROUND, x) : x;
}
