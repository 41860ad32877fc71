// SPDX-License-Identifier: MIT
/* Convolutions and pooling. */
#include "compiler/onnx/window.h"

#include <inttypes.h>

#include "compiler/compose/index.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/qdq.h"

enum auto_pad {
	PAD_AS_LISTED,
	PAD_NONE,
	PAD_SAME_UPPER,
	PAD_SAME_LOWER,
};

static enum auto_pad auto_pad_of(const struct bz_onnx_call *call)
{
	const struct bz_onnx_attribute *given = bz_onnx_attribute(call, "auto_pad", BZ_ONNX_STRING);

	if (given && !given->bytes.size)
		return PAD_AS_LISTED;
	return bz_onnx_choice(
		call, "auto_pad",
		(const char *[]){ "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL });
}

/*
 * Returns item @index of the attribute @name, which has @count items. @least is the default and the
 * minimum.
 */
static int64_t item(const struct bz_onnx_call *call, const char *name, int index, int count,
		    int64_t least)
{
	const struct bz_onnx_attribute *list = bz_onnx_attribute(call, name, BZ_ONNX_INTS);

	if (!list || !list->integers.count)
		return least;
	if (list->integers.count != (size_t)count)
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s has %zu numbers, but needs %d", name,
			 list->integers.count, count);
	if (list->integers.items[index] < least || list->integers.items[index] > INT32_MAX)
		bz_raise(BRAZE_ERROR_MODEL, "attribute %s cannot hold %" PRId64, name,
			 list->integers.items[index]);
	return list->integers.items[index];
}

/* Returns the windows with the padding that the attributes list. */
static struct bz_windows listed_windows(const struct bz_onnx_call *call, int rank,
					const struct bz_expr *const *taps)
{
	struct bz_windows windows = { .rank = rank };
	bool pads = auto_pad_of(call) == PAD_AS_LISTED;

	if (rank < 1 || rank > BZ_MAX_SPATIAL)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "it needs 1 to %d spatial axes, not %d",
			 BZ_MAX_SPATIAL, rank);
	if (!taps)
		bz_onnx_present(bz_onnx_list(call, "kernel_shape", BZ_ONNX_ATTRIBUTE),
				"kernel_shape");
	for (int i = 0; i < rank; i++)
		windows.slides[i] = (struct bz_slide){
			.taps = taps ? taps[i] :
				       bz_onnx_number(call, item(call, "kernel_shape", i, rank, 1)),
			.before = bz_onnx_number(call, pads * item(call, "pads", i, 2 * rank, 0)),
			.after = bz_onnx_number(call,
						pads * item(call, "pads", rank + i, 2 * rank, 0)),
			.stride = item(call, "strides", i, rank, 1),
			.dilation = item(call, "dilations", i, rank, 1),
		};
	return windows;
}

static const struct bz_expr *const *taps_of(const struct bz_value *x,
					    const struct bz_value *weights)
{
	if (weights && weights->shape.rank != x->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "the input has %d axes, but the weights have %d",
			 x->shape.rank, weights->shape.rank);
	return weights ? weights->shape.dims + BZ_FIRST_SPATIAL : NULL;
}

static void share_padding(struct bz_slide *slide, const struct bz_expr *total, bool more_after)
{
	const struct bz_expr *half = bz_expr_floor_div(total, bz_expr_int(total->pool, 2));

	slide->before = more_after ? half : bz_expr_sub(total, half);
	slide->after = bz_expr_sub(total, slide->before);
}

struct bz_windows bz_onnx_read_windows(const struct bz_onnx_call *call, const struct bz_value *x,
				       const struct bz_value *weights)
{
	struct bz_windows windows =
		listed_windows(call, x->shape.rank - BZ_FIRST_SPATIAL, taps_of(x, weights));
	enum auto_pad mode = auto_pad_of(call);

	for (int i = 0; mode >= PAD_SAME_UPPER && i < windows.rank; i++) {
		struct bz_slide *slide = &windows.slides[i];
		const struct bz_expr *size = x->shape.dims[BZ_FIRST_SPATIAL + i];
		const struct bz_expr *count =
			bz_expr_ceil_div(size, bz_onnx_number(call, slide->stride));
		const struct bz_expr *lack = bz_expr_sub(bz_slide_reach(slide, count), size);

		share_padding(slide, bz_expr_max(lack, bz_onnx_number(call, 0)),
			      mode == PAD_SAME_UPPER);
	}
	return windows;
}

