/* SPDX-License-Identifier: MIT */
/* A device node. All the models on it are one client of the driver, and so have one GPU worker. */
#ifndef BZ_RUNTIME_DEVICE_NODE_DEVICE_H
#define BZ_RUNTIME_DEVICE_NODE_DEVICE_H

#include "runtime/device/device.h"

struct braze_error *bz_node_device_open(struct bz_device_id id, struct bz_device **device);

#endif
