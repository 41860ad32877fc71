/* SPDX-License-Identifier: MIT */
/* Tells a caller of each kernel and job of a model's runs. */
#ifndef BZ_RUNTIME_MODEL_OBSERVE_H
#define BZ_RUNTIME_MODEL_OBSERVE_H

#include <braze/inspect.h>

#include "runtime/model/model.h"

/* It does what braze_model_observe() promises. */
struct braze_error *
bz_model_observe(struct braze_model *model,
		 void (*observe)(const struct braze_event *event, void *context), void *context);

#endif
