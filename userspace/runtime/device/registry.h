/* SPDX-License-Identifier: MIT */
/* The devices that are open in this process. */
#ifndef BZ_RUNTIME_DEVICE_REGISTRY_H
#define BZ_RUNTIME_DEVICE_REGISTRY_H

#include "runtime/device/device.h"

/*
 * Opens the device, or shares the one that is open already unless it is to be @isolated. It stays
 * open at least until @arena is released. Raises.
 */
struct bz_device *bz_device_open(struct bz_arena *arena, struct bz_device_id id, bool isolated);

#endif
