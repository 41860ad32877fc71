/* SPDX-License-Identifier: MIT */
/* What the attention operators share. */
#ifndef BZ_COMPILER_ONNX_ATTENTION_H
#define BZ_COMPILER_ONNX_ATTENTION_H

#include "compiler/compose/attention.h"
#include "compiler/onnx/call.h"

/* This is the axis of the positions, in [batch, heads, positions, features]. */
#define BZ_POSITIONS 2

/* Returns @x with an axis for its heads. The attribute @name counts them, if it has none yet. */
struct bz_value *bz_onnx_in_heads(struct bz_onnx_call *call, struct bz_value *x, const char *name);

/* Puts the cache before the keys and values, which are then outputs 1 and 2. Returns its length. */
struct bz_value *bz_onnx_extend_cache(struct bz_onnx_call *call, struct bz_attention *a,
				      struct bz_value *keys, struct bz_value *values);

struct bz_attention bz_onnx_attention_of(struct bz_onnx_call *call, const char *query_heads,
					 const char *key_heads);

/* Returns one number for each entry of the batch, as int64[batch, 1, 1, 1]. */
struct bz_value *bz_onnx_per_entry(struct bz_onnx_call *call, struct bz_value *x);

struct bz_value *bz_onnx_is_below(struct bz_onnx_call *call, const struct bz_attention *a,
				  struct bz_value *lengths);

/*
 * Applies RoPE to @x, with the rows at @positions of the two tables, or for NULL with the whole
 * tables.
 */
struct bz_value *bz_onnx_rotate(struct bz_onnx_call *call, struct bz_value *x,
				struct bz_value *const *tables, struct bz_value *positions,
				const char *interleaved);

/* Returns the positions of the queries @x, as [batch, positions]. The first is at @offset. */
struct bz_value *bz_onnx_positions_from(struct bz_builder *b, const struct bz_value *x,
					struct bz_value *offset);

/* Cuts the last axis of @x into three @parts, of which the first two have these sizes. */
void bz_onnx_split_projection(struct bz_onnx_call *call, struct bz_value *x,
			      const struct bz_expr *queries, const struct bz_expr *keys,
			      struct bz_value **parts);

struct bz_value *bz_onnx_lower_group_query(struct bz_onnx_call *call);

#endif