static struct bz_convolution read_convolution(const struct bz_onnx_call *call,
					      struct bz_value *weights, struct bz_value *bias)
{
	return (struct bz_convolution){ bz_onnx_read_windows(call, call->inputs[0], weights),
					bz_onnx_count(call, "group", 1), weights, bias };
}

struct bz_value *bz_onnx_convolve_bytes(const struct bz_onnx_call *call,
					const struct bz_quantised *x, const struct bz_quantised *w,
					struct bz_value *bias)
{
	struct bz_convolution c = read_convolution(call, w->value, bias);

	return bz_compose_integer_convolution(call->builder, x->value, x->zero, &c, w->zero);
}

static struct bz_value *lower_conv(struct bz_onnx_call *call)
{
	struct bz_convolution c =
		read_convolution(call, call->inputs[1], bz_onnx_input(call, 2, 1));

	return bz_onnx_qdq_convolution(call) ?:
		       bz_compose_convolution(call->builder, call->inputs[0], &c);
}

static struct bz_value *lower_conv_transpose(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_sizes(call, "output_shape", BZ_ONNX_ATTRIBUTE);
	struct bz_value *x = call->inputs[0], *weights = call->inputs[1];
	int rank = x->shape.rank - BZ_FIRST_SPATIAL;
	struct bz_convolution c = { listed_windows(call, rank, taps_of(x, weights)),
				    bz_onnx_count(call, "group", 1), weights,
				    bz_onnx_input(call, 2, 1) };
	enum auto_pad mode = auto_pad_of(call);

	if (sizes.count && sizes.count < (size_t)rank)
		bz_raise(BRAZE_ERROR_MODEL, "output_shape has %zu sizes for %d axes", sizes.count,
			 rank);
	for (int i = 0; i < rank; i++) {
		struct bz_slide *slide = &c.windows.slides[i];
		const struct bz_expr *count = x->shape.dims[BZ_FIRST_SPATIAL + i], *wanted = NULL,
				     *excess;
		int64_t extra = item(call, "output_padding", i, rank, 0);

		if (sizes.count)
			wanted = sizes.items[sizes.count - rank + i];
		else if (mode >= PAD_SAME_UPPER)
			wanted = bz_expr_scale(count, slide->stride);
		if (!wanted) {
			slide->after = bz_expr_offset(slide->after, -extra);
			continue;
		}
		excess = bz_expr_sub(bz_slide_reach(slide, count), wanted);
		share_padding(slide,
			      bz_expr_max(bz_expr_offset(excess, extra), bz_onnx_number(call, 0)),
			      mode == PAD_SAME_UPPER);
		slide->after = bz_expr_sub(excess, slide->before);
	}
	return bz_compose_transposed_convolution(call->builder, x, &c);
}

static struct bz_value *lower_causal_conv(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = bz_onnx_input(call, 0, 3), *weights = bz_onnx_input(call, 1, 3);
	const struct bz_expr *zero = bz_onnx_number(call, 0);
	struct bz_convolution c = {
		.windows = { 1,
			     { { weights->shape.dims[2], zero, zero, 1,
				 bz_onnx_count(call, "dilation", 1) } } },
		.groups = bz_onnx_fixed(weights->shape.dims[0], "the number of channels"),
		.weights = weights,
		.bias = bz_onnx_input(call, 2, 1),
	};
	struct bz_shape history = x->shape;
	struct bz_value *parts[] = { call->inputs[3], x }, *all, *y;

	history.dims[2] = bz_expr_offset(bz_slide_span(c.windows.slides), -1);
	parts[0] = parts[0] ? bz_compose_reshape(b, parts[0], &history) :
			      bz_zeros(b, x->dtype, &history);
	all = bz_build_concat(b, parts, 2, 2);
	call->outputs[1] = bz_compose_narrow(b, all, 2, x->shape.dims[2], history.dims[2]);
	y = bz_compose_convolution(b, all, &c);
	if (bz_onnx_choice(call, "activation", (const char *[]){ "none", "silu", "swish", NULL }))
		y = bz_mul(b, y, bz_compose_sigmoid(b, y));
	return y;
}

