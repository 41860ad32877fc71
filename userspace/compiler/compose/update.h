/* SPDX-License-Identifier: MIT */
/* The adjoints of slices and transposes, and slice updates. */
#ifndef BZ_COMPOSE_UPDATE_H
#define BZ_COMPOSE_UPDATE_H

#include "compiler/compose/compose.h"

/* Returns a value of @shape whose slice by @slice's starts and steps is @part. The rest is zero. */
struct bz_value *bz_compose_unslice(struct bz_builder *b, struct bz_value *part,
				    const struct bz_shape *shape,
				    const struct bz_attributes *slice);

/* Returns @whole, with its slice by @slice's starts and steps replaced by @part. */
struct bz_value *bz_compose_update(struct bz_builder *b, struct bz_value *whole,
				   struct bz_value *part, const struct bz_attributes *slice);

/* Undoes a transpose by @axes. */
struct bz_value *bz_compose_untranspose(struct bz_builder *b, struct bz_value *x, const int *axes);

#endif
