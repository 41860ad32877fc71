/* SPDX-License-Identifier: MIT */
#ifndef BZ_TESTS_DRIVER_VALIDATOR_H
#define BZ_TESTS_DRIVER_VALIDATOR_H

#include "base/util.h"
#include "uapi/braze_accel.h"

/* @data is the parameters and then the commands, and its size is a multiple of BRAZE_CMD_ALIGN. */
bool driver_accepts(struct bz_span data, uint32_t parameter_count,
		    const struct drm_braze_work_buffer *table, uint32_t buffer_count);

#endif
