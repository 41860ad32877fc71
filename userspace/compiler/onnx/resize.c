// SPDX-License-Identifier: MIT
/* One axis at a time. Coordinates are float64, so that none falls on the wrong side of a tie. */
#include "compiler/onnx/resize.h"

#include <float.h>
#include <math.h>

#include "compiler/compose/sample.h"
#include "compiler/onnx/list.h"

/* A scale is taken as the simplest fraction that rounds to it, up to this denominator. */
#define MAX_SIMPLE_DENOMINATOR 1024
#define EXACT_DENOMINATOR ((int64_t)1 << 32)
#define MAX_SCALE 1e6

/* Below a million elements, float32 multiplies exactly by a scale of so few significant bits. */
#define EXACT_SCALE_BITS 4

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

/* Of one axis. Its scale is @over / @under. */
struct stretch {
	int axis;
	const struct bz_expr *from, *to, *over, *under;
};

struct resize {
	struct bz_onnx_call *call;
	struct bz_builder *b;
	bool is_old; /* before opset 11 */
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
	s->to = bz_onnx_size(r->call, scaled_size(s->from, scale));
}

static void read_scales(struct resize *r)
{
	const struct bz_onnx_attribute *listed =
		bz_onnx_attribute(r->call, "scales", BZ_ONNX_FLOATS);
	size_t input = r->is_old ? 1 : 2;
	struct bz_tensor scales;

	if (listed)
		scales = (struct bz_tensor){
			BRAZE_FLOAT32, 1, { (int64_t)listed->reals.count }, listed->reals.items
		};
	else if (r->call->inputs[input])
		scales = bz_onnx_constant(r->call, "scales", input);
	else
		bz_raise(BRAZE_ERROR_MODEL, "it has neither scales nor sizes");
	if (scales.dtype != BRAZE_FLOAT32 || bz_tensor_elements(&scales) != r->count)
		bz_raise(BRAZE_ERROR_MODEL, "scales must be %zu floats", r->count);
	for (size_t i = 0; i < r->count; i++)
		set_scale(r, &r->stretches[i],
			  (float)bz_scalar_load(BRAZE_FLOAT32, scales.data, i).real);
}

/* Gives every axis the least or the greatest of their scales. */
static void keep_aspect(struct resize *r, bool greatest)
{
	struct stretch chosen = r->stretches[0];
	double best = 0;

	for (size_t i = 0; i < r->count; i++) {
		const struct stretch *s = &r->stretches[i];
		double scale = (double)bz_onnx_fixed(s->to, "sizes") /
			       (double)bz_onnx_fixed(s->from, "a size whose aspect is kept");

		if (!i || (greatest ? scale > best : scale < best)) {
			best = scale;
			chosen = *s;
		}
	}
	for (struct stretch *s = r->stretches; s < r->stretches + r->count; s++) {
		const struct bz_expr *twice = bz_expr_scale(bz_expr_mul(s->from, chosen.over), 2);

		s->over = chosen.over;
		s->under = chosen.under;
		s->to = bz_expr_floor_div(bz_expr_add(twice, s->under), bz_expr_scale(s->under, 2));
	}
}

static void read_sizes(struct resize *r)
{
	int policy =
		bz_onnx_choice(r->call, "keep_aspect_ratio_policy",
			       (const char *[]){ "stretch", "not_larger", "not_smaller", NULL });
	struct bz_onnx_list sizes =
		policy ? bz_onnx_list(r->call, "sizes", 3) : bz_onnx_sizes(r->call, "sizes", 3);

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

/* @x where the result has several elements, and @alone where it has one. */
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

/* Where each element of the result lies in the input. */
static struct bz_value *coordinates(struct resize *r, const struct stretch *s)
{
	struct bz_builder *b = r->b;
	struct bz_value *x = bz_count_up(b, s->to, BRAZE_FLOAT64), *spare;

	if (r->transform == ASYMMETRIC)
		return times(r, x, s->under, s->over);
	if (r->transform == ALIGN_CORNERS)
		return unless_alone(
			r, s, times(r, x, bz_expr_offset(s->from, -1), bz_expr_offset(s->to, -1)),
			0);
	if (r->transform == TF_CROP)
		return cropped(r, s, x);
	x = times(r, bz_add_number(b, x, 0.5), s->under, s->over);
	if (r->transform == TF_HALF_PIXEL)
		return x;
	x = bz_sub_number(b, x, 0.5);
	if (r->transform == PYTORCH_HALF_PIXEL)
		return unless_alone(r, s, x, 0);
	if (r->transform == HALF_PIXEL)
		return x;
	spare = times(r, real(r, s->to), s->under, s->over);
	return bz_add(b, x, bz_mul_number(b, bz_sub(b, real(r, s->from), spare), 0.5));
}

static struct bz_value *rounded(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	enum rounding mode =
		bz_onnx_choice(r->call, "nearest_mode",
			       (const char *[]){ "round_prefer_floor", "round_prefer_ceil", "floor",
						 "ceil", NULL });

	if (r->is_old)
		mode = bz_expr_proves_le(s->under, s->over) ? DOWN : UP;
	if (mode == HALF_DOWN || mode == HALF_UP)
		x = bz_add_number(r->b, x, mode == HALF_UP ? 0.5 : -0.5);
	return mode == HALF_DOWN || mode == UP ? bz_build_unary(r->b, BZ_OP_CEIL, x) : x;
}

static struct bz_value *is_inside(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	return bz_eq(r->b, x, bz_compose_clamp_to_axis(r->b, x, s->from));
}

static struct bz_value *stretch_axis(struct resize *r, const struct stretch *s, struct bz_value *x)
{
	struct bz_builder *b = r->b;
	struct bz_filter filter = r->filter;
	bool excludes = bz_onnx_int(r->call, "exclude_outside", 0);
	struct bz_value *at = coordinates(r, s);
	struct bz_taps taps;

	if (bz_onnx_int(r->call, "antialias", 0)) {
		filter.wide = bz_expr_max(s->under, s->over);
		filter.narrow = s->over;
	}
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

struct bz_value *bz_onnx_lower_resize(struct bz_onnx_call *call)
{
	static const char *const transforms[] = { "half_pixel",		"half_pixel_symmetric",
						  "pytorch_half_pixel", "align_corners",
						  "asymmetric",		"tf_half_pixel_for_nn",
						  "tf_crop_and_resize", NULL };
	struct bz_onnx_list listed = bz_onnx_list(call, "axes", BZ_ONNX_ATTRIBUTE);
	struct resize r = { call, call->builder, .is_old = call->variant || call->opset < 11 };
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
		if (s->over != s->under || s->to != s->from || r.transform == TF_CROP)
			x = stretch_axis(&r, s, x);
	return rounds ? bz_build_unary(r.b, BZ_OP_ROUND, x) : x;
}
