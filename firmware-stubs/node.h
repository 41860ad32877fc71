/* SPDX-License-Identifier: MIT */
/* Opening a device node, and asking what is behind it. */
#ifndef BZ_FIRMWARE_NODE_H
#define BZ_FIRMWARE_NODE_H

#include <sys/stat.h>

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

/* Sysfs tells without opening the file, which could wake other hardware. Without sysfs, it may. */
bool bz_node_may_be_ours(const struct stat *status);

/* Fails unless braze's driver is behind @path. The error does not name the path. */
struct braze_error *bz_node_open(const char *path, int *fd);

/* Why there is no node at @path, and what to do about it. */
struct braze_error *bz_node_absence(const char *path);

struct braze_error *bz_node_describe(int fd, struct drm_braze_device_info *info);
struct braze_error *bz_node_list_gpus(int fd, struct bz_gpus *gpus);

/* Gives the daemon's reason for not offering a GPU. The text is empty if there is none. */
void bz_node_read_notice(int fd, struct drm_braze_notice *notice);

/* For the errno of a failed call on a node, as "cannot @action: cause". */
struct braze_error *bz_node_error(const char *action);

#endif
