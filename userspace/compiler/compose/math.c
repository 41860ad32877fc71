// SPDX-License-Identifier: MIT
/* Reductions, activations and normalisations, in forms that neither overflow nor cancel. */
#include <math.h>

#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"

#define GELU_CUBIC 0.044715

struct bz_value *bz_compose_spread(struct bz_builder *b, struct bz_value *reduced,
				   const struct bz_shape *shape, uint32_t axes)
{
	int kept[BRAZE_MAX_RANK] = { 0 }, count = 0;

	for (int i = 0; i < shape->rank; i++)
		if (!(axes >> i & 1))
			kept[count++] = i;
	return axes ? bz_build_broadcast(b, reduced, shape, kept) : reduced;
}

struct bz_value *bz_compose_keep_axes(struct bz_builder *b, struct bz_value *reduced,
				      const struct bz_shape *shape, uint32_t axes)
{
	struct bz_shape kept = *shape;

	for (int i = 0; i < kept.rank; i++)
		if (axes >> i & 1)
			kept.dims[i] = bz_expr_int(&b->graph->exprs, 1);
	return bz_compose_spread(b, reduced, &kept, axes);
}

struct bz_value *bz_compose_reduce(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				   uint32_t axes, bool keep)
{
	struct bz_value *reduced = axes ? bz_build_reduce(b, combiner, x, axes) : x;

	return keep ? bz_compose_keep_axes(b, reduced, &x->shape, axes) : reduced;
}

static struct bz_value *count_along(struct bz_builder *b, const struct bz_shape *shape,
				    uint32_t axes)
{
	const struct bz_expr *count = bz_expr_int(&b->graph->exprs, 1);

	for (int i = 0; i < shape->rank; i++)
		if (axes >> i & 1)
			count = bz_expr_mul(count, shape->dims[i]);
	return bz_compose_size(b, count);
}

/*
 * In float64 the mean of equal float32s is exactly their value, so a norm that subtracts it gives
 * zeros. Nothing subtracts a mean of squares from its terms, so that takes the faster way.
 */
static struct bz_value *terms_of_mean(struct bz_builder *b, struct bz_value *x)
{
	bool is_square =
		(bz_made_by(x, BZ_OP_MUL) && bz_operand(x->node, 0) == bz_operand(x->node, 1)) ||
		(bz_made_by(x, BZ_OP_POW) && bz_splat_is(bz_operand(x->node, 1), 2));

	x = bz_compose_widen(b, x);
	return x->dtype == BRAZE_FLOAT32 && !is_square ? bz_build_cast(b, x, BRAZE_FLOAT64) : x;
}

struct bz_value *bz_compose_mean(struct bz_builder *b, struct bz_value *x, uint32_t axes, bool keep)
{
	struct bz_value *sum = bz_compose_reduce(b, BZ_OP_ADD, terms_of_mean(b, x), axes, false);
	struct bz_value *count = bz_compose_cast(b, count_along(b, &x->shape, axes), sum->dtype);
	struct bz_value *mean = bz_compose_binary(b, BZ_OP_DIV, sum, count);

	if (bz_dtype_is_half(x->dtype))
		mean = bz_compose_cast(b, mean, BRAZE_FLOAT32);
	mean = bz_compose_cast(b, mean, x->dtype);
	return keep ? bz_compose_keep_axes(b, mean, &x->shape, axes) : mean;
}

/* With u = 1 + x as rounded, log(u) * x / (u - 1) makes up for the rounding. */
struct bz_value *bz_compose_log1p(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *u = bz_compose_with(b, BZ_OP_ADD, x, 1);
	struct bz_value *logarithm = bz_build_unary(b, BZ_OP_LOG, u);
	struct bz_value *ratio =
		bz_build_binary(b, BZ_OP_DIV, x, bz_compose_with(b, BZ_OP_SUB, u, 1));
	struct bz_value *result = bz_build_binary(b, BZ_OP_MUL, logarithm, ratio);

	result = bz_build_select(b, bz_compose_with(b, BZ_OP_LT, x, INFINITY), result, logarithm);
	return bz_build_select(b, bz_compose_with(b, BZ_OP_EQ, u, 1), x, result);
}

/* Below 1, expm1(x) is computed as 2t / (1 - t), with t = tanh(x / 2). */
struct bz_value *bz_compose_expm1(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *t = bz_build_unary(b, BZ_OP_TANH, bz_compose_with(b, BZ_OP_MUL, x, 0.5));
	struct bz_value *rest = bz_build_binary(b, BZ_OP_SUB, bz_compose_like(b, t, 1), t);
	struct bz_value *near =
		bz_build_binary(b, BZ_OP_DIV, t, bz_compose_with(b, BZ_OP_MUL, rest, 0.5));
	struct bz_value *far = bz_compose_with(b, BZ_OP_SUB, bz_build_unary(b, BZ_OP_EXP, x), 1);

	return bz_build_select(b, bz_compose_with(b, BZ_OP_LT, x, 1), near, far);
}

struct bz_value *bz_compose_relu(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_with(b, BZ_OP_MAX, x, 0);
}

struct bz_value *bz_compose_leaky_relu(struct bz_builder *b, enum bz_op below, struct bz_value *x,
				       struct bz_value *slope)
{
	struct bz_value *leak = bz_compose_binary(b, BZ_OP_MUL, x, slope);

	return bz_build_select(b, bz_compose_with(b, below, x, 0), leak, x);
}

