/* SPDX-License-Identifier: MIT */
/* Reads a model's report from its tables, and writes it as JSON. */
#ifndef BZ_RUNTIME_MODEL_REPORT_H
#define BZ_RUNTIME_MODEL_REPORT_H

#include <braze/inspect.h>

#include "runtime/model/model.h"

/* It is read once, by whichever thread asks first. Raises. */
const struct braze_report *bz_model_report(struct braze_model *model);

/* Raises. */
const char *bz_report_json(struct bz_arena *arena, const struct braze_report *report);

void bz_report_free(struct braze_model *model);

#endif