static struct bz_windows pooling_windows(struct bz_onnx_call *call)
{
	struct bz_windows windows = bz_onnx_read_windows(call, call->inputs[0], NULL);

	for (int i = 0; bz_onnx_int(call, "ceil_mode", 0) && i < windows.rank; i++)
		if (auto_pad_of(call) < PAD_SAME_UPPER)
			bz_slide_round_up(&windows.slides[i]);
	return windows;
}

/* Returns positions in which the spatial axes, and only those, are in column-major order. */
static struct bz_value *column_major_positions(struct bz_builder *b, const struct bz_shape *shape)
{
	struct bz_shape reversed = *shape;
	int axes[BRAZE_MAX_RANK] = { 0, 1 };

	for (int i = BZ_FIRST_SPATIAL; i < shape->rank; i++) {
		axes[i] = shape->rank + BZ_FIRST_SPATIAL - 1 - i;
		reversed.dims[i] = shape->dims[axes[i]];
	}
	return bz_build_transpose(b, bz_compose_positions(b, &reversed), axes);
}

static struct bz_value *lower_max_pool(struct bz_onnx_call *call)
{
	struct bz_windows windows = pooling_windows(call);
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], **found = &call->outputs[1];

	if (bz_onnx_wants(call, 1))
		*found = bz_compose_max_pool_labels(b, x, bz_compose_positions(b, &x->shape),
						    &windows);
	if (*found && bz_onnx_int(call, "storage_order", 0))
		*found = bz_compose_take(b,
					 bz_compose_merge_axes(b,
							       column_major_positions(b, &x->shape),
							       0, x->shape.rank),
					 *found, 0);
	return bz_compose_pool(b, BZ_OP_MAX, x, &windows);
}

static struct bz_value *lower_average_pool(struct bz_onnx_call *call)
{
	struct bz_windows windows = pooling_windows(call);
	struct bz_windows counted = bz_onnx_read_windows(call, call->inputs[0], NULL);

	for (int i = 0; !bz_onnx_int(call, "count_include_pad", 0) && i < counted.rank; i++)
		counted.slides[i].before = counted.slides[i].after = bz_onnx_number(call, 0);
	return bz_compose_average_pool(call->builder, call->inputs[0], &windows, &counted);
}

static uint32_t spatial_axes(const struct bz_value *x)
{
	return bz_onnx_axes_from(bz_normalise_axis(1, x->shape.rank) + 1, x->shape.rank);
}

/* The selector is true for global pooling. */
static struct bz_value *lower_lp_pool(struct bz_onnx_call *call)
{
	double p = (double)bz_onnx_count(call, "p", 2);
	struct bz_builder *b = call->builder;
	struct bz_value *x =
		bz_compose_with(b, BZ_OP_POW, bz_build_unary(b, BZ_OP_ABS, call->inputs[0]), p);

	if (call->selector) {
		x = bz_compose_reduce(b, BZ_OP_ADD, x, spatial_axes(x), true);
	} else {
		struct bz_windows windows = pooling_windows(call);

		x = bz_compose_pool(b, BZ_OP_ADD, x, &windows);
	}
	return bz_compose_with(b, BZ_OP_POW, x, 1 / p);
}

static struct bz_value *lower_global_max_pool(struct bz_onnx_call *call)
{
	return bz_compose_reduce(call->builder, BZ_OP_MAX, call->inputs[0],
				 spatial_axes(call->inputs[0]), true);
}

static struct bz_value *lower_global_average_pool(struct bz_onnx_call *call)
{
	return bz_compose_mean(call->builder, call->inputs[0], spatial_axes(call->inputs[0]), true);
}

static struct bz_value *lower_max_unpool(struct bz_onnx_call *call)
{
	struct bz_onnx_list sizes = bz_onnx_sizes(call, "output_shape", 2);
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *indices = bz_onnx_input(call, 1, x->shape.rank), *y;
	struct bz_windows windows = bz_onnx_read_windows(call, x, NULL);
	struct bz_shape shape = x->shape;

