/* SPDX-License-Identifier: MIT */
/* Where Linux shows braze's driver. */
#ifndef BZ_BASE_DRIVER_H
#define BZ_BASE_DRIVER_H

#include <string.h>

#define BZ_ACCEL_MAJOR 261
#define BZ_MISC_MAJOR 10 /* The node has this one on a kernel without accel. */
#define BZ_DRIVER_FOLDER "/sys/bus/platform/drivers/braze"
/* It matches the node's folder in sysfs, which is called accelN or braze. */
#define BZ_NODE_FOLDERS BZ_DRIVER_FOLDER "/braze/{accel,misc}/*"
#define BZ_FIRST_NODE "/dev/accel/accel0"

/* Returns the node's name under /dev/accel, given that of its @folder. */
static inline const char *bz_node_name(const char *folder)
{
	return strcmp(folder, "braze") ? folder : "accel0";
}

#endif
