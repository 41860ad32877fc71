/* SPDX-License-Identifier: MIT */
/*
 * Operations as front ends know them, composed of primitives. Operands broadcast as in NumPy, but
 * only missing axes and sizes that are the literal 1 stretch: other sizes must agree. Element
 * types never convert. What does not fit raises BRAZE_ERROR_MODEL.
 */
#ifndef BZ_COMPOSE_COMPOSE_H
#define BZ_COMPOSE_COMPOSE_H

#include "compiler/ir/builder.h"
#include "compiler/ir/scalar.h"

/* Images and their like have a batch axis and a channel axis before the spatial ones. */
#define BZ_FIRST_SPATIAL 2

/* Resolves an @axis in [-@rank, @rank) that may count from the end. */
int bz_normalise_axis(int64_t axis, int rank);

/* Returns the shape that both @a and @b broadcast to. */
struct bz_shape bz_shape_broadcast(const struct bz_shape *a, const struct bz_shape *b);

/* Returns @value everywhere in @shape, as a broadcast scalar constant that takes no memory. */
struct bz_value *bz_compose_splat(struct bz_builder *b, enum braze_dtype dtype,
				  const struct bz_shape *shape, union bz_scalar value);

/* Returns a splat of @value with the type and shape of @like. */
struct bz_value *bz_compose_like(struct bz_builder *b, const struct bz_value *like, double value);

/* As bz_build_cast() and bz_build_reshape(), but @x itself if nothing would change. */
struct bz_value *bz_compose_cast(struct bz_builder *b, struct bz_value *x, enum braze_dtype dtype);
struct bz_value *bz_compose_reshape(struct bz_builder *b, struct bz_value *x,
				    const struct bz_shape *shape);

/* Casts a 16-bit float @x to float32, so that a formula of many steps rounds only once. */
struct bz_value *bz_compose_widen(struct bz_builder *b, struct bz_value *x);

/*
 * Returns whether @node, which is no cast, does arithmetic on 16-bit floats, rather than move them.
 */
bool bz_computes_in_half(const struct bz_node *node);

/* Makes @node again on the widened @operands. A 16-bit float result is then float32. */
struct bz_value *bz_compose_in_float32(struct bz_builder *b, const struct bz_node *node,
				       struct bz_value *const *operands);

/*
 * Stretches @x to @shape, aligned at the last axis. Sizes of @x other than 1 stay as they are, for
 * the node that reads the result to reconcile.
 */
struct bz_value *bz_compose_broadcast(struct bz_builder *b, struct bz_value *x,
				      const struct bz_shape *shape);

/* As bz_compose_broadcast(), with the first axis of @x at axis @first of @shape. */
struct bz_value *bz_compose_broadcast_at(struct bz_builder *b, struct bz_value *x,
					 const struct bz_shape *shape, int first);

/* As bz_compose_broadcast(), but a symbolic size of @x that turns out to be 1 broadcasts too. */
struct bz_value *bz_compose_dynamic_broadcast(struct bz_builder *b, struct bz_value *x,
					      const struct bz_shape *shape);

/* The same, but only the symbolic sizes change: missing axes and literal 1s stay as they are. */
struct bz_value *bz_compose_broadcast_symbolic(struct bz_builder *b, struct bz_value *x,
					       const struct bz_shape *shape);

/* Returns the slice of @axis from @start to @start + @size. */
struct bz_value *bz_compose_narrow(struct bz_builder *b, struct bz_value *x, int axis,
				   const struct bz_expr *start, const struct bz_expr *size);

/* Reverses @x along the @axes, which have a bit each. */
struct bz_value *bz_compose_reverse(struct bz_builder *b, struct bz_value *x, uint32_t axes);

/* As `pad` on one axis: @x begins at @start of the @size positions. */
struct bz_value *bz_compose_pad_axis(struct bz_builder *b, struct bz_value *x, int axis,
				     const struct bz_expr *start, const struct bz_expr *size,
				     union bz_scalar fill);

/* Reshapes: @axis as two, and the @count axes from @first on as one, of size 1 if there are none.
 */
struct bz_value *bz_compose_split_axis(struct bz_builder *b, struct bz_value *x, int axis,
				       const struct bz_expr *outer, const struct bz_expr *inner);
struct bz_value *bz_compose_merge_axes(struct bz_builder *b, struct bz_value *x, int first,
				       int count);

/* Returns @x with a new axis of size 1 before @axis. */
static inline struct bz_value *bz_compose_unsqueeze(struct bz_builder *b, struct bz_value *x,
						    int axis)
{
	return bz_compose_merge_axes(b, x, axis, 0);
}

