/* SPDX-License-Identifier: MIT */
/* Scopes of symbolic dimensions: where each has a value. Bindings serve as sets of symbols. */
#ifndef BZ_IR_SCOPE_H
#define BZ_IR_SCOPE_H

#include "compiler/ir/bindings.h"

/* Adds the plain symbols among @value's sizes. */
void bz_scope_add(struct bz_arena *arena, struct bz_bindings *scope, const struct bz_value *value);

/* Returns the symbols that the inputs give. */
struct bz_bindings bz_input_symbols(const struct bz_graph *graph);

/* Returns whether any of @e's symbols is in @scope. */
bool bz_has_bound_symbol(const struct bz_bindings *scope, const struct bz_expr *e);

/* Returns the symbols that may take their values in the @body of a loop that carries @initial. */
struct bz_bindings bz_loop_symbols(struct bz_arena *arena, struct bz_value *const *initial,
				   const struct bz_block *body);

/* Raises if a node or a guard has a symbol that neither an input nor a node before it gives. */
void bz_check_sizes_known(struct bz_graph *graph);

/* Returns whether @symbol occurs anywhere in @e. */
bool bz_has_symbol(const struct bz_expr *e, const struct bz_expr *symbol);

#endif