	for (int i = 0; i < windows.rank; i++)
		shape.dims[BZ_FIRST_SPATIAL + i] =
			bz_slide_source(&windows.slides[i], shape.dims[BZ_FIRST_SPATIAL + i]);
	if (sizes.items)
		shape = bz_onnx_shape(call, sizes);
	y = bz_compose_merge_axes(b, bz_zeros(b, x->dtype, &shape), 0, shape.rank);
	indices =
		bz_compose_merge_axes(b, bz_compose_forward_indices(b, indices), 0, x->shape.rank);
	y = bz_compose_put_along(b, BZ_OP_COPY, y, indices,
				 bz_compose_merge_axes(b, x, 0, x->shape.rank), 0);
	return bz_compose_reshape(b, y, &shape);
}

static struct bz_value *lower_col2im(struct bz_onnx_call *call)
{
	struct bz_onnx_list image = bz_onnx_sizes(call, "image_shape", 1);
	struct bz_onnx_list block = bz_onnx_sizes(call, "block_shape", 2);
	struct bz_windows windows = listed_windows(call, (int)block.count, block.items);
	struct bz_value *x = bz_onnx_input(call, 0, 3);
	struct bz_shape taps = { BZ_FIRST_SPATIAL, { x->shape.dims[0], x->shape.dims[1] } };

	if (image.count != block.count)
		bz_raise(BRAZE_ERROR_MODEL, "image_shape and block_shape differ in length");
	for (int i = 0; i < windows.rank; i++) {
		taps.dims[1] = bz_expr_floor_div(taps.dims[1], block.items[i]);
		bz_shape_append(&taps, block.items[i]);
	}
	for (int i = 0; i < windows.rank; i++)
		bz_shape_append(&taps, bz_slide_count(&windows.slides[i], image.items[i]));
	return bz_compose_overlap_add(call->builder, bz_build_reshape(call->builder, x, &taps),
				      &windows, image.items);
}

static struct bz_value *lower_local_response(struct bz_onnx_call *call)
{
	int64_t size = bz_onnx_count(call, "size", 0);
	struct bz_windows windows = {
		1, { { bz_onnx_number(call, size), .stride = 1, .dilation = 1 } }
	};
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *power;
	int channels = bz_normalise_axis(1, x->shape.rank), last = x->shape.rank - 1;

	share_padding(windows.slides, bz_onnx_number(call, size - 1), true);
	power = bz_compose_move_axis(b, bz_mul(b, x, x), channels, last);
	power = bz_compose_move_axis(b, bz_compose_pool(b, BZ_OP_ADD, power, &windows), last,
				     channels);
	power = bz_mul_number(b, power, bz_onnx_float(call, "alpha", 1e-4f) / (double)size);
	power = bz_add_number(b, power, bz_onnx_float(call, "bias", 1));
	return bz_div(b, x,
		      bz_compose_with(b, BZ_OP_POW, power, bz_onnx_float(call, "beta", 0.75f)));
}

const struct bz_onnx_operator bz_onnx_windows[] = {
	{ "AveragePool", 1, 1, lower_average_pool, 0, BZ_ONNX_AS_GIVEN },
	{ "CausalConvWithState", 2, 4, lower_causal_conv, 0, BZ_ONNX_ALL_WIDENED },
	{ "Col2Im", 3, 3, lower_col2im, 0, BZ_ONNX_WIDENED },
	{ "Conv", 2, 3, lower_conv, 0, BZ_ONNX_AS_GIVEN },
	{ "ConvTranspose", 2, 3, lower_conv_transpose, 0, BZ_ONNX_AS_GIVEN },
	{ "GlobalAveragePool", 1, 1, lower_global_average_pool, 0, BZ_ONNX_AS_GIVEN },
	{ "GlobalLpPool", 1, 1, lower_lp_pool, true, BZ_ONNX_WIDENED },
	{ "GlobalMaxPool", 1, 1, lower_global_max_pool, 0, BZ_ONNX_AS_GIVEN },
	{ "LRN", 1, 1, lower_local_response, 0, BZ_ONNX_WIDENED },
	{ "LpPool", 1, 1, lower_lp_pool, false, BZ_ONNX_WIDENED },
	{ "MaxPool", 1, 1, lower_max_pool, 0, BZ_ONNX_AS_GIVEN },
	{ "MaxUnpool", 2, 3, lower_max_unpool, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
