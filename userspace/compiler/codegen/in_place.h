/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_IN_PLACE_H
#define BZ_CODEGEN_IN_PLACE_H

#include "compiler/fusion/fusion.h"

/*
 * Finds the values that a `store` copies over a whole input, and that their own kernel can write
 * there instead, since nothing needs the old elements any more. Removes the groups that would copy
 * them. Returns, by value, the input whose memory it gets, or NULL.
 */
struct bz_value **bz_store_in_place(struct bz_fusion *fusion);

#endif
