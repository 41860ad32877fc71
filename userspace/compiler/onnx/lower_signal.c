// SPDX-License-Identifier: MIT
/* Window functions and spectra. */
#include <math.h>

#include "compiler/compose/fourier.h"
#include "compiler/onnx/operators.h"

/* The mel scale is 2595 log10(1 + f / 700). */
#define MEL_KNEE 700

enum window {
	HANN,
	HAMMING,
	BLACKMAN,
};

static const struct bz_expr *size_input(struct bz_onnx_call *call, const char *name, size_t input,
					const struct bz_expr *default_value)
{
	return bz_onnx_only_item(bz_onnx_sizes(call, name, input), name, default_value);
}

static struct bz_value *lower_window(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	const struct bz_expr *size = size_input(call, "size", 0, NULL);
	struct bz_value *angles = bz_compose_turns(
		b, size, bz_expr_offset(size, bz_onnx_int(call, "periodic", 1) ? 0 : -1));
	bool is_exact = call->opset < 29; /* Older opsets fix the coefficient at 25 / 46. */
	double terms[][3] = {
		[HANN] = { 0.5, -0.5, 0 },
		[HAMMING] = { is_exact ? 25.0 / 46 : bz_onnx_float(call, "alpha", 0.54f),
			      is_exact ? -21.0 / 46 : -bz_onnx_float(call, "beta", 0.46f), 0 },
		[BLACKMAN] = { 0.42, -0.5, 0.08 },
	};
	struct bz_value *y = bz_compose_like(b, angles, terms[call->selector][0]);

	for (int k = 1; k < 3; k++) {
		struct bz_value *wave = bz_build_unary(b, BZ_OP_COS, bz_mul_number(b, angles, k));

		y = bz_add(b, y, bz_mul_number(b, wave, terms[call->selector][k]));
	}
	return bz_compose_cast(b, y, bz_onnx_type(call, "output_datatype", BRAZE_FLOAT32));
}

static const struct bz_expr *half_spectrum(const struct bz_expr *length)
{
	return bz_expr_offset(bz_expr_floor_div(length, bz_expr_int(length->pool, 2)), 1);
}

/* Each bin of half a spectrum stands for its mirror image too, unless it is its own. */
static struct bz_value *inverse_of_half(struct bz_builder *b, struct bz_value *x,
					struct bz_transform t)
{
	int last = x->shape.rank - 1;
	struct bz_value *mirror = bz_mul_number(b, bz_build_iota(b, &x->shape, last - 1), 2);

	mirror = bz_compose_binary(b, BZ_OP_REM, mirror, bz_compose_size(b, t.length));
	x = bz_build_select(b, bz_eq_number(b, mirror, 0), x, bz_add(b, x, x));
	t.inputs = half_spectrum(t.length);
	return bz_compose_narrow(b, bz_compose_dft(b, x, t), last, bz_expr_int(t.length->pool, 0),
				 bz_expr_int(t.length->pool, 1));
}

static struct bz_value *lower_dft(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0];
	int64_t asked = call->opset < 20 ?
				bz_onnx_int(call, "axis", 1) :
				bz_onnx_fixed(bz_onnx_only_item(bz_onnx_list(call, "axis", 2),
								"axis", bz_onnx_number(call, -2)),
					      "axis");
	int axis = bz_normalise_axis(asked, x->shape.rank),
	    signal = bz_normalise_axis(-2, x->shape.rank);
	struct bz_transform t = { x->shape.dims[axis], .inverse = bz_onnx_int(call, "inverse", 0) };
	bool half = bz_onnx_int(call, "onesided", 0);

	if (axis > signal)
		bz_raise(BRAZE_ERROR_MODEL, "the last axis cannot be transformed");
	if (half && t.inverse)
		t.length = bz_expr_scale(bz_expr_offset(t.length, -1), 2);
	t.inputs = t.outputs = t.length = size_input(call, "dft_length", 1, t.length);
	if (half && !t.inverse)
		t.outputs = half_spectrum(t.length);
	x = bz_compose_move_axis(b, x, axis, signal);
	return bz_compose_move_axis(
		b, (half && t.inverse ? inverse_of_half : bz_compose_dft)(b, x, t), signal, axis);
}

