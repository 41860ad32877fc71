/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_DTYPE_H
#define BZ_BASE_DTYPE_H

#include <braze/types.h>

#include "base/util.h"

#define BZ_DTYPE_COUNT (BRAZE_FLOAT64 + 1)

/* Bits, so that a table can say which classes an operation takes. */
enum bz_dtype_class {
	BZ_CLASS_BOOL = 1,
	BZ_CLASS_SIGNED = 2,
	BZ_CLASS_UNSIGNED = 4,
	BZ_CLASS_FLOAT = 8,
	BZ_CLASS_INTEGER = BZ_CLASS_SIGNED | BZ_CLASS_UNSIGNED,
	BZ_CLASS_BITS = BZ_CLASS_BOOL | BZ_CLASS_INTEGER,
	BZ_CLASS_NUMBER = BZ_CLASS_INTEGER | BZ_CLASS_FLOAT,
	BZ_CLASS_ANY = BZ_CLASS_BOOL | BZ_CLASS_NUMBER,
};

struct bz_dtype_info {
	const char *name; /* as NumPy spells it */
	size_t size;
	enum bz_dtype_class class;
};

extern const struct bz_dtype_info bz_dtypes[BZ_DTYPE_COUNT];

static inline bool bz_dtype_is(enum braze_dtype dtype, enum bz_dtype_class classes)
{
	return bz_dtypes[dtype].class & classes;
}

static inline bool bz_dtype_is_half(enum braze_dtype dtype)
{
	return dtype == BRAZE_FLOAT16 || dtype == BRAZE_BFLOAT16;
}

#endif
