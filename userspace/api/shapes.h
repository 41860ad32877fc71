/* SPDX-License-Identifier: MIT */
#ifndef BZ_API_SHAPES_H
#define BZ_API_SHAPES_H

#include "api/model.h"

/* The JSON of braze_model_explain()'s "shapes". Raises. */
const char *bz_describe_shapes(struct bz_arena *arena, const struct braze_model *model);

#endif
