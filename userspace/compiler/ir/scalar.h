/* SPDX-License-Identifier: MIT */
/* One element of any type, and the elementwise primitives on it. */
#ifndef BZ_COMPILER_IR_SCALAR_H
#define BZ_COMPILER_IR_SCALAR_H

#include "compiler/ir/ops.h"

/* It holds exactly a value of its type: a float in `real`, any other extended to 64 bits. */
union bz_scalar {
	double real;
	int64_t integer;
	uint64_t natural; /* It holds unsigned types, and bool as 0 or 1. */
};

/* @elements need not be aligned. */
union bz_scalar bz_scalar_load(enum braze_dtype dtype, const void *elements, size_t index);
void bz_scalar_store(enum braze_dtype dtype, void *elements, size_t index, union bz_scalar value);

union bz_scalar bz_scalar_cast(enum braze_dtype to, enum braze_dtype from, union bz_scalar value);

/* Applies any elementwise primitive but cast. @dtype is that of the data operands. */
union bz_scalar bz_scalar_apply(enum bz_op op, enum braze_dtype dtype,
				const union bz_scalar *operands);

/* Returns whether @op is a check that @x does not pass. */
bool bz_scalar_fails(enum bz_op op, union bz_scalar x);

/* Returns the combiner's identity, which a reduction of no elements gives. */
union bz_scalar bz_scalar_identity(enum bz_op combiner, enum braze_dtype dtype);

#endif
