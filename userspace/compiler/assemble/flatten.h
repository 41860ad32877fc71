/* SPDX-License-Identifier: MIT */
/* Turns symbolic sizes into steps, computing nothing twice. Everything here may raise. */
#ifndef BZ_ASSEMBLE_FLATTEN_H
#define BZ_ASSEMBLE_FLATTEN_H

#include "base/vec.h"
#include "compiler/shape/expr.h"
#include "runtime/program/sizes.h"

/* Start with `{ .arena = … }`. */
struct bz_flattener {
	struct bz_arena *arena;
	BZ_VEC(struct bz_step) steps;
	struct bz_map by_step, by_expr, by_list;
};

/* Makes @symbol a parameter, if it is not one yet. This comes before any other call. */
void bz_flatten_symbol(struct bz_flattener *flattener, const struct bz_expr *symbol);

/* These return the parameter that holds the value. */
uint32_t bz_flatten(struct bz_flattener *flattener, const struct bz_expr *e);
uint32_t bz_flatten_constant(struct bz_flattener *flattener, int64_t value);

/* Adds a step that overflows once @e is as far from zero as BZ_MAX_SIZE. */
void bz_flatten_bound(struct bz_flattener *flattener, const struct bz_expr *e);

/*
 * Adds steps that overflow once @factor times @sizes, less those of zero, reaches BZ_MAX_SIZE. The
 * constants among them must not reach it alone.
 */
void bz_flatten_product_bound(struct bz_flattener *flattener, int64_t factor,
			      const struct bz_expr *const *sizes, size_t count);

/* The first of @count consecutive parameters that hold @list. */
uint32_t bz_flatten_list(struct bz_flattener *flattener, const struct bz_expr *const *list,
			 size_t count);

#endif
