/* SPDX-License-Identifier: MIT */
/*
 * Models whose code depends on the values of some inputs (see compiler/onnx/import.h). A run compares those
 * with the values that earlier runs had, and compiles the model again if they are new.
 *
 * Sizes are pinned in the same way, but only after code for all sizes has failed for want of them.
 */
#ifndef BZ_API_PINS_H
#define BZ_API_PINS_H

#include <stdatomic.h>

#include "api/model.h"
#include "compiler/onnx/import.h"

/* Each has its own packed weights. Further values are compiled for at each run. */
#define BZ_MOST_PINNED 16

struct bz_pinning {
	const struct bz_onnx_source *onnx; /* whose pins have no values */
	struct braze_options options;
	const char *reason; /* why the model has no code of its own, or NULL */
	bool wants_sizes;   /* and whether that is for want of sizes */
	_Atomic(struct bz_pinned *) kept[BZ_MOST_PINNED]; /* filled in order; no lock, for a fork */
	_Atomic(const struct braze_placement *) placement;
};

/* Consumes @lack, which is why importing failed, or NULL. Raises. */
void bz_pinning_start(struct braze_model *model, const struct bz_onnx_source *onnx,
		      const struct braze_options *options, struct braze_error *lack);

/* With the model's own code, if that serves @call. */
struct braze_error *bz_pinning_run(struct braze_model *model, const struct bz_call *call);

#endif
