/* SPDX-License-Identifier: MIT */
/* The shapes that a model's runs have had, and variants for just the most frequent. Both raise. */
#ifndef BZ_RUNTIME_MODEL_SHAPES_H
#define BZ_RUNTIME_MODEL_SHAPES_H

#include "runtime/model/model.h"

/* Returns the JSON of braze_model_explain()'s "shapes". */
const char *bz_describe_shapes(struct bz_arena *arena, const struct braze_model *model);

/* It does what braze_model_specialize() promises. */
void bz_specialise(struct braze_model *model, struct bz_arena *scratch);

#endif
