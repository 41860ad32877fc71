/* SPDX-License-Identifier: MIT */
/* Reads the structs that carry their size, so that they can grow from release to release. */
#ifndef BZ_API_GROWING_H
#define BZ_API_GROWING_H

#include "base/error.h"

/*
 * Copies @given, whose first field is its size, into the @size bytes at @known. A caller that was
 * built against a newer header may have more, if that is all zero. @macro is what starts one.
 */
struct braze_error *bz_read_growing(void *known, size_t size, const void *given, const char *macro);

#endif
