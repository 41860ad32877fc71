/* SPDX-License-Identifier: MIT */
#ifndef BZ_COMPOSE_EINSUM_H
#define BZ_COMPOSE_EINSUM_H

#include "compiler/compose/compose.h"

/* As numpy.einsum(). The operands are multiplied from left to right. */
struct bz_value *bz_compose_einsum(struct bz_builder *b, const char *equation,
				   struct bz_value *const *operands, size_t count);

#endif
