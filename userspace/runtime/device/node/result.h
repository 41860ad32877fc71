/* SPDX-License-Identifier: MIT */
/* A job's result, in words. */
#ifndef BZ_RUNTIME_DEVICE_NODE_RESULT_H
#define BZ_RUNTIME_DEVICE_NODE_RESULT_H

#include <braze/braze.h>

#include "uapi/braze_accel.h"

/* Of a job that succeeded. It is static. */
const struct braze_placement *bz_result_placement(const struct drm_braze_result *result);

/* Of a job that did not. It says why the job left the GPU too, where that matters. */
struct braze_error *bz_result_error(const struct drm_braze_result *result);

#endif
