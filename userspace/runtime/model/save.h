/* SPDX-License-Identifier: MIT */
/* Writes a model as a .bzp program. */
#ifndef BZ_RUNTIME_MODEL_SAVE_H
#define BZ_RUNTIME_MODEL_SAVE_H

#include "runtime/model/model.h"

/* It does what braze_model_save() promises. Raises. */
void bz_model_save(const struct braze_model *model, struct bz_arena *scratch, const char *path,
		   const char *const *target_names, size_t target_count);

#endif
