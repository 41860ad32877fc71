// SPDX-License-Identifier: MIT
/* Operators that write to some of a tensor's elements. */
#include "compiler/compose/index.h"
#include "compiler/onnx/operators.h"

enum reduction {
	REPLACE,
	ADD,
	MUL,
	MIN,
	MAX,
	MEAN,
};

/* The selector is true if the indices are tuples. */
static struct bz_value *put(struct bz_onnx_call *call, enum bz_op combiner, struct bz_value *data,
			    struct bz_value *updates)
{
	if (call->selector)
		return bz_compose_put_tuples(call->builder, combiner, data, call->inputs[1],
					     updates);
	return bz_compose_put_along(call->builder, combiner, data, call->inputs[1], updates,
				    bz_onnx_axis(call, 0, data->shape.rank));
}

static struct bz_value *put_mean(struct bz_onnx_call *call, struct bz_value *data,
				 struct bz_value *updates)
{
	struct bz_builder *b = call->builder;
	bool is_float = bz_dtype_is(data->dtype, BZ_CLASS_FLOAT);
	enum braze_dtype dtype = data->dtype, wide = dtype == BRAZE_UINT64 ? dtype : BRAZE_INT64;
	struct bz_value *sums, *ones;

	data = is_float ? bz_compose_widen(b, data) : bz_compose_cast(b, data, wide);
	sums = put(call, BZ_OP_ADD, data, bz_compose_cast(b, updates, data->dtype));
	ones = bz_compose_splat(b, data->dtype, &updates->shape,
				bz_scalar_identity(BZ_OP_MUL, data->dtype));
	return bz_compose_cast(
		b,
		bz_build_binary(b, is_float ? BZ_OP_DIV : BZ_OP_FLOOR_DIV, sums,
				put(call, BZ_OP_ADD, bz_compose_like(b, data, 1), ones)),
		dtype);
}

static struct bz_value *lower_scatter(struct bz_onnx_call *call)
{
	enum reduction reduction = bz_onnx_choice(
		call, "reduction",
		(const char *[]){ "none", "add", "mul", "min", "max", "mean", NULL });
	bool is_bool = call->inputs[0]->dtype == BRAZE_BOOL;
	const enum bz_op combiners[] = { BZ_OP_COPY, is_bool ? BZ_OP_MAX : BZ_OP_ADD,
					 is_bool ? BZ_OP_MIN : BZ_OP_MUL, BZ_OP_MIN, BZ_OP_MAX };

	if (reduction == MEAN)
		return put_mean(call, call->inputs[0], call->inputs[2]);
	return put(call, combiners[reduction], call->inputs[0], call->inputs[2]);
}

static struct bz_value *lower_tensor_scatter(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *cache = call->inputs[0],
			*update = bz_onnx_input(call, 1, cache->shape.rank);
	int axis = bz_onnx_axis(call, -2, cache->shape.rank);
	struct bz_value *at = bz_build_iota(b, &update->shape, axis),
			*starts = bz_onnx_input(call, 2, 1);

	if (starts)
		at = bz_add(b, at,
			    bz_compose_broadcast_at(b, bz_compose_forward_indices(b, starts),
						    &at->shape, 0));
	if (bz_onnx_choice(call, "mode", (const char *[]){ "linear", "circular", NULL }))
		at = bz_compose_binary(b, BZ_OP_MOD, at,
				       bz_compose_size(b, cache->shape.dims[axis]));
	return bz_compose_put_along(b, BZ_OP_COPY, cache, at, update, axis);
}

static struct bz_value *lower_one_hot(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *indices = bz_compose_cast(b, call->inputs[0], BRAZE_INT64),
			*values = bz_onnx_input(call, 2, 1);
	int axis = bz_onnx_axis(call, -1, indices->shape.rank + 1);
	struct bz_value *wrapped, *hot, *on;
	const struct bz_expr *depth;
	struct bz_shape shape;

	call->inputs[1] = bz_compose_cast(b, call->inputs[1], BRAZE_INT64);
	depth = bz_onnx_only_item(bz_onnx_sizes(call, "depth", 1), "depth", NULL);
	bz_onnx_require(call, bz_onnx_number(call, 1), BZ_AT_MOST, depth);
	wrapped = bz_add(b, indices, bz_compose_size(b, depth));
	indices = bz_compose_unsqueeze(
		b, bz_build_select(b, bz_lt_number(b, indices, 0), wrapped, indices), axis);
	shape = indices->shape;
	shape.dims[axis] = depth;
	hot = bz_eq(b, indices, bz_build_iota(b, &shape, axis));
	on = bz_compose_pick(b, values, 0, 1);
	return bz_compose_select(b, hot, on, bz_compose_pick(b, values, 0, 0));
}

const struct bz_onnx_operator bz_onnx_scatters[] = {
	{ "OneHot", 3, 3, lower_one_hot, 0, BZ_ONNX_AS_GIVEN },
	{ "Scatter", 3, 3, lower_scatter, false, BZ_ONNX_AS_GIVEN },
	{ "ScatterElements", 3, 3, lower_scatter, false, BZ_ONNX_AS_GIVEN },
	{ "ScatterND", 3, 3, lower_scatter, true, BZ_ONNX_AS_GIVEN },
	{ "TensorScatter", 2, 3, lower_tensor_scatter, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
