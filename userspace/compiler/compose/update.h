/* SPDX-License-Identifier: MIT */
/* Putting back what a slice took out. */
#ifndef BZ_COMPOSE_UPDATE_H
#define BZ_COMPOSE_UPDATE_H

#include "compiler/compose/compose.h"

/* A value of @shape whose slice by @slice's starts and steps is @part. The rest is zero. */
struct bz_value *bz_compose_unslice(struct bz_builder *b, struct bz_value *part,
				    const struct bz_shape *shape,
				    const struct bz_attributes *slice);

/* The same, where the rest is as in @whole. */
struct bz_value *bz_compose_update(struct bz_builder *b, struct bz_value *whole,
				   struct bz_value *part, const struct bz_attributes *slice);

/* Undoes a transpose by @axes. */
struct bz_value *bz_compose_untranspose(struct bz_builder *b, struct bz_value *x, const int *axes);

#endif