struct bz_value *bz_compose_elu(struct bz_builder *b, struct bz_value *x, struct bz_value *exponent,
				struct bz_value *alpha)
{
	struct bz_value *tail =
		bz_compose_binary(b, BZ_OP_MUL, bz_compose_expm1(b, exponent), alpha);

	return bz_build_select(b, bz_compose_with(b, BZ_OP_LT, x, 0), tail, x);
}

struct bz_value *bz_compose_sigmoid(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *negated = bz_build_unary(b, BZ_OP_NEG, bz_compose_widen(b, x));
	struct bz_value *divisor =
		bz_compose_with(b, BZ_OP_ADD, bz_build_unary(b, BZ_OP_EXP, negated), 1);

	return bz_compose_cast(
		b, bz_build_binary(b, BZ_OP_DIV, bz_compose_like(b, divisor, 1), divisor),
		x->dtype);
}

struct bz_value *bz_compose_gelu(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *wide = bz_compose_widen(b, x);
	struct bz_value *scaled = bz_compose_with(b, BZ_OP_MUL, wide, M_SQRT1_2);
	struct bz_value *gate =
		bz_compose_with(b, BZ_OP_ADD, bz_build_unary(b, BZ_OP_ERF, scaled), 1);
	struct bz_value *half = bz_compose_with(b, BZ_OP_MUL, wide, 0.5);

	return bz_compose_cast(b, bz_build_binary(b, BZ_OP_MUL, half, gate), x->dtype);
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u. */
struct bz_value *bz_compose_tanh_gelu(struct bz_builder *b, struct bz_value *x)
{
	struct bz_value *wide = bz_compose_widen(b, x),
			*gate = bz_build_binary(b, BZ_OP_MUL, wide, wide);
	double slope = 2 * sqrt(M_2_PI);

	gate = bz_compose_with(b, BZ_OP_ADD,
			       bz_compose_with(b, BZ_OP_MUL, gate, slope * GELU_CUBIC), slope);
	gate = bz_compose_sigmoid(b, bz_build_binary(b, BZ_OP_MUL, wide, gate));
	return bz_compose_cast(b, bz_build_binary(b, BZ_OP_MUL, wide, gate), x->dtype);
}

/* Applies @op to @x and a value that was reduced from it over @axes. */
static struct bz_value *with_reduced(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				     struct bz_value *reduced, uint32_t axes)
{
	return bz_build_binary(b, op, x, bz_compose_spread(b, reduced, &x->shape, axes));
}

/* With the maximum at zero, no exponential overflows. */
static struct bz_value *below_maximum(struct bz_builder *b, struct bz_value *x, uint32_t axes)
{
	x = bz_compose_widen(b, x);
	return with_reduced(b, BZ_OP_SUB, x, bz_compose_reduce(b, BZ_OP_MAX, x, axes, false), axes);
}

struct bz_value *bz_compose_softmax(struct bz_builder *b, struct bz_value *x, uint32_t axes)
{
	struct bz_value *weights = bz_build_unary(b, BZ_OP_EXP, below_maximum(b, x, axes));
	struct bz_value *sum = bz_compose_reduce(b, BZ_OP_ADD, weights, axes, false);

	return bz_compose_cast(b, with_reduced(b, BZ_OP_DIV, weights, sum, axes), x->dtype);
}

/* The terms of 1 at the row max are summed apart, or they would swamp a small rest. */
struct bz_value *bz_compose_log_softmax(struct bz_builder *b, struct bz_value *x, uint32_t axes)
{
	struct bz_value *shifted = below_maximum(b, x, axes);
	struct bz_value *ones =
		bz_compose_cast(b, bz_compose_with(b, BZ_OP_EQ, shifted, 0), shifted->dtype);
	struct bz_value *others =
		bz_build_binary(b, BZ_OP_SUB, bz_build_unary(b, BZ_OP_EXP, shifted), ones);
	struct bz_value *maxima = bz_compose_reduce(b, BZ_OP_ADD, ones, axes, false);
	struct bz_value *rest = bz_compose_reduce(b, BZ_OP_ADD, others, axes, false);
	struct bz_value *logarithm = bz_compose_log1p(
		b, bz_build_binary(b, BZ_OP_ADD, rest, bz_compose_with(b, BZ_OP_SUB, maxima, 1)));

	return bz_compose_cast(b, with_reduced(b, BZ_OP_SUB, shifted, logarithm, axes), x->dtype);
}

struct bz_normalised bz_compose_normalise_power(struct bz_builder *b, struct bz_value *x,
						uint32_t axes, double epsilon)
{
	struct bz_normalised result = { 0 };
	struct bz_value *power, *deviation;

	x = bz_compose_widen(b, x);
	power = bz_compose_mean(b, bz_build_binary(b, BZ_OP_MUL, x, x), axes, false);
	deviation = bz_build_unary(b, BZ_OP_SQRT, bz_compose_with(b, BZ_OP_ADD, power, epsilon));
	result.inverse_deviation =
		bz_build_binary(b, BZ_OP_DIV, bz_compose_like(b, deviation, 1), deviation);
	result.value = with_reduced(b, BZ_OP_MUL, x, result.inverse_deviation, axes);
	return result;
}

struct bz_normalised bz_compose_normalise(struct bz_builder *b, struct bz_value *x, uint32_t axes,
					  double epsilon)
{
	struct bz_value *wide = bz_compose_widen(b, x),
			*mean = bz_compose_mean(b, wide, axes, false);
	struct bz_normalised result = bz_compose_normalise_power(
		b, with_reduced(b, BZ_OP_SUB, wide, mean, axes), axes, epsilon);

	result.mean = mean;
	return result;
}
