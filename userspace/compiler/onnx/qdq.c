// SPDX-License-Identifier: MIT
#include "compiler/onnx/qdq.h"

#include "compiler/onnx/window.h"

/* In place of an axis: one scale and zero point serve the whole tensor. */
#define PER_TENSOR (-1)

/* A longer sum could wrap, which the float32 layer that the model describes does not. */
#define MOST_TERMS (INT32_MAX / (UINT8_MAX * UINT8_MAX))

static bool is_single(const struct bz_onnx_call *call, const struct bz_value *x)
{
	return bz_expr_is(bz_shape_elements(&call->builder->graph->exprs, &x->shape), 1);
}

void bz_onnx_note_dequantised(const struct bz_onnx_call *call)
{
	struct bz_onnx_dequantised noted = { { call->inputs[0], call->inputs[1], call->inputs[2] },
					     PER_TENSOR };
	const struct bz_quantised *q = &noted.parts;
	const struct bz_value *result = call->outputs[0];
	struct bz_arena *arena = call->builder->graph->arena;

	if ((q->value->dtype != BRAZE_INT8 && q->value->dtype != BRAZE_UINT8) ||
	    (q->zero && q->zero->dtype != q->value->dtype) || q->scale->dtype != BRAZE_FLOAT32 ||
	    result->dtype != BRAZE_FLOAT32 || !bz_shape_equal(&result->shape, &q->value->shape))
		return;
	if (!is_single(call, q->scale)) {
		if (q->scale->shape.rank != 1 || bz_onnx_int(call, "block_size", 0) ||
		    (q->zero && !bz_shape_equal(&q->zero->shape, &q->scale->shape)))
			return;
		noted.axis = bz_onnx_axis(call, 1, q->value->shape.rank);
	} else if (q->zero && !is_single(call, q->zero)) {
		return;
	}
	*bz_map_slot(arena, &call->scope->importer->dequantised, &result->id, sizeof(result->id)) =
		bz_memdup(arena, &noted, sizeof(noted));
}

/* Finds the parts of input @index, if they are per tensor or lie along @axis. */
static bool find_parts(const struct bz_onnx_call *call, size_t index, int axis,
		       struct bz_quantised *q)
{
	const struct bz_value *x = call->inputs[index];
	const struct bz_onnx_dequantised *noted =
		bz_map_get(&call->scope->importer->dequantised, &x->id, sizeof(x->id));

	if (!noted || (noted->axis != PER_TENSOR && noted->axis != axis))
		return false;
	*q = noted->parts;
	if (noted->axis == PER_TENSOR) {
		q->scale = bz_onnx_scalar(call, q->scale);
		q->zero = q->zero ? bz_onnx_scalar(call, q->zero) : NULL;
	}
	return true;
}

struct bz_value *bz_onnx_qdq_convolution(const struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *bias = bz_onnx_input(call, 2, 1), *y;
	struct bz_shape filter = call->inputs[1]->shape;
	struct bz_quantised x, w;

	filter.dims[0] = bz_onnx_number(call, 1);
	if (!find_parts(call, 0, PER_TENSOR, &x) || !find_parts(call, 1, 0, &w) ||
	    bz_expr_range(bz_shape_elements(&b->graph->exprs, &filter)).high > MOST_TERMS)
		return NULL;
	y = bz_build_cast(b, bz_onnx_convolve_bytes(call, &x, &w, NULL), BRAZE_FLOAT32);
	y = bz_mul(b, y, bz_compose_broadcast_at(b, bz_mul(b, x.scale, w.scale), &y->shape, 1));
	return bias ? bz_add(b, y, bz_compose_broadcast_at(b, bias, &y->shape, 1)) : y;
}

struct bz_value *bz_onnx_qdq_matmul(const struct bz_onnx_call *call, bool transposes_a,
				    bool transposes_b)
{
	struct bz_builder *b = call->builder;
	struct bz_quantised x, w;

	if (call->inputs[0]->shape.rank < 2 || call->inputs[1]->shape.rank != 2 ||
	    !find_parts(call, 0, PER_TENSOR, &x) || !find_parts(call, 1, !transposes_b, &w) ||
	    bz_expr_range(w.value->shape.dims[transposes_b]).high > MOST_TERMS)
		return NULL;
	if (transposes_a)
		x.value = bz_compose_transpose_matrix(b, x.value);
	if (transposes_b)
		w.value = bz_compose_transpose_matrix(b, w.value);
	return bz_compose_quantised_matmul(b, &x, &w);
}
