/* SPDX-License-Identifier: MIT */
/* Gives values to size symbols, and evaluates sizes and guards with them. */
#ifndef BZ_COMPILER_IR_BINDINGS_H
#define BZ_COMPILER_IR_BINDINGS_H

#include "base/tensor.h"
#include "compiler/ir/graph.h"

/* It gives symbolic dimensions their values. A zeroed struct binds none. */
struct bz_bindings {
	struct bz_map values;
	const struct bz_bindings *outer; /* These are the enclosing block's, or NULL. */
};

/* Binds @symbol, unless it is bound already. */
void bz_bind(struct bz_arena *arena, struct bz_bindings *bindings, const struct bz_atom *symbol,
	     int64_t value);

/* Returns one of @e's symbols that is not bound, or NULL. */
const struct bz_atom *bz_unbound_symbol(const struct bz_bindings *bindings,
					const struct bz_expr *e);

static inline bool bz_guard_is_bound(const struct bz_bindings *bindings,
				     const struct bz_guard *guard)
{
	return !bz_unbound_symbol(bindings, guard->left) &&
	       !bz_unbound_symbol(bindings, guard->right);
}

/* Raises if @e has a symbol that is not bound. */
int64_t bz_expr_evaluate(struct bz_arena *arena, struct bz_bindings *bindings,
			 const struct bz_expr *e);

/* Raises unless @guard holds. */
void bz_guard_evaluate(struct bz_arena *arena, struct bz_bindings *bindings,
		       const struct bz_guard *guard);

/* Binds the plain symbols among @value's sizes, and raises unless it then has @tensor's type. */
void bz_bind_tensor(struct bz_arena *arena, struct bz_bindings *bindings, const char *name,
		    const struct bz_value *value, const struct bz_tensor *tensor);

#endif