static struct bz_value *lower_stft(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *window = bz_onnx_input(call, 2, 1), *starts, *at;
	const struct bz_expr *step = size_input(call, "frame_step", 1, NULL), *frames;
	struct bz_transform t = { 0 };

	if (x->shape.rank == 2)
		call->inputs[0] = bz_compose_unsqueeze(b, x, 2);
	x = bz_onnx_input(call, 0, 3);
	t.inputs = t.length = size_input(call, "frame_length", 3,
					 window ? window->shape.dims[0] : x->shape.dims[1]);
	t.outputs = bz_onnx_int(call, "onesided", 1) ? half_spectrum(t.length) : t.length;
	frames =
		bz_expr_offset(bz_expr_floor_div(bz_expr_sub(x->shape.dims[1], t.length), step), 1);
	starts = bz_compose_unsqueeze(b, bz_count_up(b, frames, BRAZE_INT64), 1);
	at = bz_mul(b, starts, bz_compose_size(b, step));
	x = bz_compose_take(b, x, bz_add(b, at, bz_count_up(b, t.length, BRAZE_INT64)), 1);
	return bz_compose_dft(b, window ? bz_mul(b, x, bz_compose_unsqueeze(b, window, 1)) : x, t);
}

static struct bz_value *real_input(struct bz_onnx_call *call, size_t input)
{
	return bz_compose_cast(call->builder, bz_onnx_scalar(call, call->inputs[input]),
			       BRAZE_FLOAT64);
}

/* The mel filter bank has triangles between frequencies that are evenly spaced on the mel scale. */
static struct bz_value *lower_mel_weights(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	const struct bz_expr *bands = size_input(call, "num_mel_bins", 0, NULL),
			     *length = size_input(call, "dft_length", 1, NULL);
	struct bz_value *low = bz_compose_log1p(b, bz_div_number(b, real_input(call, 3), MEL_KNEE));
	struct bz_value *high =
		bz_compose_log1p(b, bz_div_number(b, real_input(call, 4), MEL_KNEE));
	struct bz_value *edges = bz_count_up(b, bz_expr_offset(bands, 2), BRAZE_FLOAT64);
	struct bz_value *bins =
		bz_compose_unsqueeze(b, bz_count_up(b, half_spectrum(length), BRAZE_FLOAT64), 1);
	struct bz_value *corners[3], *slopes[2], *y;

	edges = bz_div(b, edges, bz_size_as(b, edges->shape.dims[0], BRAZE_FLOAT64));
	edges = bz_add(b, bz_mul(b, edges, bz_sub(b, high, low)), low);
	edges = bz_mul_number(b, bz_compose_expm1(b, edges), MEL_KNEE);
	edges = bz_mul(b, edges, bz_size_as(b, bz_expr_offset(length, 1), BRAZE_FLOAT64));
	edges = bz_build_unary(b, BZ_OP_FLOOR, bz_div(b, edges, real_input(call, 2)));
	for (int i = 0; i < 3; i++)
		corners[i] = bz_compose_narrow(b, edges, 0, bz_onnx_number(call, i), bands);
	for (size_t side = 0; side < 2; side++) {
		slopes[side] = bz_sub(b, bins, corners[2 * side]);
		slopes[side] = bz_div(b, slopes[side], bz_sub(b, corners[1], corners[2 * side]));
	}
	y = bz_build_select(b, bz_lt(b, bins, corners[1]), slopes[0], slopes[1]);
	y = bz_where(b, bz_lt(b, bins, corners[2]), y, 0);
	y = bz_where(b, bz_lt(b, corners[0], bins), y, 0);
	y = bz_where(b, bz_compose_binary(b, BZ_OP_NE, bins, corners[1]), y, 1);
	return bz_compose_cast(b, y, bz_onnx_type(call, "output_datatype", BRAZE_FLOAT32));
}

const struct bz_onnx_operator bz_onnx_signals[] = {
	{ "BlackmanWindow", 1, 1, lower_window, BLACKMAN, BZ_ONNX_AS_GIVEN },
	{ "DFT", 1, 3, lower_dft, 0, BZ_ONNX_WIDENED },
	{ "HammingWindow", 1, 1, lower_window, HAMMING, BZ_ONNX_AS_GIVEN },
	{ "HannWindow", 1, 1, lower_window, HANN, BZ_ONNX_AS_GIVEN },
	{ "MelWeightMatrix", 5, 5, lower_mel_weights, 0, BZ_ONNX_AS_GIVEN },
	{ "STFT", 2, 4, lower_stft, 0, BZ_ONNX_WIDENED },
	{ 0 },
};
