/* SPDX-License-Identifier: MIT */
/* Opening a device node, and asking what is behind it. */
#ifndef BZ_FIRMWARE_NODE_H
#define BZ_FIRMWARE_NODE_H

#include "base/driver.h"
#include "base/error.h"
#include "uapi/braze_accel.h"

/* The engines that are online. The driver has one bit of a __u32 for each. */
struct bz_gpus {
	struct bz_gpu {
		uint32_t index;
		struct drm_braze_engine_info info;
	} items[32];
	size_t count;
};

/* Fails unless braze's driver is behind @path. The error does not name the path. */
struct braze_error *bz_node_open(const char *path, int *fd);

/* Why there is no node at @path, and what to do about it. */
struct braze_error *bz_node_absence(const char *path);

struct braze_error *bz_node_describe(int fd, struct drm_braze_device_info *info);
struct braze_error *bz_node_list_gpus(int fd, struct bz_gpus *gpus);

/* For the errno of a failed call on a node, as "cannot @action: cause". */
struct braze_error *bz_node_error(const char *action);

#endif
