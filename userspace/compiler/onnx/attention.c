// SPDX-License-Identifier: MIT
#include "compiler/onnx/attention.h"

#include "compiler/compose/index.h"

struct bz_value *bz_onnx_in_heads(struct bz_onnx_call *call, struct bz_value *x, const char *name)
{
	return x->shape.rank == 4 ?
		       x :
		       bz_compose_split_heads(call->builder, x, bz_onnx_count(call, name, 0));
}

static struct bz_value *after_past(struct bz_onnx_call *call, struct bz_value *past,
				   struct bz_value *x)
{
	return past ? bz_build_concat(call->builder, (struct bz_value *[]){ past, x }, 2,
				      BZ_POSITIONS) :
		      x;
}

struct bz_value *bz_onnx_extend_cache(struct bz_onnx_call *call, struct bz_attention *a,
				      struct bz_value *keys, struct bz_value *values)
{
	const struct bz_expr *added = a->keys->shape.dims[BZ_POSITIONS];

	call->outputs[1] = a->keys = after_past(call, keys, a->keys);
	call->outputs[2] = a->values = after_past(call, values, a->values);
	return bz_compose_size(call->builder,
			       bz_expr_sub(a->keys->shape.dims[BZ_POSITIONS], added));
}

struct bz_attention bz_onnx_attention_of(struct bz_onnx_call *call, const char *query_heads,
					 const char *key_heads)
{
	struct bz_attention a = { .scale = bz_onnx_float(call, "scale", 0),
				  .cap = bz_onnx_float(call, "softcap", 0) };

	a.queries = bz_onnx_in_heads(call, call->inputs[0], query_heads);
	a.keys = bz_onnx_in_heads(call, call->inputs[1], key_heads);
	a.values = bz_onnx_in_heads(call, call->inputs[2], key_heads);
	a.precision = bz_dtype_is_half(a.queries->dtype) ? BRAZE_FLOAT32 : a.queries->dtype;
	return a;
}

struct bz_value *bz_onnx_per_entry(struct bz_onnx_call *call, struct bz_value *x)
{
	const struct bz_expr *one = bz_onnx_number(call, 1);
	struct bz_shape shape = { 4, { bz_shape_elements(one->pool, &x->shape), one, one, one } };

	return bz_compose_reshape(call->builder, bz_compose_indices(call->builder, x), &shape);
}

struct bz_value *bz_onnx_is_below(struct bz_onnx_call *call, const struct bz_attention *a,
				  struct bz_value *lengths)
{
	return bz_lt(call->builder,
		     bz_count_up(call->builder, a->keys->shape.dims[BZ_POSITIONS], BRAZE_INT64),
		     lengths);
}

struct bz_value *bz_onnx_rotate(struct bz_onnx_call *call, struct bz_value *x,
				struct bz_value *const *tables, struct bz_value *positions,
				const char *interleaved)
{
	struct bz_builder *b = call->builder;
	struct bz_value *rows[2];

	for (int i = 0; i < 2; i++) {
		int64_t features = bz_onnx_int(call, "rotary_embedding_dim", 0);

		if (!tables[i])
			bz_raise(BRAZE_ERROR_MODEL, "cos_cache or sin_cache is missing");
		rows[i] = positions ? bz_compose_take(b, tables[i], positions, 0) : tables[i];
		if (features > 0)
			rows[i] = bz_compose_narrow(
				b, rows[i], bz_normalise_axis(-1, rows[i]->shape.rank),
				bz_onnx_number(call, 0), bz_onnx_number(call, features / 2));
	}
	return bz_compose_rotary(b, x, rows[0], rows[1], bz_onnx_int(call, interleaved, 0));
}

struct bz_value *bz_onnx_positions_from(struct bz_builder *b, const struct bz_value *x,
					struct bz_value *offset)
{
	return bz_add(b,
		      bz_compose_unsqueeze(
			      b, bz_count_up(b, x->shape.dims[BZ_POSITIONS], BRAZE_INT64), 0),
		      offset);
}

void bz_onnx_split_projection(struct bz_onnx_call *call, struct bz_value *x,
			      const struct bz_expr *queries, const struct bz_expr *keys,
			      struct bz_value **parts)
{
	int last = bz_normalise_axis(-1, x->shape.rank);
	const struct bz_expr *both = bz_expr_add(queries, keys);

	parts[0] = bz_compose_narrow(call->builder, x, last, bz_onnx_number(call, 0), queries);
	parts[1] = bz_compose_narrow(call->builder, x, last, queries, keys);
	parts[2] = bz_compose_narrow(call->builder, x, last, both,
				     bz_expr_sub(x->shape.dims[last], both));
}
