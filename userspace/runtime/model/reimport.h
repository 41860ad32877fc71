/* SPDX-License-Identifier: MIT */
/*
 * Value specialisation: variants for the values of inputs that set a rank or a list of axes. The
 * graph itself depends on those, so such a variant is imported from the ONNX file again.
 *
 * If a guard refuses a run's sizes, the general import is tried in the same way. Only if that
 * refuses them too, as where a size of 1 changes a rank, are the sizes themselves fixed.
 */
#ifndef BZ_RUNTIME_MODEL_REIMPORT_H
#define BZ_RUNTIME_MODEL_REIMPORT_H

#include "runtime/model/model.h"

/* Runs the model's own code if that serves @call, and otherwise finds or compiles a variant. */
struct braze_error *bz_reimport_run(struct braze_model *model, const struct bz_call *call,
				    const struct braze_placement **placement);

#endif
