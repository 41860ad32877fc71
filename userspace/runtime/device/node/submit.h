/* SPDX-License-Identifier: MIT */
/* Submits a run to the driver and waits for it, and sends it to the CPU where the driver cannot. */
#ifndef BZ_RUNTIME_DEVICE_NODE_SUBMIT_H
#define BZ_RUNTIME_DEVICE_NODE_SUBMIT_H

#include "runtime/device/node/job.h"

/*
 * Fills @job from @run, whose caches and stream it sets. A bad index is no error here: @result has
 * it, counted among the executable's own commands. After an error, the lane must be destroyed.
 */
struct braze_error *bz_node_execute(struct bz_node_job *job, struct bz_node_run *run,
				    bool no_fallback, struct drm_braze_result *result);

#endif