/* Returns position @index of @axis, without that axis. */
struct bz_value *bz_compose_pick(struct bz_builder *b, struct bz_value *x, int axis, int64_t index);

/* As numpy.repeat(): each position of @axis, @count times in a row. */
struct bz_value *bz_compose_repeat(struct bz_builder *b, struct bz_value *x, int axis,
				   const struct bz_expr *count);

/* As numpy.stack(). */
struct bz_value *bz_compose_stack(struct bz_builder *b, struct bz_value *const *parts, size_t count,
				  int axis);

/* As bz_build_transpose(), but merged with a transpose before it, and @x itself if none is left. */
struct bz_value *bz_compose_transpose(struct bz_builder *b, struct bz_value *x, const int *axes);

/* As numpy.moveaxis(). */
struct bz_value *bz_compose_move_axis(struct bz_builder *b, struct bz_value *x, int from, int to);

/* Returns the int64 of rank 0 that holds @size. */
struct bz_value *bz_compose_size(struct bz_builder *b, const struct bz_expr *size);

/* Exchanges the last two axes. */
struct bz_value *bz_compose_transpose_matrix(struct bz_builder *b, struct bz_value *x);

/* As numpy.take(): the axes of @indices, of any integer type, replace @axis of @data. */
struct bz_value *bz_compose_take(struct bz_builder *b, struct bz_value *data,
				 struct bz_value *indices, int axis);

struct bz_value *bz_compose_binary(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				   struct bz_value *y);
struct bz_value *bz_compose_select(struct bz_builder *b, struct bz_value *condition,
				   struct bz_value *x, struct bz_value *y);

/* Applies @op to @x and the number @y. */
struct bz_value *bz_compose_with(struct bz_builder *b, enum bz_op op, struct bz_value *x, double y);

/* As numpy.matmul(). */
struct bz_value *bz_compose_matmul(struct bz_builder *b, struct bz_value *x, struct bz_value *y);

/* In the calls below, @axes has a bit per axis. With @keep, reduced axes stay, with size 1. */
struct bz_value *bz_compose_reduce(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				   uint32_t axes, bool keep);
struct bz_value *bz_compose_mean(struct bz_builder *b, struct bz_value *x, uint32_t axes,
				 bool keep);

/* Gives @reduced, which lacks the @axes of @shape, those axes back: in full, or with size 1. */
struct bz_value *bz_compose_spread(struct bz_builder *b, struct bz_value *reduced,
				   const struct bz_shape *shape, uint32_t axes);
struct bz_value *bz_compose_keep_axes(struct bz_builder *b, struct bz_value *reduced,
				      const struct bz_shape *shape, uint32_t axes);

/* These return log(1 + x) and exp(x) - 1, and are accurate near zero. */
struct bz_value *bz_compose_log1p(struct bz_builder *b, struct bz_value *x);
struct bz_value *bz_compose_expm1(struct bz_builder *b, struct bz_value *x);

struct bz_value *bz_compose_relu(struct bz_builder *b, struct bz_value *x);
struct bz_value *bz_compose_sigmoid(struct bz_builder *b, struct bz_value *x);
struct bz_value *bz_compose_gelu(struct bz_builder *b, struct bz_value *x);
struct bz_value *bz_compose_tanh_gelu(struct bz_builder *b, struct bz_value *x);

/*
 * Returns @x, but @slope * @x where @x is below zero by the comparison @below. That is lt for ONNX
 * and le for PyTorch, which decides the sign of a zero.
 */
struct bz_value *bz_compose_leaky_relu(struct bz_builder *b, enum bz_op below, struct bz_value *x,
				       struct bz_value *slope);

/* Returns @x, but @alpha * (exp(@exponent) - 1) where @x is negative. */
struct bz_value *bz_compose_elu(struct bz_builder *b, struct bz_value *x, struct bz_value *exponent,
				struct bz_value *alpha);

struct bz_value *bz_compose_softmax(struct bz_builder *b, struct bz_value *x, uint32_t axes);
struct bz_value *bz_compose_log_softmax(struct bz_builder *b, struct bz_value *x, uint32_t axes);

struct bz_normalised {
	struct bz_value *value;			   /* (x - mean) / sqrt(variance + epsilon) */
	struct bz_value *mean, *inverse_deviation; /* without the reduced axes */
};

/* This is the core of layer and instance normalisation. 16-bit floats give float32 results. */
struct bz_normalised bz_compose_normalise(struct bz_builder *b, struct bz_value *x, uint32_t axes,
					  double epsilon);

/* This is RMS normalisation: @x over the root of its mean square. The mean is left NULL. */
struct bz_normalised bz_compose_normalise_power(struct bz_builder *b, struct bz_value *x,
						uint32_t axes, double epsilon);

#endif
