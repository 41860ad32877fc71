/* SPDX-License-Identifier: MIT */
/* Runs a model on whichever of its code suits the call. */
#ifndef BZ_RUNTIME_MODEL_EXECUTE_H
#define BZ_RUNTIME_MODEL_EXECUTE_H

#include "runtime/model/model.h"

/* @call is in terms of the executable's ports. The names of its new outputs may not last. */
struct braze_error *bz_model_execute(struct braze_model *model, const struct bz_call *call);

#endif
