/* SPDX-License-Identifier: MIT */
/* Runs a model on its file's own inputs and outputs, with no state. */
#ifndef BZ_RUNTIME_MODEL_RUN_H
#define BZ_RUNTIME_MODEL_RUN_H

#include "runtime/model/model.h"

/* @call has an output for each of the model's. The caches among them are copied in and out. */
struct braze_error *bz_model_run(struct braze_model *model, const struct bz_call *call);

#endif
