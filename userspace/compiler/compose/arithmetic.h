/* SPDX-License-Identifier: MIT */
/* Short names for the commonest uses of bz_compose_binary(), so that formulas stay readable. */
#ifndef BZ_COMPOSE_ARITHMETIC_H
#define BZ_COMPOSE_ARITHMETIC_H

#include "compiler/compose/compose.h"

#define BZ_SHORTHAND(name, op)                                                             \
	static inline struct bz_value *bz_##name(struct bz_builder *b, struct bz_value *x, \
						 struct bz_value *y)                       \
	{                                                                                  \
		return bz_compose_binary(b, op, x, y);                                     \
	}                                                                                  \
	static inline struct bz_value *bz_##name##_number(struct bz_builder *b,            \
							  struct bz_value *x, double y)    \
	{                                                                                  \
		return bz_compose_with(b, op, x, y);                                       \
	}

BZ_SHORTHAND(add, BZ_OP_ADD)
BZ_SHORTHAND(sub, BZ_OP_SUB)
BZ_SHORTHAND(mul, BZ_OP_MUL)
BZ_SHORTHAND(div, BZ_OP_DIV)
BZ_SHORTHAND(min, BZ_OP_MIN)
BZ_SHORTHAND(max, BZ_OP_MAX)
BZ_SHORTHAND(and, BZ_OP_AND)
BZ_SHORTHAND(eq, BZ_OP_EQ)
BZ_SHORTHAND(lt, BZ_OP_LT)
BZ_SHORTHAND(le, BZ_OP_LE)

#undef BZ_SHORTHAND

/* Returns the number @x less @y. */
static inline struct bz_value *bz_number_sub(struct bz_builder *b, double x, struct bz_value *y)
{
	return bz_sub(b, bz_compose_like(b, y, x), y);
}

/* Returns @x where @condition holds, and the number @otherwise elsewhere. */
static inline struct bz_value *bz_where(struct bz_builder *b, struct bz_value *condition,
					struct bz_value *x, double otherwise)
{
	return bz_compose_select(b, condition, x, bz_compose_like(b, x, otherwise));
}

/* Returns @size as a scalar of @dtype. */
static inline struct bz_value *bz_size_as(struct bz_builder *b, const struct bz_expr *size,
					  enum braze_dtype dtype)
{
	return bz_compose_cast(b, bz_compose_size(b, size), dtype);
}

/* Returns 0, 1, … @count - 1, as @dtype. */
static inline struct bz_value *bz_count_up(struct bz_builder *b, const struct bz_expr *count,
					   enum braze_dtype dtype)
{
	return bz_compose_cast(b, bz_build_iota(b, &(struct bz_shape){ 1, { count } }, 0), dtype);
}

static inline struct bz_value *bz_zeros(struct bz_builder *b, enum braze_dtype dtype,
					const struct bz_shape *shape)
{
	return bz_compose_splat(b, dtype, shape, (union bz_scalar){ 0 });
}

#endif
