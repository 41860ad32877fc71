/* SPDX-License-Identifier: MIT */
/* The host's memory for tensors, which may outlive their model. braze_output_free() takes it back.
 */
#ifndef BZ_RUNTIME_DEVICE_HOST_MEMORY_H
#define BZ_RUNTIME_DEVICE_HOST_MEMORY_H

#include "base/util.h"

/* Starts on a cache line, and is not cleared. NULL only if memory ran out. */
void *bz_host_alloc(size_t size);

#endif
