/* SPDX-License-Identifier: MIT */
/* Memory for outputs, which may outlive their model. braze_output_free() takes it back. */
#ifndef BZ_RUNTIME_OUTPUT_H
#define BZ_RUNTIME_OUTPUT_H

#include "base/util.h"

/* Starts on a cache line, and is not cleared. NULL only if memory ran out. */
void *bz_output_alloc(size_t size);

#endif
