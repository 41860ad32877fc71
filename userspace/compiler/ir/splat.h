/* SPDX-License-Identifier: MIT */
/* A splat is a scalar constant, or the broadcast of one. */
#ifndef BZ_COMPILER_IR_SPLAT_H
#define BZ_COMPILER_IR_SPLAT_H

#include "compiler/ir/graph.h"
#include "compiler/ir/scalar.h"

/* Returns its one element, or NULL if @value is no splat. */
const void *bz_splat_element(const struct bz_value *value);

/* Returns whether @value is a splat that equals @number. */
bool bz_splat_is(const struct bz_value *value, double number);

#endif
