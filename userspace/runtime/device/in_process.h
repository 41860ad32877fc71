/* SPDX-License-Identifier: MIT */
/* The CPU, or a GPU that this process drives: devices that call the command processor directly. */
#ifndef BZ_RUNTIME_DEVICE_IN_PROCESS_H
#define BZ_RUNTIME_DEVICE_IN_PROCESS_H

#include "runtime/device/device.h"

/* A caller's workspace needs this much more than a run uses, so that its start can be aligned. */
#define BZ_WORKSPACE_ALIGN 256

struct braze_error *bz_in_process_device_open(struct bz_device_id id, struct bz_device **device);

#endif
